"""How escalations bear on a check: opening one, answering from one, and spending an approval."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from checkpoint.policy import Decision

from escalations import selectors, transitions
from escalations.models import Assignment, Escalation, Status
from ledger import exact_json, sql
from ledger.services import Log
from notifications import services as notifications
from projects.access import SYSTEM
from projects.credentials import Grant, keyed_digest
from projects.selectors import admins, approver_key, people_behind


class Outcome(NamedTuple):
    """`reason` is logged for good. `words`, an approver's free text, only reach the agent."""

    verdict: str
    reason: str
    escalation: Escalation | None = None
    words: str | None = None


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
    found = sql.run(
        "SELECT open_digest, id FROM escalations_escalation "
        f"WHERE open_digest IN ({sql.marks(len(digests))})",
        digests,
    )
    return dict(found)


def settle(log: Log, escalation_id: str, decision: Decision) -> Outcome:
    """Combine today's policy decision with the identical request's open escalation."""
    escalation = selectors.get(escalation_id)
    transitions.close_if_overdue(log, escalation)
    by_policy = Outcome(decision.verdict, decision.reason)
    if escalation.open_digest is None:
        return by_policy
    if escalation.status == Status.DENIED:
        person, words = selectors.deciding_vote(escalation)
        return Outcome("stop", f"Denied by {person} ({escalation.to}).", escalation, words)
    if decision.verdict == "stop":
        return by_policy
    if decision.verdict == "allow":
        # Left open, it could be approved and buy a second run.
        if escalation.status == Status.APPROVED:
            transitions.move(log, escalation, Status.USED)
        else:
            transitions.cancel(log, escalation, SYSTEM, "policy_allows")
        return Outcome("allow", decision.reason, escalation)
    if approver_key(str(decision.to)) != approver_key(escalation.to):
        transitions.cancel(log, escalation, SYSTEM, "approvers_changed")
        return by_policy
    if escalation.status == Status.PENDING:
        return Outcome("escalate", decision.reason, escalation)
    transitions.move(log, escalation, Status.USED)
    person, _ = selectors.deciding_vote(escalation)
    return Outcome("allow", f"Approved by {person} ({escalation.to}).", escalation)


def open_escalation(log: Log, grant: Grant, decision: Decision, **request: Any) -> Escalation:
    """Create the escalation of a check that was just logged, and route it."""
    to = str(decision.to)
    named = people_behind(to)
    people = named or admins()
    escalation: Escalation = Escalation.objects.create(
        project=grant.project,
        key_id=grant.key_id,
        rule_index=decision.index,
        rule=decision.label,
        reason=decision.reason,
        to=to,
        unrouted=not named,
        created_at=log.now,
        changed_at=log.now,
        expires_at=log.now + timedelta(seconds=decision.expires_seconds),
        **request,
    )
    Assignment.objects.bulk_create(
        Assignment(escalation=escalation, user=person, name=approver_key(to) if named else "")
        for person in people
    )
    log.append(
        "escalation.opened",
        SYSTEM.id,
        subject=escalation.id,
        data={
            "to": to,
            "approvers": sorted(person.email for person in people),
            "unrouted": not named,
            "expires_at": escalation.expires_at.isoformat(),
        },
        routine=True,
    )
    notifications.announce(grant.project, "escalation.opened", {"id": escalation.id})
    notifications.email(grant.project, people, "escalation.opened", {"id": escalation.id})
    return escalation
