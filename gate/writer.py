"""Group commit: one thread per process takes every waiting check and syncs them together."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue

from django.db import DatabaseError, InterfaceError, OperationalError, connection

from gate.cache import Cache
from gate.request import Check
from gate.services import CommitUncertain, Result, decide_batch
from projects.errors import Busy, Unavailable

logger = logging.getLogger(__name__)

MAX_BATCH = 256
MAX_WAITING = 4096
TURN_SECONDS = 0.01

Waiting = tuple[Check, "asyncio.Future[Result]"]


class Writer:
    """The event loop gathers a batch while the thread commits the one before it."""

    def __init__(self, counted: bool = True) -> None:
        self._counted = counted
        self._waiting: list[Waiting] = []
        self._busy = False
        self._batches: SimpleQueue[list[Waiting] | None] = SimpleQueue()
        self._syncing = threading.Event()
        self._take_turns = False
        self._thread: threading.Thread | None = None
        self._cache = Cache()

    def submit(self, check: Check) -> "asyncio.Future[Result]":
        """Call from the event loop. The future completes once the check is on disk."""
        if len(self._waiting) >= MAX_WAITING:
            raise Busy("The server is at capacity. Try again shortly.")
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((check, future))
        if not self._busy:
            self._busy = True
            loop.call_soon(self._dispatch)
        return future

    def stop(self) -> None:
        """Finish the batch in hand, then end the thread."""
        if self._thread is not None:
            self._batches.put(None)
            self._thread.join()
            self._thread = None

    def _dispatch(self) -> None:
        batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
        self._busy = bool(batch)
        if not batch:
            return
        if self._thread is None:
            self._take_turns = connection.vendor == "sqlite"
            self._thread = threading.Thread(target=self._run, name="check-writer", daemon=True)
            self._thread.start()
        self._syncing.clear()
        self._batches.put(batch)
        if self._take_turns and len(batch) > 2:
            # Two busy threads lose more to fighting over the interpreter lock than they gain, so
            # the loop stands still while the batch is decided and runs again while it is synced.
            self._syncing.wait(TURN_SECONDS)

    def _finish(self, batch: list[Waiting], results: list[Result]) -> None:
        for (_, future), result in zip(batch, results, strict=True):
            if not future.done():
                future.set_result(result)
        self._dispatch()

    def _run(self) -> None:
        while batch := self._batches.get():
            results = self.decide([check for check, _ in batch])
            self._syncing.set()
            with suppress(RuntimeError):  # The loop has closed, and its callers with it.
                batch[0][1].get_loop().call_soon_threadsafe(self._finish, batch, results)
        connection.close()

    def decide(self, checks: Sequence[Check], reconnect: bool = True) -> list[Result]:
        """Decide a batch. Whatever goes wrong, each check gets a result and none runs twice."""
        try:
            return decide_batch(checks, self._cache, self._syncing.set, self._counted)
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


shared = Writer()
