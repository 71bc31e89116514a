"""Who is told what about an escalation. These run under the project's lock, so they only write
outbox rows: preferences, digests and wording all wait until delivery."""

from collections.abc import Iterable

from escalations.models import Escalation
from notifications import services as outbox
from projects.models import User


def opened(escalation: Escalation, people: Iterable[User]) -> None:
    """It was routed to these people: at first, by its fallback, or by a reassignment."""
    outbox.announce(escalation.project, "escalation.opened", {"id": escalation.id})
    outbox.email(escalation.project, people, "escalation.opened", _reference(escalation))


def reminded(escalation: Escalation, people: Iterable[User]) -> None:
    outbox.email(escalation.project, people, "escalation.reminded", _reference(escalation))


def changed(escalation: Escalation) -> None:
    outbox.announce(escalation.project, "escalation.changed", {"id": escalation.id})


def ended(escalation: Escalation) -> None:
    """Its status changed."""
    changed(escalation)


def _reference(escalation: Escalation) -> dict[str, str]:
    return {"id": escalation.id, "expires_at": escalation.expires_at.isoformat()}
