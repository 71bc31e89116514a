"""Work that follows a commit but must not hold up, or fail, the request that made it."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from django.conf import settings
from django.db import transaction

logger = logging.getLogger(__name__)


def after_commit(work: Callable[[], object]) -> None:
    """Run `work` soon after the commit. It may be lost, so a sweeper must stand behind it."""
    if getattr(settings, "CELERY_TASK_ALWAYS_EAGER", False):
        transaction.on_commit(work)
    else:
        transaction.on_commit(lambda: _thread(os.getpid()).submit(_attempt, work), robust=True)


def finish() -> None:
    """Wait for what was handed over. Once Python is exiting, that work can start no thread."""
    _thread(os.getpid()).submit(bool).result()


@cache
def _thread(pid: int) -> ThreadPoolExecutor:
    """One per process: a forked worker does not inherit its parent's threads."""
    return ThreadPoolExecutor(1, thread_name_prefix="after-commit")


def _attempt(work: Callable[[], object]) -> None:
    try:
        work()
    except Exception as error:
        logger.warning("A notification is delayed until the next sweep: %s", type(error).__name__)
