"""What the server said of a hand-off's operations."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from opencheckpoint.approvals.values import encode
from opencheckpoint.text import printable


@dataclass(frozen=True)
class Result:
    """`recorded` is the hand-off's word and `state` the server's."""

    operation: str
    kind: str
    recorded: str
    state: str
    detail: str
    confirmed: bool = False
    refuted: bool = False
    escalation_id: str | None = None
    log_id: str | None = None
    edits: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Verification:
    server: str
    results: tuple[Result, ...]

    def __getitem__(self, operation: str) -> Result:
        return {each.operation: each for each in self.results}[operation]

    @property
    def confirmed(self) -> list[str]:
        return [each.operation for each in self.results if each.confirmed]

    @property
    def refuted(self) -> list[str]:
        """Operations whose recorded status the server contradicts or cannot support."""
        return [each.operation for each in self.results if each.refuted]

    def to_json(self) -> dict[str, Any]:
        return {
            "server": self.server,
            "confirmed": self.confirmed,
            "refuted": self.refuted,
            "operations": json.loads(encode([asdict(each) for each in self.results])),
        }

    def to_text(self) -> str:
        lines = [f"Checked with {self.server}:"]
        for each in self.results:
            warning = f" Do not rely on the hand-off's {each.recorded!r}." if each.refuted else ""
            state = each.state.replace("_", " ")
            lines.append(f"  {each.operation}: {state}. {each.detail}{warning}")
        if not self.results:
            lines.append("  The hand-off has no approval and no uncertain action.")
        return "\n".join(map(printable, lines))
