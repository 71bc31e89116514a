"""Counts that cost the same however long the queue is. The project must be in scope."""

from hashlib import blake2b

from django.db.models import QuerySet
from django.utils import timezone

from escalations import selectors
from escalations.models import Assignment, Escalation, Status
from projects.models import Membership

MOST = 99
_FEW_ASSIGNMENTS = 300

Label = int | str


def label(count: int) -> Label:
    return count if count <= MOST else f"{MOST}+"


def bounded(escalations: QuerySet[Escalation]) -> Label:
    return label(escalations.order_by()[: MOST + 1].count())


def narrowed(escalations: QuerySet[Escalation], membership: Membership) -> QuerySet[Escalation]:
    """Spares someone who is seldom asked a walk through everyone else's requests."""
    assigned = Assignment.objects.filter(user_id=membership.user_id)
    ids = list(assigned.values_list("escalation_id", flat=True)[: _FEW_ASSIGNMENTS + 1])
    return escalations.filter(pk__in=ids) if len(ids) <= _FEW_ASSIGNMENTS else escalations


def waiting_now(membership: Membership) -> tuple[set[str], str]:
    """What waits for this member, up to one more than a count shows, and a stamp of its state."""
    waiting, now = narrowed(selectors.waiting_for(membership), membership), timezone.now()
    rows = sorted(waiting.values_list("pk", "changed_at", "waiting_until")[: MOST + 1])
    state = [(pk, changed_at, until is not None and until > now) for pk, changed_at, until in rows]
    return {row[0] for row in rows}, blake2b(repr(state).encode(), digest_size=8).hexdigest()


def waiting_ids(membership: Membership) -> set[str]:
    return waiting_now(membership)[0]


def all_waiting() -> Label:
    return bounded(selectors.with_status(Status.PENDING))
