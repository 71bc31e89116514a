import time

from celery import shared_task
from django.utils import timezone
from django_scopes import scopes_disabled

from audit.retention import services
from audit.retention.models import Retention

SECONDS = 5


@shared_task
def sweep() -> None:
    """Projects take turns, so that one backlog holds up no other."""
    with scopes_disabled():
        due = Retention.objects.filter(due_at__lte=timezone.now()).select_related("project")
        waiting = [kept.project for kept in due.order_by("due_at")]
    deadline = time.monotonic() + SECONDS
    while waiting and time.monotonic() < deadline:
        project = waiting.pop(0)
        if services.step(project):
            waiting.append(project)
            time.sleep(0.01)  # Lets waiting checks take the lock.
