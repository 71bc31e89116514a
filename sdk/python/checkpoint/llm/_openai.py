"""Chat Completions, from OpenAI and the providers that copy its shape."""

from __future__ import annotations

from typing import Any

from . import _responses
from ._calls import Proposal, as_text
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

_WANTED = "it is not an OpenAI response, choice, assistant message or tool call"
_CUT = ("length", "model_length", "max_tokens", "content_filter", "error")


def read(response: Any) -> list[Proposal]:
    if not is_list(response):
        return _any(response, 0)
    return [call for place, item in enumerate(response) for call in _any(item, place)]


def _any(value: Any, place: int) -> list[Proposal]:
    found = fields(value)
    kind = word(found.get("type")) or ""
    if "delta" in found or kind.startswith("response.") or "chunk" in str(found.get("object")):
        raise streamed()
    if "choices" in found:
        choices = listed(found["choices"], "choices")
        if not choices:
            raise unknown("a response with no choices")
        return [call for at, each in enumerate(choices) for call in _choice(fields(each), at)]
    if kind in ("function", "custom") or (not kind and "function" in found):
        return [_tool_call(value)]
    if kind == "message":
        return _message(found)
    if kind:
        return _responses.item(value)
    if is_list(found.get("output")):
        return _responses.response(found)
    if "message" in found:
        return _choice(found, place)
    if found.get("role") == "assistant" or "tool_calls" in found or "function_call" in found:
        return _message(found)
    if {"name", "arguments"} <= found.keys():
        return [_legacy(value)]
    raise misfit(found, _WANTED)


def _choice(choice: Fields, place: int) -> list[Proposal]:
    # Ollama's own API marks its pieces with `done`.
    if choice.get("delta") or choice.get("done") is False:
        raise streamed()
    if choice.get("message") is None:
        raise streamed() if "delta" in choice else misfit(choice, "a choice has a message")
    calls = _message(fields(choice["message"]))
    ending = word(choice.get("finish_reason") or choice.get("done_reason"))
    if ending in ("tool_calls", "function_call") and not calls:
        raise unknown("a choice that ends in tool calls and holds none")
    if calls and ending in _CUT:
        # Even if it parses: some providers close a broken-off object themselves.
        calls[-1].problem = "cut_short"
    for call in calls:
        call.choice = place
    return calls


def _message(message: Fields) -> list[Proposal]:
    refuse_foreign(message, ("parts", "toolCalls", "functionCall", "tool_call"), _WANTED)
    _responses.require_prose(message.get("content"))
    calls = [_tool_call(call) for call in listed(message.get("tool_calls"), "tool_calls")]
    if message.get("function_call") is not None:
        calls.append(_legacy(message["function_call"]))
    return calls


def _tool_call(raw: Any) -> Proposal:
    call = fields(raw)
    kind, id_ = word(call.get("type")) or "function", word(call.get("id"))
    if kind not in ("function", "custom") or call.get(kind) is None:
        raise misfit(call, "a tool call is a function or a custom tool")
    inner = fields(call[kind])
    if kind == "custom":
        return Proposal(raw, id_, inner.get("name"), _responses.free_text(inner), _tool_message)
    return Proposal(raw, id_, inner.get("name"), inner.get("arguments"), _tool_message, True)


def _legacy(raw: Any) -> Proposal:
    call = fields(raw)
    return Proposal(raw, None, call.get("name"), call.get("arguments"), _function_message, True)


def _tool_message(call: Proposal, output: Any, is_error: bool) -> dict[str, Any]:
    return {"role": "tool", "tool_call_id": call.id, "content": as_text(output)}


def _function_message(call: Proposal, output: Any, is_error: bool) -> dict[str, Any]:
    return {"role": "function", "name": call.name, "content": as_text(output)}
