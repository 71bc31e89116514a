"""Anthropic's Messages API."""

from __future__ import annotations

from typing import Any

from ._calls import Proposal, as_text, present
from ._shapes import (
    Fields,
    fields,
    is_list,
    listed,
    misfit,
    refuse_foreign,
    streamed,
    unknown,
    word,
)

_WANTED = "it is not an Anthropic message or content block"
# Words, bookkeeping, and tools that Anthropic has already run.
_NOT_OURS = {
    "compaction", "container_upload", "fallback", "mcp_tool_listing", "mcp_tool_use",
    "redacted_thinking", "server_tool_use", "text", "thinking",
}  # fmt: skip
_WHOLE = (None, "tool_use", "end_turn", "stop_sequence", "pause_turn")
# After these Anthropic says to discard the whole response.
_DISCARDED = {"refusal": "cut_short", "schema_enforcement_failed": "unusable_arguments"}


def read(response: Any) -> list[Proposal]:
    if is_list(response):
        return [call for block in response for call in _block(block)]
    found = fields(response)
    kind = word(found.get("type"))
    if kind not in (None, "message"):
        return _block(response)
    if found.get("content") is None or found.get("role") not in (None, "assistant"):
        raise misfit(found, _WANTED)
    return _message(found)


def _message(message: Fields) -> list[Proposal]:
    refuse_foreign(message, ("tool_calls", "toolCalls", "function_call", "parts"), _WANTED)
    # A stream's snapshot has a null here, and inputs that look whole although they are not.
    if message.get("stop_reason", "") is None:
        raise streamed()
    content, ending = message["content"], word(message.get("stop_reason"))
    blocks = [] if isinstance(content, str) else [_block(b) for b in listed(content, "content")]
    calls = [call for block in blocks for call in block]
    if ending == "tool_use" and not calls:
        raise unknown("a message that ends in tool use and holds none")
    if ending in _DISCARDED:
        for call in calls:
            call.problem = _DISCARDED[ending]
    elif ending not in _WHOLE and blocks and blocks[-1]:
        calls[-1].problem = "cut_short"
    return calls


def _block(raw: Any) -> list[Proposal]:
    block = fields(raw)
    kind = word(block.get("type"))
    if kind is None:
        raise misfit(block, _WANTED)
    if kind == "tool_use":
        id_, toolset = word(block.get("id")), word(block.get("toolset_name"))
        return [Proposal(raw, id_, block.get("name"), block.get("input"), _result, False, toolset)]
    if kind.startswith(("message_", "content_block_", "input_json")) or "snapshot" in block:
        raise streamed()
    if kind in _NOT_OURS or kind.endswith("_tool_result"):
        return []
    raise unknown(f"a block of type {kind[:60]!r}, which is not one of Anthropic's known types")


def _result(call: Proposal, output: Any, is_error: bool) -> dict[str, Any]:
    return present(
        type="tool_result",
        tool_use_id=call.id,
        content=as_text(output),
        is_error=is_error,
        toolset_name=call.namespace,
    )
