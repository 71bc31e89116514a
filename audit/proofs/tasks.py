from celery import shared_task

from audit.proofs import services


@shared_task
def send_heads() -> None:
    services.send_due()
