"""Warnings that compare a policy with the calls that agents really make."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches

from checkpoint.action_index import ActionIndex
from checkpoint.analysis.findings import Finding
from checkpoint.analysis.trees import FieldPath, fields_of, path_text
from checkpoint.policy import Policy
from checkpoint.wording import printable

Traffic = Mapping[str, Collection[FieldPath]]

_MAX_UNCOVERED = 20
_BY_DEFAULT = {"allow": "allowed", "stop": "stopped", "escalate": "escalated"}


class Speller:
    """Suggests a near name. That is slow, so it stops once thousands have been compared."""

    def __init__(self) -> None:
        self.budget = 20_000

    def hint(self, word: str, choices: Collection[str]) -> str:
        if self.budget <= 0:
            return ""
        self.budget -= len(choices)
        folded = {choice.casefold(): choice for choice in sorted(choices)}
        close = get_close_matches(word.casefold(), folded, 1, 0.7)
        # The right name at another depth, such as transfer.amount for amount.
        leaf = word.casefold().rpartition(".")[2]
        close = close or [each for each in folded if each.rpartition(".")[2] == leaf]
        return f' Did you mean "{printable(folded[close[0]], 80)}"?' if close else ""


def traffic_findings(policy: Policy, traffic: Traffic) -> Iterator[Finding]:
    patterns = list(dict.fromkeys(rule.action for rule in policy.rules))
    index, speller = ActionIndex(patterns, patterns), Speller()
    seen: dict[str, set[FieldPath]] = defaultdict(set)
    uncovered = []
    for action in sorted(traffic):
        paths = {_general(path[:end]) for path in traffic[action] for end in range(len(path) + 1)}
        for pattern in index.lookup(action):
            seen[pattern] |= paths
        if not index.lookup(action):
            uncovered.append(action)
    for position, rule in enumerate(policy.rules):
        if rule.action not in seen:
            message = f'No recent check had the action "{rule.action}".'
            yield Finding("unseen_action", position, message + speller.hint(rule.action, traffic))
            continue
        known = seen[rule.action]
        for path in sorted(fields_of(rule), key=path_text):
            if path and _general(path) not in known:
                name = printable(path_text(path), 80)
                hint = speller.budget > 0 and speller.hint(name, [path_text(p) for p in known if p])
                message = f'No recent check of "{rule.action}" had the field "{name}".{hint or ""}'
                yield Finding("unseen_field", position, message)
    outcome = _BY_DEFAULT[policy.default]
    for action in uncovered[:_MAX_UNCOVERED]:
        message = f'No rule covers "{printable(action, 80)}", so it is {outcome} by default.'
        yield Finding("uncovered_action", None, message)
    if more := len(uncovered[_MAX_UNCOVERED:]):
        yield Finding("uncovered_action", None, f"No rule covers {more:,} more of the actions.")


def _general(path: Iterable[str | int]) -> FieldPath:
    """One item of a list stands for all of them."""
    return tuple(0 if isinstance(step, int) else step for step in path)
