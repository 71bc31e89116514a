from celery.signals import beat_init
from django.apps import AppConfig


class ProofsConfig(AppConfig):
    name = "audit.proofs"

    def ready(self) -> None:
        from audit.proofs import rounds

        # An installation has one beat, whereas a task could land on any worker of any host.
        beat_init.connect(rounds.start)
