"""One rule of a policy, checked as it is built."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from checkpoint.conditions import Condition, ConditionError, compile_condition
from checkpoint.durations import parse_duration
from checkpoint.errors import PolicyError, Problem
from checkpoint.limits import Limit, limits_in
from checkpoint.wording import did_you_mean, one_line, printable, unstorable_at

VERDICTS = ("allow", "stop", "escalate")
DEFAULT_EXPIRES_SECONDS = 86400
MAX_EXPIRES_DAYS = 90
MAX_LENGTHS = {"action": 256, "to": 64, "name": 200, "reason": 1000, "expires": 32}

_KEYS = ("action", "when", "verdict", "to", "name", "reason", "expires")
_NOT_ENFORCED = ("summary", "quorum", "fallback", "needs_requester")
# Words from other policy languages, which no spelling distance would connect with ours.
_SYNONYMS = {
    **dict.fromkeys(("if", "condition", "where"), "when"),
    **dict.fromkeys(("effect", "decision", "then"), "verdict"),
    **dict.fromkeys(("approver", "approvers", "escalate_to"), "to"),
    **dict.fromkeys(("deny", "block", "reject", "forbid"), "stop"),
    **dict.fromkeys(("permit", "accept"), "allow"),
    **dict.fromkeys(("ask", "review"), "escalate"),
}


@dataclass(frozen=True, slots=True)
class Rule:
    """Gives `verdict` to calls of `action` for which `when` holds."""

    action: str
    when: str | None = None
    verdict: str = ""
    to: str | None = None
    name: str | None = None
    reason: str | None = None
    expires: str | None = None
    label: str = field(init=False, repr=False, compare=False)
    expires_seconds: int = field(init=False, repr=False, compare=False)
    condition: Condition | None = field(init=False, repr=False, compare=False)
    limits: tuple[Limit, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        given = {key: getattr(self, key) for key in _KEYS}
        if problems := list(_problems(given)):
            raise PolicyError(problems)
        description = f"{self.action} when {self.when}" if self.when else self.action
        condition = compile_condition(self.when) if self.when else None
        derived = {
            "verdict": self.verdict.strip().lower(),
            "to": self.to and self.to.strip(),
            "label": one_line(self.name or description, MAX_LENGTHS["name"]),
            "condition": condition,
            "limits": limits_in(self.action, condition),
            "expires_seconds": (
                parse_duration(self.expires) if self.expires else DEFAULT_EXPIRES_SECONDS
            ),
        }
        for key, value in derived.items():
            object.__setattr__(self, key, value)

    @classmethod
    def from_dict(cls, document: object) -> Rule:
        if not isinstance(document, Mapping):
            message = 'A rule is an object with "action" and "verdict".'
            raise PolicyError([Problem(None, None, message)])
        given: dict[str, Any] = {key: document.get(key) for key in _KEYS}
        if problems := list(unknown_keys(document, _KEYS)):
            raise PolicyError([*problems, *_problems(given)])
        return cls(**given)

    def to_dict(self) -> dict[str, str]:
        return {key: value for key in _KEYS if (value := getattr(self, key)) is not None}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, key) for key in _KEYS)


def rule(
    action: str,
    when: str | None = None,
    verdict: str = "",
    to: str | None = None,
    name: str | None = None,
    reason: str | None = None,
    expires: str | None = None,
    **unknown: object,
) -> Rule:
    """Build a rule, or raise PolicyError with all that is wrong. `verdict` is required."""
    given = dict(zip(_KEYS, (action, when, verdict, to, name, reason, expires), strict=True))
    return Rule.from_dict({**given, **unknown})


def unknown_keys(document: Mapping[Any, Any], known: Sequence[str]) -> Iterator[Problem]:
    for key in document:
        if key in known:
            continue
        shown = printable(key) if isinstance(key, str) else type(key).__name__
        if key in _NOT_ENFORCED:
            message = f'"{shown}" is not enforced by this version, so it cannot be used.'
        else:
            message = f'Unknown key "{shown}".{_suggestion(shown, known)}'
        yield Problem(None, shown, message)


def verdict_fault(value: object) -> str | None:
    choices = 'Choose "allow", "stop" or "escalate".'
    if not isinstance(value, str) or not value.strip():
        return f"A verdict is needed. {choices}"
    if value.strip().lower() in VERDICTS:
        return None
    return f'Unknown verdict "{printable(value)}".{_suggestion(value, VERDICTS) or " " + choices}'


def _suggestion(word: str, choices: Sequence[str]) -> str:
    synonym = _SYNONYMS.get(word.lower(), "")
    return did_you_mean(synonym if synonym in choices else word, choices)


def _problems(given: Mapping[str, Any]) -> Iterator[Problem]:
    for key, value in given.items():
        if key == "when" and isinstance(value, str):
            try:
                compile_condition(value)
            except ConditionError as error:
                yield Problem(None, key, error.message, error.column)
        elif message := _fault(key, value, given["verdict"]):
            yield Problem(None, key, message)


def _fault(key: str, value: object, verdict: Any) -> str | None:
    if key == "verdict":
        return verdict_fault(value)
    if key == "action" and value in (None, ""):
        return 'An action is needed: a name such as "transfer_funds", or a pattern such as "db.*".'
    if value is None:
        return None
    if not isinstance(value, str):
        example = {"when": ', such as "amount > 100"', "expires": ', such as "24h"'}.get(key, "")
        return f'"{key}" must be text{example}.'
    if len(value) > MAX_LENGTHS[key]:
        return f'"{key}" has at most {MAX_LENGTHS[key]:,} characters.'
    if unstorable_at(value) is not None:
        return f'"{key}" cannot hold NUL or a lone surrogate.'
    if not value.strip():
        return f'"{key}" cannot be blank.'
    if key in ("action", "to", "name") and any(char < " " for char in value):
        return f'"{key}" must be one line, without control characters.'
    if key == "action" and value != value.strip():
        return "An action cannot start or end with a space."
    never_escalates = isinstance(verdict, str) and verdict.strip().lower() in ("allow", "stop")
    if key in ("to", "expires") and never_escalates:
        return f'"{key}" belongs only on a rule that escalates.'
    return _expiry_fault(value) if key == "expires" else None


def _expiry_fault(text: str) -> str | None:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        return str(error)
    if seconds > MAX_EXPIRES_DAYS * 86400:
        return f"An escalation can stay open for at most {MAX_EXPIRES_DAYS} days."
    return None
