"""Keeps a second gate off a function that has one."""

from __future__ import annotations

import inspect
from typing import Any

from ..errors import ConfigurationError


def require_ungated(tool_name: str, function: Any) -> None:
    """Of two gates, the outer would spend every approval that the inner one asked for."""
    if _is_gate(inspect.unwrap(function, stop=_is_gate)):
        raise ConfigurationError(f"The tool {tool_name!r} is already gated. Wrap the original.")


def _is_gate(function: Any) -> bool:
    # functools.wraps copies a function's name and module, but not the globals of its code.
    return bool(getattr(function, "__globals__", {}).get("__package__") == __package__)
