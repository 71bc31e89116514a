"""The ways in which a message can leave. An app registers its channel at start-up."""

from collections.abc import Callable
from dataclasses import dataclass

from notifications.models import Message
from projects import tiers
from projects.models import Project

# Every channel's `send` must handle TEST, whose data is empty.
TEST = "test"
# A personal channel's `send` must handle DIGEST too. Past a burst, a recipient's messages with a
# FOLDING topic are replaced by one, whose data is {"count": how many, "ids": the latest of them}.
DIGEST = "escalation.digest"
FOLDING = ("escalation.opened", "escalation.reminded")


class Failed(Exception):
    """Worth another try. The text is shown in the delivery log, so it must hold no secret."""


class RetryAfter(Failed):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"The receiver asked to wait {seconds:.0f} seconds.")
        self.seconds = seconds


class Undeliverable(Failed):
    """Trying again would not help."""


def require_tier(project: Project) -> None:
    """For Slack and webhooks. The delivery log then says why, and an admin can send it again."""
    if why := tiers.locked(project, "channels"):
        raise Undeliverable(why)


@dataclass(frozen=True)
class Channel:
    name: str
    # Returns whether it sent anything, and raises if it should be tried again.
    send: Callable[[Message], bool]
    label: str
    # It reaches one person, who can turn it off and is shielded from floods.
    personal: bool
    # Whether it is set up for a project, which is in scope.
    ready: Callable[[Project], bool]


registered: dict[str, Channel] = {}


def register(
    name: str,
    send: Callable[[Message], bool],
    label: str = "",
    personal: bool = False,
    ready: Callable[[Project], bool] = lambda project: True,
) -> None:
    registered[name] = Channel(name, send, label or name.title(), personal, ready)
