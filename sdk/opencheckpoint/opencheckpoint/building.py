"""Writing a hand-off piece by piece."""

import secrets
import time
from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from opencheckpoint.document import Document, parse
from opencheckpoint.errors import UsageError
from opencheckpoint.semantics import local_objects

# The lists of objects with local ids, and how their ids begin.
_LISTS = {
    "task.success_criteria": "criterion",
    "progress.completed": "done",
    "progress.next": "next",
    "statements": "statement",
    "resources": "resource",
    "application_context": "context",
    "operations": "operation",
    "continuation.requirements": "requirement",
    "continuation.preconditions": "precondition",
    "continuation.stop_conditions": "stop",
    "continuation.recovery": "recovery",
}


def new_id() -> str:
    """A version 7 UUID, as the format advises."""
    bits = time.time_ns() // 10**6 << 80 | 7 << 76 | secrets.randbits(12) << 64
    return UUID(int=bits | 2 << 62 | secrets.randbits(62)).urn


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Builder:
    """`data` is the hand-off so far. Set on it whatever `add` does not cover."""

    def __init__(self, objective: str, *, producer: str, status: str = "active") -> None:
        self.data: dict[str, Any] = {
            "source": {"producer": {"name": producer}},
            "task": {"objective": objective, "status": status},
        }
        self._taken: set[str] = set()
        self._numbers: Counter[str] = Counter()

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Builder":
        """Go on from a copy of these values. An `id` or `created_at` among them is kept."""
        builder = cls("", producer="")
        builder.data = deepcopy(dict(data))
        builder._taken = {found["id"] for _, _, found in local_objects(builder.data)}
        return builder

    @classmethod
    def after(cls, parent: Document, *, producer: str) -> "Builder":
        """The next hand-off of the same work: everything is kept, under a new id."""
        builder = cls.from_data(parent.data)
        del builder.data["id"], builder.data["created_at"]
        builder.data["source"] = parent.copy_data()["source"] | {"producer": {"name": producer}}
        builder.data["parent"] = {"id": parent.id, "digest": parent.digest}
        builder.data["derivation"] = {"method": "captured", "inputs": [{"checkpoint": parent.id}]}
        return builder

    def fresh_id(self, prefix: str) -> str:
        while True:
            self._numbers[prefix] += 1
            if (name := f"{prefix}-{self._numbers[prefix]}") not in self._taken:
                self._taken.add(name)
                return name

    def add(self, place: str, /, **members: Any) -> str:
        """Append an object to a list such as "progress.next", and return its local id."""
        if place not in _LISTS:
            raise UsageError(f"{place!r} is not one of: {', '.join(_LISTS)}.")
        name: str = members.get("id") or self.fresh_id(_LISTS[place])
        self._taken.add(name)
        outer, _, inner = place.rpartition(".")
        holder = self.data.setdefault(outer, {}) if outer else self.data
        given = {member: value for member, value in members.items() if value is not None}
        holder.setdefault(inner, []).append({"id": name} | given)
        return name

    def build(self) -> Document:
        """Stamp and validate it. Raises InvalidDocument."""
        return parse({"opencheckpoint": "0.1", "id": new_id(), "created_at": now()} | self.data)
