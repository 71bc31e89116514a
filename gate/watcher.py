"""Wakes waiting agents. One listener and one poll serve all that wait in this process."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context

from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from django.utils import timezone
from django_scopes import scopes_disabled

from escalations.models import Escalation, Status
from escalations.transitions import DECISIONS

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0


class Watcher:
    def __init__(self) -> None:
        self._waiting: dict[str, set[asyncio.Event]] = {}
        self._tasks: list[asyncio.Task[None]] = []

    @contextmanager
    def watching(self, escalation_id: str) -> Iterator[asyncio.Event]:
        """Yield an event that is set when the escalation may have been decided."""
        loop = asyncio.get_running_loop()
        if not self._tasks or self._tasks[0].get_loop() is not loop:
            # An empty context, so that the tasks keep nothing of the request that started them.
            self._tasks = [
                Context().run(loop.create_task, job()) for job in (self._listen, self._poll)
            ]
        event = asyncio.Event()
        events = self._waiting.setdefault(escalation_id, set())
        events.add(event)
        try:
            yield event
        finally:
            events.discard(event)
            if not events:
                del self._waiting[escalation_id]

    def _wake(self, escalation_id: str) -> None:
        for event in self._waiting.get(escalation_id, ()):
            event.set()

    async def _listen(self) -> None:
        layer = get_channel_layer()
        channel = None
        while True:
            try:
                channel = channel or await layer.new_channel()
                await layer.group_add(DECISIONS, channel)
                while True:
                    self._wake((await layer.receive(channel))["id"])
                    # The in-memory layer forgets a member that has not joined again for a day.
                    await layer.group_add(DECISIONS, channel)
            except Exception as error:
                logger.warning("Waiting agents fall back to polling: %s", type(error).__name__)
                await asyncio.sleep(5)

    async def _poll(self) -> None:
        """The database is the truth: this finds lost messages, expiries and revoked keys."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                for escalation_id in await _ended(list(self._waiting)) if self._waiting else ():
                    self._wake(escalation_id)
            except Exception as error:
                logger.warning("Waiting agents could not be polled: %s", type(error).__name__)


@database_sync_to_async
def _ended(ids: list[str]) -> set[str]:
    with scopes_disabled():  # Only ids leave here, and each waiter then reads as its own key.
        pending = Escalation.objects.filter(
            status=Status.PENDING, expires_at__gt=timezone.now(), key__revoked_at=None
        )
        ended = set(ids)
        for start in range(0, len(ids), 900):
            part = pending.filter(pk__in=ids[start : start + 900])
            ended.difference_update(part.values_list("pk", flat=True))
        return ended


shared = Watcher()
