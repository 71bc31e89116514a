from celery import shared_task

from escalations import services


@shared_task
def close_overdue() -> None:
    services.close_overdue()
