"""Check the tool calls in a model's response, for agents that run their own loop.

Each function takes a whole response, a message or a list of calls, as the provider's objects or as
plain dicts, and returns a CheckedCall for every call that is yours to run, in order. None of them
runs a tool, waits for an approver or raises on a stop. No provider's package is imported.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._steps import arun, run
from . import _anthropic, _gemini, _openai
from ._calls import CheckedCall
from ._checking import Options, check_all
from ._shapes import ResponseError

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "CheckedCall",
    "ResponseError",
    "acheck_anthropic_tool_calls",
    "acheck_gemini_function_calls",
    "acheck_openai_tool_calls",
    "check_anthropic_tool_calls",
    "check_gemini_function_calls",
    "check_openai_tool_calls",
]


def check_openai_tool_calls(response: Any, **options: Unpack[Options]) -> list[CheckedCall]:
    """Check the calls from Chat Completions, the Responses API or a compatible provider."""
    return run(check_all(_openai.read(response), **options))


async def acheck_openai_tool_calls(response: Any, **options: Unpack[Options]) -> list[CheckedCall]:
    """`check_openai_tool_calls`, without blocking the event loop."""
    return await arun(check_all(_openai.read(response), **options))


def check_anthropic_tool_calls(response: Any, **options: Unpack[Options]) -> list[CheckedCall]:
    """Check the `tool_use` blocks from Anthropic's Messages API."""
    return run(check_all(_anthropic.read(response), **options))


async def acheck_anthropic_tool_calls(
    response: Any, **options: Unpack[Options]
) -> list[CheckedCall]:
    """`check_anthropic_tool_calls`, without blocking the event loop."""
    return await arun(check_all(_anthropic.read(response), **options))


def check_gemini_function_calls(response: Any, **options: Unpack[Options]) -> list[CheckedCall]:
    """Check the function calls from Gemini's generateContent, Live or Interactions API."""
    return run(check_all(_gemini.read(response), **options))


async def acheck_gemini_function_calls(
    response: Any, **options: Unpack[Options]
) -> list[CheckedCall]:
    """`check_gemini_function_calls`, without blocking the event loop."""
    return await arun(check_all(_gemini.read(response), **options))
