"""A project's event feed. It carries ids and a count; pages fetch the rest over HTTP."""

from importlib import import_module
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest

from escalations.context_processors import waiting_count
from notifications.live import project_group
from projects.access import membership_in
from projects.errors import NotFound
from projects.models import User

ACCESS_ENDED = 4403


class ProjectFeed(AsyncJsonWebsocketConsumer):
    group: str | None = None

    async def connect(self) -> None:
        standing = await database_sync_to_async(self._standing)()
        if standing is None:
            await self.close()
            return
        self.group, _ = standing
        await self.accept()
        await self._join()

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Whatever a page sends is its heartbeat. Nothing can be changed through the socket."""
        await self._join()

    async def project_event(self, event: dict[str, Any]) -> None:
        await self._tell({"event": event["topic"], "data": event["data"]})

    async def disconnect(self, code: int) -> None:
        group, self.group = self.group, None
        if group:
            await self.channel_layer.group_discard(group, self.channel_name)

    async def _join(self) -> None:
        # Joining comes first, so nothing falls between the page's catching up and the next event.
        # It is repeated because the in-memory layer forgets a group's members after a day.
        if self.group:
            await self.channel_layer.group_add(self.group, self.channel_name)
            await self._tell({"event": "sync"})

    async def _tell(self, message: dict[str, Any]) -> None:
        if self.group is None:
            return
        standing = await database_sync_to_async(self._standing)()
        if standing is None or standing[0] != self.group:
            await self.disconnect(ACCESS_ENDED)
            await self.close(ACCESS_ENDED)
        else:
            await self.send_json(message | {"inbox_count": standing[1]})

    def _standing(self) -> tuple[str, int] | None:
        """The project's group and the member's count, or None if they have no right to them.

        The session is read afresh: the one in `scope` knows nothing of a later sign-out.
        """
        scope: Any = self.scope
        request = HttpRequest()
        store = import_module(settings.SESSION_ENGINE).SessionStore
        request.session = store(scope["cookies"].get(settings.SESSION_COOKIE_NAME))
        user = get_user(request)
        if not isinstance(user, User):
            return None
        try:
            membership = membership_in(scope["url_route"]["kwargs"]["slug"], user)
        except NotFound:
            return None
        return project_group(membership.project_id), waiting_count(membership)
