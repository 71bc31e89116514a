from celery import shared_task

from notifications import services


@shared_task
def deliver(message_id: str) -> None:
    services.deliver(message_id)


@shared_task
def sweep() -> None:
    services.sweep()
