from celery.signals import beat_init, setup_logging
from django.apps import AppConfig


class MonitoringConfig(AppConfig):
    name = "checkpoint_site.monitoring"

    def ready(self) -> None:
        from checkpoint_site.monitoring import heartbeats, logs

        beat_init.connect(heartbeats.start_for_beat)
        # With a receiver here, Celery adds no handlers or formats of its own.
        setup_logging.connect(logs.for_celery)
