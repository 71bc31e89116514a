"""One rule of a policy, checked as it is built."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from checkpoint import summaries
from checkpoint.conditions import Condition, ConditionError, compile_condition
from checkpoint.durations import parse_duration
from checkpoint.errors import PolicyError, Problem
from checkpoint.limits import Limit, limits_in
from checkpoint.wording import did_you_mean, one_line, printable, unstorable_at

VERDICTS = ("allow", "stop", "escalate")
DEFAULT_EXPIRES_SECONDS = 86400
MAX_EXPIRES_DAYS = 90
MAX_QUORUM = 20
MAX_LENGTHS = {"action": 256, "to": 64, "name": 200, "reason": 1000, "expires": 32, "summary": 300}

_APPROVAL_KEYS = ("summary", "quorum", "fallback", "needs_requester")
_KEYS = ("action", "when", "verdict", "to", "name", "reason", "expires", *_APPROVAL_KEYS)
# A policy's YAML and the editor's fields give every value as text.
_SWITCH = {"true": True, "yes": True, "false": False, "no": False}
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
class Fallback:
    """Who else may decide a request that is still open `after` it was made."""

    to: str
    after: str

    @property
    def seconds(self) -> int:
        return parse_duration(self.after)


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
    summary: str | None = None
    quorum: int | None = None
    fallback: Fallback | None = None
    needs_requester: bool = False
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
        fallback = _plain(self.fallback)
        derived = {
            "quorum": _whole(self.quorum),
            "fallback": fallback and Fallback(fallback["to"].strip(), fallback["after"].strip()),
            "needs_requester": bool(_switch(self.needs_requester)),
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

    def to_dict(self) -> dict[str, Any]:
        return {key: _plain(value) for key in _KEYS if (value := getattr(self, key))}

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
    *,
    summary: str | None = None,
    quorum: int | None = None,
    fallback: Mapping[str, str] | None = None,
    needs_requester: bool = False,
    **unknown: object,
) -> Rule:
    """Build a rule, or raise PolicyError with all that is wrong. `verdict` is required."""
    values = (action, when, verdict, to, name, reason, expires)
    given = dict(zip(_KEYS, (*values, summary, quorum, fallback, needs_requester), strict=True))
    return Rule.from_dict({**given, **unknown})


def unknown_keys(document: Mapping[Any, Any], known: Sequence[str]) -> Iterator[Problem]:
    for key in document:
        if key in known:
            continue
        shown = printable(key) if isinstance(key, str) else type(key).__name__
        yield Problem(None, shown, f'Unknown key "{shown}".{_suggestion(shown, known)}')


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
        elif key in _APPROVAL_KEYS:
            if message := _approval_fault(key, value, given):
                yield Problem(None, key, message)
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
    if key in ("action", "to", "name", "summary") and any(char < " " for char in value):
        return f'"{key}" must be one line, without control characters.'
    if key == "action" and value != value.strip():
        return "An action cannot start or end with a space."
    if key in ("to", "expires") and _never_escalates(verdict):
        return f'"{key}" belongs only on a rule that escalates.'
    return _expiry_fault(value) if key == "expires" else None


def _never_escalates(verdict: object) -> bool:
    return isinstance(verdict, str) and verdict.strip().lower() in ("allow", "stop")


def _plain(value: Any) -> Any:
    return asdict(value) if isinstance(value, Fallback) else value


def _whole(value: object) -> int | None:
    if isinstance(value, str) and value.isascii() and len(value) < 9:
        # str.strip() also removes separators such as U+001C, which int() refuses.
        return int(value) if value.strip(" \t\n\v\f\r").isdigit() else None
    if isinstance(value, float) and value.is_integer():  # JavaScript cannot tell 2.0 from 2.
        return int(value)
    return value if type(value) is int else None


def _switch(value: object) -> bool | None:
    if isinstance(value, str):
        return _SWITCH.get(value.strip().lower())
    return value if isinstance(value, bool) else None


def _approval_fault(key: str, value: Any, given: Mapping[str, Any]) -> str | None:
    if value is None or (key == "needs_requester" and _switch(value) is False):
        return None
    if _never_escalates(given["verdict"]):
        return f'"{key}" belongs only on a rule that escalates.'
    if key == "needs_requester":
        return None if _switch(value) else '"needs_requester" must be true or false.'
    if key == "quorum":
        fits = 1 <= (_whole(value) or 0) <= MAX_QUORUM
        return None if fits else f'"quorum" is a whole number of people, from 1 to {MAX_QUORUM}.'
    if key == "fallback":
        return _fallback_fault(_plain(value), given)
    if fault := _fault(key, value, None):
        return fault
    try:
        summaries.parse(value)
    except ValueError as error:
        return str(error)
    return None


def _fallback_fault(value: Any, given: Mapping[str, Any]) -> str | None:
    shape = 'A fallback needs a name and a delay, such as {"to": "ceo", "after": "15m"}.'
    if not isinstance(value, Mapping):
        return shape
    for problem in unknown_keys(value, ("to", "after")):
        return problem.message
    if not all(isinstance(value.get(key), str) and value[key].strip() for key in ("to", "after")):
        return shape
    if fault := _fault("to", value["to"], None):
        return fault
    try:
        seconds = parse_duration(value["after"])
    except ValueError as error:
        return str(error)
    expires = "24h" if given["expires"] is None else given["expires"]
    # An unreadable expiry is reported under its own key.
    with suppress(ValueError):
        if isinstance(expires, str) and seconds >= parse_duration(expires):
            return f"The fallback must come before the request expires, which is after {expires}."
    return None


def _expiry_fault(text: str) -> str | None:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        return str(error)
    if seconds > MAX_EXPIRES_DAYS * 86400:
        return f"An escalation can stay open for at most {MAX_EXPIRES_DAYS} days."
    return None
