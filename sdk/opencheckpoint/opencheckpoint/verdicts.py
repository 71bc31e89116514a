"""What an inspection found, as JSON and as text for a terminal."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from opencheckpoint.text import printable

Verdict = Literal["invalid", "cannot_continue", "needs_checks", "degraded", "can_continue"]

# Gravest first: the first that has a reason is the verdict.
HEADLINES: dict[Verdict, str] = {
    "invalid": "This is not a valid hand-off.",
    "cannot_continue": "Do not continue this work here.",
    "needs_checks": "Make the checks below before you act.",
    "degraded": "Work can go on with less than was planned. Tell the user.",
    "can_continue": "Nothing known halts the task. The hand-off itself permits nothing.",
}
_SECTIONS = {
    "stops": "Active stops",
    "blocked": "Blocked steps",
    "incompatibilities": "Do not continue if any of these holds",
    "pending": "Pending",
    "stale": "Stale, or to recheck",
    "required": "Required",
}
_LONGEST = 400


@dataclass(frozen=True)
class Reason:
    """`id` is the local id that it is about, or a JSON pointer where there is none."""

    verdict: Verdict
    id: str
    message: str


@dataclass(frozen=True)
class Item:
    """`description` is the hand-off's own, untrusted text; `note` is what to make of it.

    `refs` are the operations that a stop forbids, or whatever a step or an operation waits for.
    """

    id: str
    kind: str
    state: str
    description: str
    note: str = ""
    refs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inspection:
    id: str | None = None
    objective: str | None = None
    status: str | None = None
    reasons: tuple[Reason, ...] = ()
    pending: tuple[Item, ...] = ()
    stale: tuple[Item, ...] = ()
    required: tuple[Item, ...] = ()
    stops: tuple[Item, ...] = ()
    blocked: tuple[Item, ...] = ()
    incompatibilities: tuple[Item, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        given = {reason.verdict for reason in self.reasons}
        return next((each for each in HEADLINES if each in given), "can_continue")

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "reasons": [asdict(reason) for reason in self.reasons],
            "id": self.id,
            "objective": self.objective,
            "status": self.status,
            **{
                name: [vars(item) | {"refs": list(item.refs)} for item in getattr(self, name)]
                for name in _SECTIONS
            },
            "warnings": list(self.warnings),
        }

    def to_text(self) -> str:
        lines = [f"Verdict: {self.verdict}. {HEADLINES[self.verdict]}"]
        if self.id is not None and self.objective is not None:
            lines += ["", f"Hand-off: {_quoted(self.id)}"]
            lines += [f"Task ({self.status}): {_quoted(self.objective)}"]
        if self.reasons:
            lines += ["", "Why"]
            lines += [f"  {each.verdict}: {each.id} {each.message}" for each in self.reasons]
        for name, title in _SECTIONS.items():
            if items := getattr(self, name):
                lines += ["", title]
            for item in items:
                # A prohibition is never cut short.
                whole = name in ("stops", "incompatibilities")
                said = _quoted(item.description, whole)
                lines.append(f"  {item.id} ({item.kind}, {item.state.replace('_', ' ')}): {said}")
                lines += [f"      {item.note}"] if item.note else []
        if self.warnings:
            lines += ["", "Warnings", *(f"  {each}" for each in self.warnings)]
        return "\n".join(map(printable, lines)) + "\n"


def _quoted(text: str, whole: bool = False) -> str:
    shown = text if whole else text[:_LONGEST]
    rest = f" and {len(text) - len(shown):,} more characters" if shown != text else ""
    return '"' + shown.replace("\\", "\\\\").replace('"', '\\"') + '"' + rest
