"""Each person's choice of channels, per project. A channel is on until they turn it off."""

from collections.abc import Mapping

from django.db import transaction
from django_scopes import scope

from notifications.models import Preference
from projects.models import Project, User

BROWSER = "browser"


def wants(user: User, project: Project, channel: str) -> bool:
    with scope(project=project):
        return not Preference.objects.filter(user=user, channel=channel, wanted=False).exists()


def choose(user: User, project: Project, choices: Mapping[str, bool]) -> None:
    with scope(project=project), transaction.atomic():
        for channel, wanted in choices.items():
            Preference.objects.update_or_create(
                project=project, user=user, channel=channel, defaults={"wanted": wanted}
            )
