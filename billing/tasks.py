import logging
import threading

from celery import shared_task
from django.conf import settings
from django.db import connections
from django.utils.module_loading import import_string

from billing import reminders

logger = logging.getLogger(__name__)

_turns = {name: threading.Lock() for name in ("billing.claims.advance", "billing.scanning.scan")}


@shared_task
def advance() -> None:
    _read_chain("billing.claims.advance")


@shared_task
def scan() -> None:
    _read_chain("billing.scanning.scan")


@shared_task
def remind() -> None:
    if settings.BILLING is not None:
        reminders.sweep()


def _read_chain(function: str) -> None:
    """In a thread of its own, one at a time, so that a hanging node takes no worker from mail.

    A run that is skipped or cut short loses nothing: the next one starts from the database.
    """
    if settings.BILLING is None:
        return
    if getattr(settings, "CELERY_TASK_ALWAYS_EAGER", False):
        import_string(function)()
        return
    if not _turns[function].acquire(blocking=False):
        return

    def run() -> None:
        try:
            import_string(function)()
        except Exception as error:
            # The error's text may hold the node's address, and a provider's key with it.
            logger.warning("%s will be tried again after %s", function, type(error).__name__)
        finally:
            _turns[function].release()
            connections.close_all()

    try:
        threading.Thread(target=run, name=function, daemon=True).start()
    except RuntimeError:
        _turns[function].release()
        raise
