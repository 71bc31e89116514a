"""Which open sockets may still hear a project's events, read for many of them at once."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY
from django.contrib.sessions.models import Session
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from projects import security
from projects.models import Membership, Project


def admitted(project: Project, session_keys: Collection[str]) -> dict[str, Membership]:
    """The member behind each session that still gives access. The project must be in scope.

    Sessions are read afresh: the one that a socket opened with knows nothing of a later sign-out.
    """
    current = Session.objects.filter(pk__in=session_keys, expire_date__gt=timezone.now())
    sessions = {key: _decoded(data) for key, data in current.values_list("pk", "session_data")}
    user_ids = {session[SESSION_KEY] for session in sessions.values() if SESSION_KEY in session}
    found = Membership.objects.filter(user_id__in=user_ids, user__is_active=True)
    members = {str(member.user_id): member for member in found.select_related("user")}
    result = {}
    for key, session in sessions.items():
        member = members.get(session.get(SESSION_KEY, ""))
        if (
            member
            and constant_time_compare(
                session.get(HASH_SESSION_KEY, ""), member.user.get_session_auth_hash()
            )
            and security.session_admitted(project, member.user, dict(session))
        ):
            member.project = project
            result[key] = member
    return result


@lru_cache(maxsize=4096)
def _decoded(data: str) -> dict[str, Any]:
    return Session(session_data=data).get_decoded()
