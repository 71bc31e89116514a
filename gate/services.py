"""Deciding a batch of checks in one transaction: key, policy, approval, entry, verdict."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, cast

import msgspec
from checkpoint.entries import log_id
from django_scopes import scope

from escalations import gating
from escalations.models import new_escalation_id
from escalations.selectors import brief
from gate import idempotency
from gate.cache import Cache, ProjectState
from gate.request import Check
from ledger import exact_json
from ledger.services import Log, seal, writing
from projects.credentials import Grant, unknown_key
from projects.errors import Refusal

# A verdict's JSON, or why there is none.
Result = bytes | Refusal


class CommitUncertain(Exception):
    """The commit itself failed, so the batch may or may not be on record. It must not run again."""


class Admitted(msgspec.Struct):
    """A check whose key is good."""

    position: int
    check: Check
    log: Log
    grant: Grant
    state: ProjectState
    agent: str | None
    digest: str
    answer_id: bytes | None


def decide_batch(
    checks: Sequence[Check], cache: Cache, before_commit: Callable[[], None] | None = None
) -> list[Result]:
    """Return one result per check, after the commit. If this raises, no verdict may be given."""
    chains = cache.chains_of({check.secret_digest for check in checks})
    if not chains:
        return [unknown_key() for _ in checks]
    results: list[Result | None] = [None] * len(checks)
    decided = False
    try:
        with writing(set(chains.values()), before_commit) as logs:
            admitted = []
            for position, check in enumerate(checks):
                try:
                    log = logs.get(chains.get(check.secret_digest, ""))
                    admitted.append(_admit(position, check, log, cache))
                except Refusal as refusal:
                    results[position] = refusal
            answers = idempotency.Answers([a.answer_id for a in admitted if a.answer_id])
            escalations = gating.open_among([a.digest for a in admitted])
            for item in admitted:
                results[item.position] = _answer(item, answers, escalations)
            answers.save()
            decided = True
    except Exception as error:
        if decided:
            raise CommitUncertain from error
        raise
    return cast(list[Result], results)


def _admit(position: int, check: Check, log: Log | None, cache: Cache) -> Admitted:
    if log is None:
        raise unknown_key()
    body = check.body
    grant, state = cache.current(log, check.secret_digest)
    grant.require_valid(log.time_us)
    agent = grant.admit(body.agent_id, body.action)
    digest = gating.request_digest(
        grant, agent, body.action, body.on_behalf_of, body.binding, check.canonical_payload
    )
    header = check.idempotency_key
    answer_id = idempotency.answer_id(grant.key_id, header) if header else None
    return Admitted(position, check, log, grant, state, agent, digest, answer_id)


def _answer(item: Admitted, answers: idempotency.Answers, escalations: dict[str, str]) -> Result:
    if item.answer_id is None:
        return _decide(item, escalations)
    request = idempotency.fingerprint(item.digest, item.check.body)
    try:
        answer = answers.recall(item.answer_id, request)
    except Refusal as refusal:
        return refusal
    if answer is None:
        answer = _decide(item, escalations)
        answers.keep(item.answer_id, request, answer)
    return answer


def _decide(item: Admitted, escalations: dict[str, str]) -> bytes:
    check, log, grant, state = item.check, item.log, item.grant, item.state
    action = check.body.action
    decision = state.policy.evaluate(action, check.payload, item.agent)
    verdict, reason, escalation, words = decision.verdict, decision.reason, None, None
    if item.digest in escalations:
        with scope(project=grant.project):
            verdict, reason, escalation, words = gating.settle(
                log, escalations[item.digest], decision
            )
    subject = escalation.id if escalation else None
    if verdict == "escalate" and subject is None:
        subject = new_escalation_id()
    number = log.append_check(
        f"key:{grant.key_id}",
        item.agent,
        action,
        verdict,
        decision.label,
        reason,
        state.policy_version,
        subject,
        seal(_content(check)),
    )
    if subject and escalation is None:
        with scope(project=grant.project):
            escalation = gating.open_escalation(
                log,
                grant,
                decision,
                id=subject,
                entry_number=number,
                open_digest=item.digest,
                agent=item.agent,
                action=action,
                policy_version=state.policy_version,
            )
        escalations[item.digest] = subject
    return exact_json.dumps(
        {
            "verdict": verdict,
            "reason": f"{reason} Their reason: {words}" if words else reason,
            "rule": decision.label,
            "log_id": log_id(log.chain, number),
            "agent_id": item.agent,
            "latency_ms": round((perf_counter() - check.started) * 1000),
            "policy_version": state.policy_version,
            "escalation": brief(escalation, escalation.status) if escalation else None,
        }
    )


def _content(check: Check) -> dict[str, Any]:
    content: dict[str, Any] = {"payload": check.payload}
    if check.body.context:
        content["context"] = check.body.context
    if check.body.on_behalf_of:
        content["on_behalf_of"] = check.body.on_behalf_of
    return content
