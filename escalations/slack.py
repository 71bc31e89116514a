"""Approvals in Slack."""

from collections.abc import Iterable

from escalations.models import Escalation
from projects.models import User


def on_opened(escalation: Escalation, people: Iterable[User]) -> None:
    """Nothing is sent until a workspace can be connected."""


def on_changed(escalation: Escalation) -> None:
    """Nothing is sent until a workspace can be connected."""
