from celery import shared_task

from audit.overview import services


@shared_task
def sweep() -> None:
    services.sweep()
