"""Reads about escalations. The project must be in scope."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from escalations.models import UNSETTLED, Assignment, Escalation, Status, Vote
from ledger.selectors import by_number
from projects.errors import NotFound
from projects.models import Membership
from projects.selectors import names_of


def get(escalation_id: str, **filters: Any) -> Escalation:
    escalation: Escalation | None = None
    if escalation_id.isprintable():
        matching = Escalation.objects.filter(pk=escalation_id, **filters)
        escalation = matching.select_related("project", "key").first()
    if escalation is None:
        raise NotFound("There is no such escalation.")
    return escalation


def with_status(status: str) -> QuerySet[Escalation]:
    """Escalations by their status on the clock."""
    now = timezone.now()
    stored = Escalation.objects.filter(status=status)
    if status in UNSETTLED:
        return stored.filter(expires_at__gt=now)
    if status == Status.EXPIRED:
        return stored | Escalation.objects.filter(status__in=UNSETTLED, expires_at__lte=now)
    return stored


def assigned_to(membership: Membership) -> Exists:
    """A filter: it was routed to this member under a name that they still hold."""
    names = names_of(membership) + ([""] if membership.is_admin else [])
    return Exists(
        Assignment.objects.filter(
            escalation=OuterRef("pk"), user_id=membership.user_id, name__in=names
        )
    )


def waiting_for(membership: Membership) -> QuerySet[Escalation]:
    return with_status(Status.PENDING).filter(assigned_to(membership))


def may_vote(membership: Membership, escalation: Escalation) -> bool:
    return Escalation.objects.filter(assigned_to(membership), pk=escalation.pk).exists()


def deciding_vote(escalation: Escalation) -> tuple[str | None, str | None]:
    """Who decided it, and the reason that they gave."""
    vote = Vote.objects.filter(escalation=escalation).select_related("user").order_by("pk").last()
    if vote is None:
        return None, None
    entry = by_number(escalation.project.chain_id, [vote.entry_number]).get(vote.entry_number)
    return vote.user.email, entry.contents.get("reason") if entry else None


def brief(escalation: Escalation, status: str) -> dict[str, Any]:
    """What a check's answer says of its escalation."""
    return {
        "id": escalation.id,
        "status": str(status),
        "to": escalation.to,
        "expires_at": escalation.expires_at,
        "url": escalation.url,
    }


def for_agent(escalation: Escalation) -> dict[str, Any]:
    status = escalation.current_status
    decided_by, reason = (None, None) if status == Status.PENDING else deciding_vote(escalation)
    return brief(escalation, status) | {"decided_by": decided_by, "reason": reason}
