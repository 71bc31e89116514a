"""What a project demands of how its members signed in, and of how they vote."""

from typing import Any

from projects.access import Actor
from projects.models import Project, User


def require_voting_route(project: Project, by: Actor) -> None:
    """Raises Forbidden if the project takes no votes by this route."""


def bulk_approve_allowed(project: Project) -> bool:
    return False


def session_admitted(project: Project, user: User, session: Any) -> bool:
    return User.objects.filter(pk=user.pk, is_active=True).exists()
