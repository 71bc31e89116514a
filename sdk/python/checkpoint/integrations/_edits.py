"""Puts an approver's changes into a call's arguments, in the arguments' own types.

Whatever holds a changed value is rebuilt, so the caller's objects stay as they were. Each rebuilt
object is read back: a constructor that alters a value must not run what nobody approved.
"""

from __future__ import annotations

import copy
import dataclasses
import datetime
from collections import deque
from collections.abc import Mapping, Set
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from .._fingerprint import fingerprint
from .._payloads import snapshot


class Unfit(Exception):
    """A change that the argument cannot take. The message never quotes a value."""


class Changes(dict[Any, Any]):
    """The changes inside one container: for each key or position, a value or further Changes."""


def changes_in(edits: Any) -> Changes:
    root = Changes()
    for edit in edits:
        path, value = edit["path"], edit["value"]
        if not isinstance(path, list) or not path or isinstance(value, (dict, list)):
            raise Unfit("a change is not a path with a single value")
        node = root
        for step in path[:-1]:
            node = node.setdefault(step, Changes())
        if not isinstance(node, Changes) or path[-1] in node:
            raise Unfit("two changes overlap")
        node[path[-1]] = value
    return root


def changed(old: Any, change: Any) -> Any:
    if not isinstance(change, Changes):
        return _leaf(old, change)
    if getattr(old, "__pydantic_root_model__", False):
        return type(old)(changed(old.root, change))
    keys, parts = _parts(old)
    expected = _plain(old)
    updates = {}
    for step, inner in change.items():
        if step not in keys:
            raise Unfit(f"the {type(old).__name__} has no such field")
        updates[keys[step]] = part = changed(parts[keys[step]], inner)
        expected[step] = _plain(part)
    new = _rebuilt(old, parts, updates)
    if isinstance(old, Set):
        expected.sort(key=repr)
    _require_same(new, expected)
    return new


def _plain(value: Any) -> Any:
    return snapshot({"value": value})[0]["value"]


def _require_same(new: Any, approved: Any) -> None:
    if fingerprint(_plain(new)) != fingerprint(approved):
        raise Unfit(f"the type {type(new).__name__} would not hold exactly what was approved")


def _parts(old: Any) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """A container's own key for each step of a path, and its part under each of those keys."""
    if isinstance(old, Mapping):
        return dict(zip(_plain(dict.fromkeys(old)), old, strict=True)), dict(old)
    parts: dict[Any, Any]
    if isinstance(old, Set):
        parts = dict(enumerate(sorted(old, key=lambda item: repr(_plain(item)))))
    elif isinstance(old, (list, tuple, deque)):
        parts = dict(enumerate(old))
    elif dataclasses.is_dataclass(old):
        parts = {field.name: getattr(old, field.name) for field in dataclasses.fields(old)}
    elif _model_fields(old) is not None:
        parts = dict(iter(old))
    else:
        raise Unfit(f"the type {type(old).__name__} has no fields")
    return {key: key for key in parts}, parts


def _model_fields(value: Any) -> Any:
    kind = type(value)
    return getattr(kind, "model_fields" if hasattr(kind, "model_dump") else "__fields__", None)


def _rebuilt(old: Any, parts: dict[Any, Any], updates: dict[Any, Any]) -> Any:
    kind, merged = type(old), parts | updates
    if isinstance(old, (dict, list, deque)):
        new = copy.copy(old)
        for key, part in updates.items():
            new[key] = part
        return new
    # A shallow copy of any other container could share its storage with the caller's.
    if isinstance(old, Mapping):
        return kind(merged)
    if isinstance(old, (tuple, Set)):
        return getattr(kind, "_make", kind)(merged.values())
    if dataclasses.is_dataclass(kind):
        return dataclasses.replace(old, **updates)
    # pydantic's copy skips validation, so a throwaway model is built for its validators' sake.
    names = {
        name: alias
        for name, field in _model_fields(old).items()
        if isinstance(alias := getattr(field, "validation_alias", None) or field.alias, str)
    }
    kind(**{names.get(name, name): part for name, part in merged.items()})
    return (old.model_copy if hasattr(kind, "model_copy") else old.copy)(update=updates)


def _leaf(old: Any, value: Any) -> Any:
    kind = type(old)
    if _json_type(_plain(old)) is not _json_type(value):
        raise Unfit(f"the new value does not fit the type {kind.__name__}")
    if isinstance(old, (datetime.date, datetime.time)):
        return _moment(old, value)
    if isinstance(old, (UUID, PurePath)):
        return kind(value)
    if old is None:
        return None
    if isinstance(old, Enum):
        new = kind(_leaf(old.value, value))
    else:
        new = kind(str(value) if isinstance(old, Decimal) else value)
    _require_same(new, value)
    return new


def _json_type(value: Any) -> type:
    return float if type(value) in (int, Decimal) else type(value)


def _moment(old: Any, text: str) -> Any:
    new = type(old).fromisoformat(text.replace("Z", "+00:00"))  # Python 3.10 cannot read the Z.
    zone = getattr(old, "tzinfo", None)
    if (zone is None) != (getattr(new, "tzinfo", None) is None):
        raise Unfit("only one of the old and the new time has a time zone")
    if zone is not None and new.replace(tzinfo=zone).utcoffset() == new.utcoffset():
        return new.replace(tzinfo=zone)
    return new
