"""Test cases: calls, each with the verdict that a policy must give it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from checkpoint.errors import PolicyError
from checkpoint.policy import Decision, Policy
from checkpoint.policy_files import parse_document
from checkpoint.rules import unknown_keys, verdict_fault
from checkpoint.wording import printable, unstorable_at

_TEXT_KEYS = ("name", "action", "agent_id", "on_behalf_of", "to")
_KEYS = (*_TEXT_KEYS, "payload", "verdict")


@dataclass(frozen=True, slots=True)
class Case:
    """`to`, if given, is the approver whom the escalation must reach."""

    name: str
    action: str
    payload: dict[str, Any] | None
    agent_id: str | None
    verdict: str
    to: str | None = None
    on_behalf_of: str | None = None

    def to_dict(self) -> dict[str, Any]:
        keys = ("name", "action", "payload", "agent_id", "on_behalf_of", "verdict", "to")
        return {key: value for key in keys if (value := getattr(self, key)) is not None}


@dataclass(frozen=True, slots=True)
class CaseResult:
    case: Case
    decision: Decision
    passed: bool


def run_cases(policy: Policy, cases: Iterable[Case]) -> list[CaseResult]:
    """Each case is judged alone: running limits see no earlier call."""
    results = []
    for case in cases:
        decision = policy.evaluate(
            case.action, case.payload, case.agent_id, None, case.on_behalf_of
        )
        reaches = not case.to or case.to.casefold() == (decision.to or "").casefold()
        results.append(CaseResult(case, decision, decision.verdict == case.verdict and reaches))
    return results


def load_cases(data: bytes) -> list[Case]:
    """The cases in a JSON or YAML file, or PolicyError with everything that is wrong."""
    items = parse_document(data, typed=True)
    if isinstance(items, dict):
        if problems := list(unknown_keys(items, ("cases",))):
            raise PolicyError(problems)
        items = items.get("cases")
    if not isinstance(items, list) or not items:
        raise PolicyError('The file needs "cases": a list of at least one test case.')
    faults = [f"case {n}: {fault}" for n, item in enumerate(items, 1) for fault in _faults(item)]
    if faults:
        raise PolicyError("\n".join(faults))
    return [
        Case(
            item.get("name") or f"{item['action']} (case {number})",
            item["action"],
            item.get("payload") or {},
            item.get("agent_id"),
            item["verdict"].strip().lower(),
            item.get("to") and item["to"].strip(),
            item.get("on_behalf_of"),
        )
        for number, item in enumerate(items, 1)
    ]


def _faults(item: object) -> Iterator[str]:
    if not isinstance(item, dict):
        yield 'A case is an object with "action" and "verdict".'
        return
    yield from (problem.message for problem in unknown_keys(item, _KEYS))
    if item.get("action") is None:
        yield "An action is needed."
    for key in _TEXT_KEYS:
        if (value := item.get(key)) is None:
            continue
        if not isinstance(value, str):
            yield f'"{key}" must be text. Put it in quotes.'
        elif not value.strip() or unstorable_at(value) is not None:
            yield f'"{key}" cannot be blank, or hold NUL or a lone surrogate.'
        elif key == "on_behalf_of" and "@" not in value:
            yield '"on_behalf_of" must be an email address.'
        elif key == "action" and value != value.strip():
            yield f'The action "{printable(value)}" starts or ends with a space.'
    if fault := verdict_fault(item.get("verdict")):
        yield fault
    elif item.get("to") and item["verdict"].strip().lower() != "escalate":
        yield '"to" belongs only on a case that escalates.'
    if not isinstance(item.get("payload"), dict | None):
        yield '"payload" must be an object.'
    try:
        json.dumps(item.get("payload"), allow_nan=False)
    except (ValueError, RecursionError):
        yield '"payload" holds a number that is not finite, or is nested too deeply.'
