from celery import shared_task

from gate import idempotency


@shared_task
def forget_answers() -> None:
    idempotency.forget_expired()
