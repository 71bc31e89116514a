"""Pauses a LangGraph graph while a tool call waits for approval."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._hosted import logger
from .._steps import Steps
from ..verdict import Verdict
from ._adapter import Named, ToolGate, framework

_TOLD = ("action", "escalation_id", "to", "url", "expires_at", "reason")


class PausingGate(ToolGate):
    """LangGraph resumes a node by running it again, so resuming is simply the next check."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        framework("langgraph.types", "langgraph")

    def check(
        self, arguments: Mapping[str, Any], extras: Mapping[str, Any] | None = None
    ) -> Steps[tuple[Verdict, Named]]:
        verdict, allowed = yield from super().check(arguments, extras)
        if verdict.escalated and self._can_pause():
            from langgraph.types import interrupt

            told = {"type": "checkpoint", **{name: getattr(verdict, name) for name in _TOLD}}
            # interrupt() hands back each earlier resume value, and raises when none is left.
            # Whoever can resume a graph is not thereby an approver, so the values are dropped.
            while True:
                interrupt(told)
        return verdict, allowed

    def _can_pause(self) -> bool:
        from langchain_core.runnables import ensure_config

        config = ensure_config()
        if "langgraph_node" not in config["metadata"]:
            return False
        if _shares_its_node(config):
            logger.warning(
                "%s needs approval, but the graph is not paused: resuming would repeat the other "
                "tool calls of its node. Give each call a task of its own with Send.",
                self.action,
            )
            return False
        return True


def _shares_its_node(config: Any) -> bool:
    """Whether a ToolNode is running this call and others from one message, as a single task."""
    metadata = config["metadata"]
    if tuple(metadata.get("langgraph_path", ()))[:1] != ("__pregel_pull",):
        return False
    call_id = metadata.get("lc_tool_call_id")
    # LangGraph has no public way for a tool to read a state that it did not ask for.
    read = config["configurable"].get("__pregel_read")
    try:
        channels = read(list(read.args[1]), False).values()
    except (AttributeError, IndexError, KeyError, TypeError):
        return False
    for messages in channels:
        for message in reversed(messages) if isinstance(messages, list) else ():
            calls = getattr(message, "tool_calls", None)
            if calls and (call_id is None or any(call["id"] == call_id for call in calls)):
                return len(calls) > 1
    return False
