"""The resources and statements of a hand-off that cannot be relied on as they stand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from opencheckpoint.verdicts import Item, Verdict


def in_force(statement: Any) -> bool:
    return bool(statement.get("status", "active") == "active")


@dataclass(frozen=True)
class Staleness:
    """`passed` and `failed` are the ids rechecked. `because` takes each reason for a verdict."""

    passed: set[str]
    failed: set[str]
    because: Callable[[Verdict, str, str], None]

    def items(self, data: Any) -> Iterator[Item]:
        lost = set()
        for each in data.get("resources", ()):
            name = each["id"]
            said = each.get("title") or each.get("uri") or each.get("locator", {}).get("key", "")
            if name in self.passed:
                continue
            if name in self.failed or each.get("availability") == "unavailable":
                lost.add(name)
            if name in self.failed:
                self.because("degraded", name, "has changed or is unreachable.")
                yield Item(name, "resource", "stale", said)
            elif pins := [pin for pin in ("revision", "digest") if pin in each]:
                self.because("needs_checks", name, f"may have changed. Compare its {pins[0]}.")
                yield Item(name, "resource", "to_recheck", said)
            elif name in lost:
                yield Item(name, "resource", "unavailable", said)
        for each in data.get("statements", ()):
            if in_force(each) and each["id"] not in self.passed:
                yield from self._statement(each, lost)

    def _statement(self, statement: Any, lost: set[str]) -> Iterator[Item]:
        name, verification = statement["id"], statement.get("verification", {})
        sources = dict.fromkeys([*statement.get("evidence", ()), statement["origin"].get("ref")])
        gone = tuple(each for each in sources if each in lost)
        state = "stale" if gone or name in self.failed else verification.get("state")
        when = verification.get("revalidate", "never")
        if name in self.failed:
            self.because("degraded", name, "failed its recheck. Do not rely on it.")
        elif self.failed.intersection(gone):
            self.because("needs_checks", name, "rests on a stale resource. Recheck it.")
        elif when != "never":
            self.because("needs_checks", name, f"must be rechecked {when.replace('_', ' ')}.")
        elif state not in ("stale", "disputed"):
            return
        state = state if state in ("stale", "disputed") else "to_recheck"
        note = f"Rests on {', '.join(gone)}." if gone else ""
        yield Item(name, statement["kind"], state, statement["text"], note, gone)
