"""Changes of status. Callers hold the project's log, which puts every change in one order."""

from functools import partial

from escalations.models import UNSETTLED, Escalation, Status
from ledger.services import Log
from notifications import live
from notifications.background import after_commit
from notifications.services import announce
from projects.access import SYSTEM, Actor

# Every server process listens here, to wake the agents that wait on it.
DECISIONS = "decisions"

_NEXT: dict[str, set[str]] = {
    Status.PENDING: {Status.APPROVED, Status.DENIED, Status.EXPIRED, Status.CANCELLED},
    Status.APPROVED: {Status.USED, Status.EXPIRED, Status.CANCELLED},
}


def move(log: Log, escalation: Escalation, status: Status) -> None:
    before = escalation.status
    if status not in (Status.APPROVED, Status.DENIED):
        escalation.open_digest = None
    moved = status in _NEXT.get(before, ()) and Escalation.objects.filter(
        pk=escalation.pk, status=before
    ).update(status=status, open_digest=escalation.open_digest, changed_at=log.now)
    if not moved:
        raise RuntimeError(f"{escalation.id} cannot go from {before} to {status}.")
    escalation.status, escalation.changed_at = status.value, log.now
    after_commit(partial(live.publish, DECISIONS, {"type": "decided", "id": escalation.id}))
    announce(escalation.project, "escalation.changed", {"id": escalation.id})


def cancel(log: Log, escalation: Escalation, by: Actor, cause: str, reason: str = "") -> None:
    """`cause` is a code that the log keeps for good; `reason` is erasable free text."""
    log.append(
        "escalation.cancelled",
        by.id,
        subject=escalation.id,
        data={"cause": cause},
        content={"reason": reason} if reason else None,
        routine=True,
    )
    move(log, escalation, Status.CANCELLED)


def close_if_overdue(log: Log, escalation: Escalation) -> None:
    if escalation.open_digest is None or log.now < escalation.expires_at:
        return
    if escalation.status in UNSETTLED:
        data = {"was": escalation.status}
        log.append("escalation.expired", SYSTEM.id, subject=escalation.id, data=data, routine=True)
        move(log, escalation, Status.EXPIRED)
    else:
        # It stays denied, but the denial no longer stops identical checks.
        escalation.open_digest = None
        escalation.save(update_fields=["open_digest"])
