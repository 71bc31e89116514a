"""Reads about escalations. The project must be in scope."""

from collections.abc import Collection
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from escalations import plain
from escalations.models import UNSETTLED, Assignment, Escalation, Status, Vote
from ledger import sql
from ledger.models import Entry
from ledger.selectors import by_number
from projects.credentials import keyed_digest
from projects.errors import NotFound
from projects.models import VOTING_ROLES, Approver, Membership, Role, User
from projects.selectors import names_of

ASSIGNMENTS_OF_E = "SELECT 1 FROM escalations_assignment a WHERE a.escalation_id = e.id"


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


def held_by(membership: Membership) -> tuple[str, list[Any]]:
    """`assigned_to` as SQL about the assignment `a`, with its parameters."""
    return (
        "a.user_id + 0 = ? AND ((? AND a.name = '') OR (? AND a.name IN "
        "(SELECT name FROM projects_approver WHERE membership_id = ?)))",
        [membership.user_id, membership.is_admin, membership.role in VOTING_ROLES, membership.pk],
    )


def assigned_among(membership: Membership, ids: Collection[str]) -> set[str]:
    if not ids:
        return set()
    held, values = held_by(membership)
    rows = sql.run(
        f"SELECT e.id FROM escalations_escalation e WHERE e.id IN ({sql.marks(len(ids))}) "
        f"AND e.project_id + 0 = ? AND EXISTS ({ASSIGNMENTS_OF_E} AND {held})",
        [*ids, membership.project_id, *values],
    )
    return {row[0] for row in rows}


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
    return bool(assigned_among(membership, [escalation.pk]))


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


def _standing(escalation: Escalation) -> list[Vote]:
    """`standing_votes`, oldest first and with their voters."""
    condition = "escalation_id = ? AND revision = ? AND NOT withdrawn AND NOT lapsed ORDER BY id"
    votes = plain.where(Vote, condition, [escalation.pk, escalation.revision])
    users = {user.pk: user for user in plain.by_id(User, {vote.user_id for vote in votes})}
    for vote in votes:
        vote.user = users[vote.user_id]
    return votes


def approvals(escalation: Escalation) -> list[Vote]:
    """The approvals that count: while it is pending, only those of people still in the group."""
    found = [vote for vote in _standing(escalation) if vote.decision == Vote.APPROVE]
    if found and escalation.status == Status.PENDING:
        still = set(voters(escalation).values_list("pk", flat=True))
        return [vote for vote in found if vote.user_id in still]
    return found


def entry_of(escalation: Escalation, entry_number: int) -> Entry | None:
    return by_number(escalation.project.chain_id, [entry_number]).get(entry_number)


def content_of(escalation: Escalation, entry_number: int) -> dict[str, Any]:
    entry = entry_of(escalation, entry_number)
    return entry.contents if entry else {}


def deciding_vote(escalation: Escalation) -> tuple[str | None, str | None]:
    """Who decided it, and the reason that they gave."""
    if not (votes := _standing(escalation)):
        return None, None
    vote = votes[-1]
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
