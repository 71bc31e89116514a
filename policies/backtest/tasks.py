from celery import shared_task

from policies.backtest import services


@shared_task
def run(backtest_id: int) -> None:
    services.launch(backtest_id)


@shared_task
def sweep() -> None:
    services.sweep()
