"""What people, agents and the clock do to an escalation. Checks go through `gating`."""

from django.utils import timezone
from django_scopes import scopes_disabled

from escalations import selectors, transitions
from escalations.models import UNSETTLED, Escalation, Status, Vote
from ledger.services import Log
from projects import validation
from projects.access import SYSTEM, Actor, logged, membership_in
from projects.errors import Conflict, Forbidden, Invalid
from projects.models import Project


def vote(
    project: Project, escalation_id: str, decision: str, by: Actor, reason: str = ""
) -> Escalation:
    if decision not in (Vote.APPROVE, Vote.DENY):
        raise Invalid('The decision must be "approve" or "deny".', field="decision")
    if by.user is None:
        raise Forbidden("Only a person can vote.")
    reason = validation.prose(reason, "reason")
    with logged(project) as log:
        escalation = selectors.get(escalation_id)
        if not selectors.may_vote(membership_in(project.slug, by.user), escalation):
            raise Forbidden(
                f"This request went to {escalation.to}, and you are not one of its approvers.",
                code="not_an_approver",
            )
        _close_if_dead(log, escalation)
        if escalation.status == Status.PENDING:
            entry_number = log.append(
                "escalation.approved" if decision == Vote.APPROVE else "escalation.denied",
                by.id,
                subject=escalation.id,
                data={"to": escalation.to, "route": by.route},
                content={"reason": reason} if reason else None,
                routine=True,
            )
            Vote.objects.create(
                escalation=escalation,
                user=by.user,
                decision=decision,
                route=by.route,
                entry_number=entry_number,
                created_at=log.now,
            )
            outcome = Status.APPROVED if decision == Vote.APPROVE else Status.DENIED
            transitions.move(log, escalation, outcome)
            return escalation
    # Raised after the commit, which keeps an expiry that this vote discovered.
    raise _too_late(escalation)


def cancel(project: Project, escalation_id: str, key_id: str, reason: str = "") -> Escalation:
    """The agent that asked takes its request back."""
    reason = validation.prose(reason, "reason")
    with logged(project) as log:
        escalation = selectors.get(escalation_id, key_id=key_id)
        _close_if_dead(log, escalation)
        if escalation.status in UNSETTLED:
            transitions.cancel(log, escalation, Actor.agent(key_id), "requester", reason)
            return escalation
    raise _too_late(escalation)


def close_overdue() -> None:
    """Record the end of escalations that time, or the revocation of their key, has ended."""
    with scopes_disabled():  # The sweep serves every project.
        still_open = Escalation.objects.filter(open_digest__isnull=False).select_related("project")
        dead = [
            *still_open.filter(expires_at__lte=timezone.now())[:500],
            *still_open.filter(key__revoked_at__isnull=False, status__in=UNSETTLED)[:500],
        ]
    for stale in dead:
        with logged(stale.project) as log:
            _close_if_dead(log, selectors.get(stale.id))


def _close_if_dead(log: Log, escalation: Escalation) -> None:
    transitions.close_if_overdue(log, escalation)
    if escalation.status in UNSETTLED and escalation.key.revoked_at:
        transitions.cancel(log, escalation, SYSTEM, "key_revoked")


def _too_late(escalation: Escalation) -> Conflict:
    if escalation.status == Status.EXPIRED:
        return Conflict("This request has expired.", code="expired")
    state = "approved and used" if escalation.status == Status.USED else escalation.status
    return Conflict(f"This request was already {state}.", code="already_decided")
