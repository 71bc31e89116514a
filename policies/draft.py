"""A policy being edited. It travels with the form, and may be invalid until it is published."""

from typing import Literal

import msgspec
from checkpoint import Policy, PolicyError
from checkpoint.errors import Problem
from checkpoint.rules import Rule

from policies.models import PolicyVersion
from projects.errors import Invalid

Key = Literal["action", "when", "verdict", "to", "name", "reason", "expires"]
Typed = dict[Key, str]


class Draft(msgspec.Struct):
    based_on: int
    default: str
    rules: list[Typed]
    # The rule whose fields are showing, and the page of a long policy.
    editing: int | None = None
    page: int = 0

    @classmethod
    def of(cls, version: PolicyVersion | None) -> "Draft":
        if version is None:
            return cls(0, "allow", [])
        document = version.document
        return cls(version.number, document["default"], document["rules"])

    @classmethod
    def loads(cls, text: str) -> "Draft":
        try:
            draft = msgspec.json.decode(text, type=cls)
        except (msgspec.DecodeError, RecursionError):
            raise Invalid("The draft could not be read. Reload the page.") from None
        if draft.editing not in range(len(draft.rules)):
            draft.editing = None
        return draft

    def dumps(self) -> str:
        return msgspec.json.encode(self).decode()

    @property
    def document(self) -> dict[str, object]:
        return {"default": self.default, "rules": [meant(typed) for typed in self.rules]}

    def policy(self) -> Policy:
        return Policy.from_dict(self.document)

    def add(self) -> int:
        self.rules.append({"verdict": "escalate"})
        self.editing = len(self.rules) - 1
        return self.editing

    def delete(self, index: int) -> None:
        del self.rules[index]
        if self.editing is not None and self.editing >= index:
            self.editing = None if self.editing == index else self.editing - 1

    def move(self, index: int, step: int) -> int:
        """Swap a rule with its neighbour, and return where it now stands."""
        other = min(max(index + step, 0), len(self.rules) - 1)
        self.rules[index], self.rules[other] = self.rules[other], self.rules[index]
        if self.editing in (index, other):
            self.editing = other if self.editing == index else index
        return other


def meant(typed: Typed) -> Typed:
    """Drop the fields that the form hides. The draft keeps them, in case the verdict goes back."""
    hidden = () if typed.get("verdict") == "escalate" else ("to", "expires")
    return {key: value for key, value in typed.items() if key not in hidden}


def problems_of(typed: Typed) -> list[Problem]:
    try:
        Rule.from_dict(meant(typed))
    except PolicyError as error:
        return error.problems
    return []
