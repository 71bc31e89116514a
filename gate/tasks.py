from celery import shared_task

from gate import idempotency, usage_warnings


@shared_task
def forget_answers() -> None:
    idempotency.forget_expired()


@shared_task
def warn_of_limits() -> None:
    usage_warnings.sweep()
