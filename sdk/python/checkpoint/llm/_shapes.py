"""Reads a provider's objects and plain dicts alike, and refuses what it does not know."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any

from ..errors import CheckpointError

Fields = dict[str, Any]


class ResponseError(CheckpointError, ValueError):
    """This is not a finished response of a known shape. None of its calls has been checked."""


def unknown(what: str) -> ResponseError:
    return ResponseError(f"Tool calls cannot be read from {what}. Nothing was checked.")


def misfit(found: Fields, wanted: str) -> ResponseError:
    # Only names: the values may be anything that the model wrote.
    names = ", ".join(sorted(str(key)[:40] for key in found)[:12])
    return unknown(f"an object with {f'the fields {names}' if names else 'no fields'}: {wanted}")


def streamed() -> ResponseError:
    return ResponseError(
        "This is a stream or a piece of one, and half a call cannot be judged. "
        "Collect the stream, and pass the final response."
    )


def is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, (str, bytes, bytearray))


def listed(value: Any, what: str) -> list[Any]:
    if value is None:
        return []
    if not is_list(value):
        raise unknown(f"{what} of type {type(value).__name__}: it should be a list")
    return list(value)


def fields(value: Any) -> Fields:
    """An object's fields, one level deep."""
    if isinstance(value, Mapping):
        return dict(value)
    kind = type(value)
    if value is None:
        raise unknown("None: pass the whole response, which may well hold no calls")
    if inspect.isawaitable(value):
        raise unknown("an awaitable: await the model's response first")
    if isinstance(value, (Iterator, AsyncIterator)) or kind.__name__.endswith(
        ("Stream", "StreamManager", "Chunk", "Delta", "DeltaToolCall", "DeltaFunctionCall")
    ):
        raise streamed()
    if isinstance(value, (Sequence, int, float)):
        raise unknown(f"a value of type {kind.__name__}: pass the provider's object or a dict")
    if hasattr(kind, "model_dump") or hasattr(kind, "__fields__"):
        # A null that the provider sent can mean something that a field's default does not.
        given = (
            value.model_fields_set if hasattr(kind, "model_fields_set") else value.__fields_set__
        )
        return {key: part for key, part in value if part is not None or key in given}
    found = {key: getattr(value, key, None) for key in dir(value) if not key.startswith("_")}
    return {key: part for key, part in found.items() if not callable(part)}


def word(value: Any) -> str | None:
    """A type, status or id as text."""
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    return None if value is None else str(value)


def refuse_foreign(found: Fields, keys: tuple[str, ...], wanted: str) -> None:
    """Providers' shapes overlap, and one read as another would seem to hold no calls."""
    if any(found.get(key) for key in keys):
        raise misfit(found, wanted)


def require_finished(status: str | None) -> None:
    if status in ("queued", "in_progress", "failed", "cancelled"):
        raise unknown(f"a response whose status is {status}")
