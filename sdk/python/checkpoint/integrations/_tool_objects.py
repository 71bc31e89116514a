"""Makes gated copies of LangChain's and CrewAI's tools, which are built alike.

Both are pydantic models whose public methods parse the input and then end in one of two places: a
function held in a field, or a `_run` or `_arun` written by the tool's author. Gating those places
checks every route exactly once, and with the values that the author's code receives.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection
from typing import Any

from ..errors import ConfigurationError
from ._adapter import is_async

# Takes a function and whether it will be awaited, and returns it gated.
Wrap = Callable[[Callable[..., Any], bool], Callable[..., Any]]

_ENTRY_POINTS = (
    "__call__", "invoke", "ainvoke", "run", "arun", "batch", "abatch", "batch_as_completed",
    "abatch_as_completed", "stream", "astream", "transform", "atransform", "to_structured_tool",
)  # fmt: skip
_STATE = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
_serial = itertools.count(1)


def gated_copy(
    tool: Any,
    core: Collection[str],
    fields: Collection[str],
    wrap: Wrap,
    methods: dict[str, Any] | None = None,
) -> Any:
    """A copy of the tool, of a subclass of its class, with `methods` added.

    `core` names the framework's modules whose methods are known to end where the gate is. `fields`
    names the fields that hold the tool's functions.
    """
    require_known_routes(tool, core)
    kind: Any = type(tool)
    # CrewAI restores a saved tool by this name, which must not lead to another gate, or to none.
    members = {"__module__": __name__, "__qualname__": f"Gated{next(_serial)}.{kind.__name__}"}
    added = dict(methods or {})
    finalised = hasattr(kind, "__del__")
    if finalised:
        # What the copy holds belongs to the original.
        added["__del__"] = lambda self: None

    def ungated(copy: Any) -> Any:
        """What the author's methods get as `self`, so that their own calls are not checked too."""
        if fields or finalised:
            return tool
        view = object.__new__(kind)
        for part in _STATE:
            object.__setattr__(view, part, getattr(copy, part))
        return view

    for name in ("_run", "_arun"):
        if _is_overridden(tool, name, core):
            added[name] = _gated_method(getattr(kind, name), name, ungated, wrap)
    functions = {
        field: wrap(getattr(tool, field), field == "coroutine")
        for field in fields
        if getattr(tool, field, None) is not None
    }
    if not functions and added.keys().isdisjoint(("_run", "_arun")):
        raise ConfigurationError(f"The tool {tool.name!r} has no function to gate.")
    made = tool.model_copy(update=functions)
    subclass = type(kind)(kind.__name__, (kind,), {**members, "__doc__": kind.__doc__, **added})
    object.__setattr__(made, "__class__", subclass)
    return made


def require_known_routes(tool: Any, core: Collection[str]) -> None:
    if type(tool).__module__ == __name__:
        # Each gate would spend the approval that the other needs.
        raise ConfigurationError(f"The tool {tool.name!r} is already gated. Wrap the original.")
    replaced = [name for name in ("_run", "_arun") if name in vars(tool)]
    replaced += [name for name in _ENTRY_POINTS if _is_overridden(tool, name, core)]
    if replaced:
        raise ConfigurationError(
            f"The tool {tool.name!r} replaces {replaced[0]}(), so a call could pass by the check. "
            "Move that code into the class's _run(), or put @guard on the function that acts."
        )


def _is_overridden(tool: Any, name: str, core: Collection[str]) -> bool:
    owner = next((base for base in type(tool).__mro__ if name in vars(base)), None)
    return name in vars(tool) or (owner is not None and owner.__module__ not in core)


def _gated_method(
    method: Callable[..., Any], name: str, ungated: Callable[[Any], Any], wrap: Wrap
) -> Any:
    awaited = name == "_arun" or is_async(method)

    def gated(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return wrap(getattr(ungated(self), name), awaited)(*args, **kwargs)

    async def gated_coroutine(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await gated(self, *args, **kwargs)

    # Both frameworks read the method's signature, for the schema and for what to inject.
    return functools.wraps(method)(gated_coroutine if awaited else gated)
