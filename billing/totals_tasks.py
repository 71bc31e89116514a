from celery import shared_task

from billing import totals


@shared_task
def refresh() -> None:
    totals.refresh()
