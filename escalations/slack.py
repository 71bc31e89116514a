"""What Slack is told. These run under the project's lock: one query, and then only outbox rows."""

from collections.abc import Iterable

from escalations.models import Escalation
from notifications import services as outbox
from notifications.slack.models import Link, Workspace
from notifications.slack.services import CHANNEL
from projects.models import User

REFRESH = "slack.update"
REPLY = "slack.reply"


def on_opened(escalation: Escalation, people: Iterable[User]) -> None:
    channel = Workspace.objects.values_list("channel", flat=True).first()
    if channel is not None:
        _ask(escalation, "escalation.opened", people, in_channel=bool(channel))


def on_reminded(escalation: Escalation, people: Iterable[User]) -> None:
    if Workspace.objects.exists():
        _ask(escalation, "escalation.reminded", people, in_channel=False)
        # After a reassignment or a fallback, earlier copies name the wrong approvers.
        outbox.enqueue(escalation.project, CHANNEL, REFRESH, {"id": escalation.id})


def on_changed(escalation: Escalation) -> None:
    if Workspace.objects.exists():
        outbox.enqueue(escalation.project, CHANNEL, REFRESH, {"id": escalation.id})


def _ask(escalation: Escalation, topic: str, people: Iterable[User], *, in_channel: bool) -> None:
    data = {"id": escalation.id, "expires_at": escalation.expires_at.isoformat()}
    links = Link.objects.filter(membership__user__in=list(people))
    for link in links.select_related("membership__user"):
        outbox.enqueue(escalation.project, CHANNEL, topic, data, link.membership.user)
    if in_channel:
        outbox.enqueue(escalation.project, CHANNEL, topic, data)
