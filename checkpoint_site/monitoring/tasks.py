from celery import shared_task

from checkpoint_site.monitoring import heartbeats


@shared_task
def celery_pulse() -> None:
    heartbeats.mark("worker_celery")


@shared_task
def live_pulse() -> None:
    heartbeats.mark("worker_live")
