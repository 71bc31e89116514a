"""What the policy has to tell an approver about one request."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from checkpoint.analysis import fields_of
from checkpoint.analysis.patterns import compiled
from checkpoint.policy import Policy, Rule

from projects.display.payload import Place


class Skipped(NamedTuple):
    rule: Rule
    certain: bool


def places_read(rule: Rule, payload: Any) -> set[Place]:
    """The rule's fields that the payload has, with positions counted from the front."""
    return {place for path in fields_of(rule) if (place := _find(path, payload))}


def _find(path: Place, value: Any) -> Place:
    place: list[str | int] = []
    for step in path:
        if isinstance(step, int) and isinstance(value, list) and -len(value) <= step < len(value):
            step %= len(value)
        elif not (isinstance(value, dict) and step in value):
            return ()
        place.append(step)
        value = value[step]
    return tuple(place)


def skipped_stops(
    policy: Policy, index: int, action: str, agent: str | None, payload: Any, masked: list[Place]
) -> Iterator[Skipped]:
    """Stop rules below rule `index` that match, or might: the first match kept them from it."""
    for rule in policy.rules[index + 1 :]:
        if rule.verdict != "stop" or not compiled(rule.action).matches(action):
            continue
        if rule.condition is None:
            yield Skipped(rule, True)
            continue
        read = places_read(rule, payload) if masked else ()
        if any(a[: len(b)] == b[: len(a)] for a in read for b in masked):
            yield Skipped(rule, False)
            continue
        decision = Policy([rule]).evaluate(action, payload, agent)
        if decision.verdict == "stop":
            yield Skipped(rule, not decision.undecidable)
        elif rule.limits:  # Judged here without its history, which may put it over.
            yield Skipped(rule, False)
