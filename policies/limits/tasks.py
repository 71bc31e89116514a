from celery import shared_task

from policies.limits import services


@shared_task
def prune() -> None:
    services.prune()
