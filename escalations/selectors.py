"""Reads about escalations. The project must be in scope."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from escalations.models import UNSETTLED, Assignment, Escalation, Status, Vote
from ledger.selectors import by_number
from projects.credentials import keyed_digest
from projects.errors import NotFound
from projects.models import VOTING_ROLES, Approver, Membership, Role, User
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
    """What still needs this member's vote."""
    voted = Vote.objects.filter(
        escalation=OuterRef("pk"),
        revision=OuterRef("revision"),
        user_id=membership.user_id,
        withdrawn=False,
        lapsed=False,
    )
    theirs = with_status(Status.PENDING).filter(assigned_to(membership), ~Exists(voted))
    return theirs.exclude(requester=requester_digest(membership.user.email))


def may_vote(membership: Membership, escalation: Escalation) -> bool:
    return Escalation.objects.filter(assigned_to(membership), pk=escalation.pk).exists()


def requester_digest(email: str) -> str:
    return keyed_digest(f"requester {email.lower()}".encode())


def is_requester(user: User, escalation: Escalation) -> bool:
    return escalation.requester == requester_digest(user.email)


def voters(escalation: Escalation) -> QuerySet[User]:
    """The people to whom it was routed and who still hold that name."""
    person = OuterRef("user")
    seated = Approver.objects.filter(
        name=OuterRef("name"), membership__user=person, membership__role__in=VOTING_ROLES
    )
    admin = Membership.objects.filter(user=person, role=Role.ADMIN)
    standing = Assignment.objects.filter(
        Exists(seated) | Q(Exists(admin), name=""), escalation=escalation
    )
    return User.objects.filter(pk__in=standing.values("user"), is_active=True)


def standing_votes(escalation: Escalation) -> QuerySet[Vote]:
    return Vote.objects.filter(
        escalation=escalation, revision=escalation.revision, withdrawn=False, lapsed=False
    )


def approvals(escalation: Escalation) -> list[Vote]:
    """The approvals that count: while it is pending, only those of people still in the group."""
    votes = standing_votes(escalation).filter(decision=Vote.APPROVE).select_related("user")
    found = list(votes.order_by("pk"))
    if found and escalation.status == Status.PENDING:
        still = set(voters(escalation).values_list("pk", flat=True))
        return [vote for vote in found if vote.user_id in still]
    return found


def content_of(escalation: Escalation, entry_number: int) -> dict[str, Any]:
    entry = by_number(escalation.project.chain_id, [entry_number]).get(entry_number)
    return entry.contents if entry else {}


def deciding_vote(escalation: Escalation) -> tuple[str | None, str | None]:
    """Who decided it, and the reason that they gave."""
    vote = standing_votes(escalation).select_related("user").order_by("pk").last()
    if vote is None:
        return None, None
    return vote.user.email, content_of(escalation, vote.entry_number).get("reason")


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
