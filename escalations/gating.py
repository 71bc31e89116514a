"""How escalations bear on a check: opening one, answering from one, and spending an approval."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from checkpoint.policy import Decision
from django.conf import settings

from escalations import assignments, edits, events, plain, selectors, transitions
from escalations.models import Escalation, Status
from ledger import exact_json, rows, sql
from ledger.services import Log
from projects.access import SYSTEM
from projects.credentials import Grant, keyed_digest
from projects.selectors import approver_key

# A waiting agent is marked present for this long, again and again.
PRESENCE = timedelta(seconds=15)
_SHORTEST_REMINDED = timedelta(minutes=2)


class Edited(NamedTuple):
    edits: list[edits.Edit]
    payload: dict[str, Any]
    decision: Decision


class Outcome(NamedTuple):
    """`reason` is logged for good. `words` may hold values and free text: they reach the agent."""

    verdict: str
    reason: str
    escalation: Escalation | None = None
    words: str | None = None
    edited: Edited | None = None


def request_digest(
    grant: Grant,
    agent: str | None,
    action: str,
    on_behalf_of: str | None,
    binding: str | None,
    canonical_payload: bytes,
) -> str:
    """Everything that an approval is bound to."""
    who = [grant.project.chain_id, grant.key_id, agent, action, on_behalf_of, binding]
    return keyed_digest(exact_json.dumps(who) + canonical_payload)


def open_among(digests: Sequence[str]) -> dict[str, str]:
    """Map the digests that have an open escalation to its id. This runs for every batch."""
    if not digests:
        return {}
    among, values = sql.one_of(digests)
    statement = f"SELECT open_digest, id FROM escalations_escalation WHERE open_digest {among}"
    return dict(sql.run(statement, values))


def their_reason(words: str | None) -> str | None:
    return f"Their reason: {words}" if words else None


def settle(
    log: Log,
    escalation_id: str,
    payload: dict[str, Any],
    decide: Callable[[dict[str, Any]], Decision],
    accepts_edits: bool,
) -> Outcome:
    """Combine today's policy with the identical request's open escalation."""
    escalation = selectors.get(escalation_id)
    transitions.close_if_overdue(log, escalation)
    decision = decide(payload)
    by_policy = Outcome(decision.verdict, decision.reason)
    if escalation.open_digest is None:
        return by_policy
    if escalation.status == Status.DENIED:
        person, words = selectors.deciding_vote(escalation)
        reason = f"Denied by {person} ({escalation.to}). Do not ask for the same again."
        return Outcome("stop", reason, escalation, their_reason(words))
    edited = None
    if escalation.revision:
        # What would run is the edited payload, so that is what the policy must judge.
        if not (changes := edits.of(escalation)):
            return Outcome("stop", "The approver's changes are missing from the log.", escalation)
        changed = edits.apply(payload, changes)
        edited = Edited(changes, changed, decision := decide(changed))
    if decision.verdict == "stop":
        return Outcome("stop", decision.reason)
    if decision.verdict == "escalate" and not _still_asks_for(decision, escalation):
        transitions.cancel(log, escalation, SYSTEM, "approvers_changed")
        return by_policy
    if escalation.status == Status.APPROVED:
        return _spend(log, escalation, edited, accepts_edits)
    if decision.verdict == "allow" and not edited:
        # Left open, it could be approved and buy a second run.
        transitions.cancel(log, escalation, SYSTEM, "policy_allows")
        return Outcome("allow", decision.reason, escalation)
    return Outcome("escalate", escalation.reason if edited else decision.reason, escalation)


def _still_asks_for(decision: Decision, escalation: Escalation) -> bool:
    asked = escalation.reassigned_from or escalation.to
    same_fallback = approver_key(decision.fallback_to or "") == approver_key(escalation.fallback_to)
    return (
        approver_key(str(decision.to)) == approver_key(asked)
        and decision.quorum <= escalation.quorum
        and (same_fallback or not escalation.widened or escalation.revision > 0)
    )


def _spend(log: Log, escalation: Escalation, edited: Edited | None, accepts_edits: bool) -> Outcome:
    people = " and ".join(vote.user.email for vote in selectors.approvals(escalation))
    reason = f"Approved {'with changes ' if edited else ''}by {people} ({escalation.to})."
    values = f"The approved values: {edits.in_words(edited.edits)}." if edited else None
    if edited and not accepts_edits:
        return Outcome("stop", f"{reason} It may not run as it was asked.", escalation, values)
    transitions.move(log, escalation, Status.USED)
    return Outcome("allow", reason, escalation, values, edited)


def refusal_to_open(log: Log, grant: Grant) -> Outcome | None:
    """A stop, if this key has as many requests waiting as it may."""
    cap = settings.MAX_PENDING_PER_KEY
    if not sql.run(
        "SELECT 1 FROM escalations_escalation "
        "WHERE key_id = ? AND status = 'pending' AND expires_at > ? LIMIT 1 OFFSET ?",
        [grant.key_id, plain.moment(log.now), cap - 1],
    ):
        return None
    return Outcome(
        "stop",
        f"This key already has {cap:,} requests waiting for approval, which is its limit. "
        "Ask again once some have been decided.",
    )


def open_escalation(
    log: Log, grant: Grant, decision: Decision, on_behalf_of: str | None, **request: Any
) -> Escalation:
    """Create the escalation of a check that was just logged, and route it."""
    group, now = assignments.Group(str(decision.to)), log.now
    lifetime, patience = timedelta(seconds=decision.expires_seconds), decision.fallback_seconds
    escalation = Escalation(
        project=grant.project,
        key_id=grant.key_id,
        request_digest=request.get("open_digest"),
        rule_index=decision.index,
        rule=decision.label,
        reason=decision.reason,
        to=group.name,
        unrouted=group.unrouted,
        quorum=decision.quorum,
        requester=selectors.requester_digest(on_behalf_of) if on_behalf_of else "",
        fallback_to=decision.fallback_to or "",
        fallback_at=now + timedelta(seconds=patience) if patience else None,
        remind_at=now + lifetime / 2 if lifetime >= _SHORTEST_REMINDED else None,
        waiting_until=now + PRESENCE,
        created_at=now,
        changed_at=now,
        expires_at=now + lifetime,
        **request,
    )
    rows.insert([escalation])
    group.assign(escalation)
    terms = {"quorum": escalation.quorum, "expires_at": escalation.expires_at.isoformat()}
    transitions.record(log, escalation, "opened", SYSTEM, group.facts | terms)
    events.opened(escalation, group.people)
    return escalation
