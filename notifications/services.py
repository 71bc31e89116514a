"""The outbox: messages are written with the change that causes them, and delivered after it."""

import logging
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from celery import current_app
from django.db.models import F
from django.utils import timezone
from django_scopes import scope, scopes_disabled

from notifications import live, mail
from notifications.background import after_commit
from notifications.models import Message, State
from projects.models import Project, User

logger = logging.getLogger(__name__)

# Each returns whether it sent anything, and raises if it should be tried again.
CHANNELS: dict[str, Callable[[Message], bool]] = {"live": live.send, "email": mail.send}
MAX_ATTEMPTS = 30
MAX_DELAY = timedelta(hours=1)
# Longer than any channel's time-out, so that only a dead worker's message is taken over.
LEASE = timedelta(seconds=90)
KEPT_FOR = timedelta(days=30)


def announce(project: Project, topic: str, data: dict[str, Any]) -> None:
    """Tell the project's open pages that something changed."""
    _enqueue([Message(project=project, channel="live", topic=topic, data=data)])


def email(project: Project, people: Iterable[User], topic: str, data: dict[str, Any]) -> None:
    if mail.configured():
        _enqueue(
            [
                Message(project=project, channel="email", topic=topic, recipient=person, data=data)
                for person in people
            ]
        )


def _enqueue(messages: list[Message]) -> None:
    with scopes_disabled():  # Each row names its project.
        Message.objects.bulk_create(messages)
    for message in messages:
        after_commit(partial(_queue_task, str(message.id), message.channel))


def _queue_task(message_id: str, channel: str) -> None:
    current_app.signature("notifications.tasks.deliver", args=[message_id]).apply_async(
        queue="live" if channel == "live" else "celery", expires=LEASE.total_seconds()
    )


def deliver(message_id: str) -> None:
    now = timezone.now()
    with scopes_disabled():  # The message is what tells us the project.
        due = Message.objects.filter(pk=message_id, state=State.PENDING, due_at__lte=now)
        message = due.select_related("project", "recipient").first()
    if message is None:
        return
    with scope(project=message.project):
        row = Message.objects.filter(pk=message.pk)
        if message.channel == "live":
            # A repeat is harmless and a record is useless, so this needs no claim and keeps no row.
            live.send(message)
            row.delete()
        elif due.update(due_at=now + LEASE, attempts=F("attempts") + 1):
            row.update(**_attempt(message, message.attempts + 1))


def _attempt(message: Message, attempt: int) -> dict[str, Any]:
    try:
        sent = CHANNELS[message.channel](message)
    except Exception as error:
        logger.warning("Message %s by %s failed: %r", message.id, message.channel, error)
        return {
            "state": State.PENDING if attempt < MAX_ATTEMPTS else State.FAILED,
            "due_at": timezone.now() + min(timedelta(seconds=5 * 2 ** (attempt - 1)), MAX_DELAY),
            "last_error": ascii(error)[:500],
        }
    return {"state": State.SENT if sent else State.SKIPPED, "last_error": ""}


@scopes_disabled()  # The sweep serves every project.
def sweep() -> None:
    """Queue what is due again: retries, and messages whose task was lost."""
    now = timezone.now()
    due = Message.objects.filter(state=State.PENDING, due_at__lte=now).order_by("due_at")
    for message_id, channel in list(due.values_list("id", "channel")[:500]):
        _queue_task(str(message_id), channel)
    finished = [State.SENT, State.SKIPPED, State.FAILED]
    old = Message.objects.filter(state__in=finished, due_at__lt=now - KEPT_FOR)
    if old.exists():
        old.delete()
