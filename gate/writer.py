"""Group commit: one thread per process takes every waiting check and syncs them together."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from django.db import DatabaseError, InterfaceError, OperationalError, connection

from gate.cache import Cache
from gate.request import Check
from gate.services import CommitUncertain, Result, decide_batch
from projects.errors import Busy, Unavailable

logger = logging.getLogger(__name__)

MAX_BATCH = 256
MAX_WAITING = 4096

Waiting = tuple[Check, "asyncio.Future[Result]"]


class Writer:
    def __init__(self) -> None:
        self._queue: SimpleQueue[Waiting | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._cache = Cache()

    def submit(self, check: Check) -> "asyncio.Future[Result]":
        """Call from the event loop. The future completes once the check is on disk."""
        if self._queue.qsize() >= MAX_WAITING:
            raise Busy("The server is at capacity. Try again shortly.")
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="check-writer", daemon=True)
            self._thread.start()
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.put((check, future))
        return future

    def stop(self) -> None:
        """Finish what is waiting, then end the thread."""
        if self._thread is not None:
            self._queue.put(None)
            self._thread.join()
            self._thread = None

    def _run(self) -> None:
        running = True
        while running:
            taken = [self._queue.get()]
            with suppress(Empty):
                while len(taken) < MAX_BATCH:
                    taken.append(self._queue.get_nowait())
            batch = [waiting for waiting in taken if waiting is not None]
            running = len(batch) == len(taken)
            if batch:
                results = self.decide([check for check, _ in batch])
                with suppress(RuntimeError):  # The loop has closed, and its callers with it.
                    batch[0][1].get_loop().call_soon_threadsafe(_hand_back, batch, results)
        connection.close()

    def decide(self, checks: Sequence[Check], reconnect: bool = True) -> list[Result]:
        """Decide a batch. Whatever goes wrong, each check gets a result and none runs twice."""
        try:
            return decide_batch(checks, self._cache)
        except CommitUncertain:
            logger.exception("A batch of %d checks could not be committed", len(checks))
            _drop_connection()
        except (OperationalError, InterfaceError):
            _drop_connection()
            if reconnect:
                # An idle connection that the database dropped shows only when it is next used.
                return self.decide(checks, reconnect=False)
            logger.exception("The database refused a batch of %d checks", len(checks))
        except Exception:
            if len(checks) > 1:
                half = len(checks) // 2
                return self.decide(checks[:half]) + self.decide(checks[half:])
            logger.exception("A check failed")
        return [
            Unavailable("The decision could not be recorded, so there is no verdict. Try again.")
            for _ in checks
        ]


def _drop_connection() -> None:
    with suppress(DatabaseError, InterfaceError):
        connection.close()


def _hand_back(batch: list[Waiting], results: list[Result]) -> None:
    for (_, future), result in zip(batch, results, strict=True):
        if not future.done():
            future.set_result(result)


shared = Writer()
