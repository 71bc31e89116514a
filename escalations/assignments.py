"""Whom an escalation goes to: at first, after its fallback, and when it is sent elsewhere."""

from typing import Any

from escalations import events, selectors, transitions
from escalations.models import Assignment, Escalation, Status
from ledger import rows
from ledger.services import Log
from projects.access import SYSTEM
from projects.models import User
from projects.selectors import admins, approver_key, people_behind


class Group:
    """The people behind a name right now. A name with nobody behind it means the admins."""

    def __init__(self, name: str) -> None:
        named = people_behind(name)
        self.name = name
        self.unrouted = not named
        self.people: list[User] = named or admins()

    @property
    def facts(self) -> dict[str, Any]:
        emails = sorted(person.email for person in self.people)
        return {"to": self.name, "approvers": emails, "unrouted": self.unrouted}

    def assign(self, escalation: Escalation) -> None:
        name = "" if self.unrouted else approver_key(self.name)
        rows.insert([Assignment(escalation=escalation, user=p, name=name) for p in self.people])


def reroute(log: Log, escalation: Escalation, group: Group) -> None:
    """Take it from everyone who has it, a fallback included, and give it to this group."""
    Assignment.objects.filter(escalation=escalation).delete()
    group.assign(escalation)
    if escalation.widened:
        escalation.widened, escalation.fallback_to, escalation.fallback_at = False, "", None
    escalation.to, escalation.unrouted = group.name, group.unrouted
    fields = ("to", "unrouted", "reassigned_from", "widened", "fallback_to", "fallback_at")
    transitions.touch(log, escalation, *fields)
    events.reminded(escalation, group.people)


def widen_if_due(log: Log, escalation: Escalation) -> None:
    due = escalation.fallback_at is not None and log.now >= escalation.fallback_at
    if not due or escalation.widened or escalation.status != Status.PENDING:
        return
    group = Group(escalation.fallback_to)
    group.assign(escalation)
    escalation.widened = True
    transitions.record(log, escalation, "widened", SYSTEM, group.facts)
    transitions.touch(log, escalation, "widened")
    events.reminded(escalation, group.people)


def remind_if_due(log: Log, escalation: Escalation) -> None:
    due = escalation.remind_at is not None and log.now >= escalation.remind_at
    if not due or escalation.status != Status.PENDING:
        return
    escalation.remind_at = None
    escalation.save(update_fields=["remind_at"])
    silent = selectors.voters(escalation).exclude(
        pk__in=selectors.standing_votes(escalation).values("user")
    )
    events.reminded(escalation, list(silent))
