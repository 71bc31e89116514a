"""How often a busy writer lets SQLite copy its write-ahead log into the database."""

from contextlib import suppress
from typing import Any

from django.db import DatabaseError, connections

from ledger import sql

# A short log is quickest to sync and to copy. But many chains rewrite the same index pages again
# and again, and a long log lets each be copied once.
SHORT_PAGES, LONG_PAGES = 1000, 16_000
MANY_CHAINS = 4


class CheckpointInterval:
    """For one thread's connection."""

    def __init__(self) -> None:
        self._db, self._chains = connections["default"], 1.0
        self._set: tuple[Any, int] = (None, 0)

    def follow(self, chains: int) -> None:
        """Call this between transactions, with the number of chains that the next one writes."""
        self._chains += (chains - self._chains) / 32
        pages = LONG_PAGES if self._chains > MANY_CHAINS else SHORT_PAGES
        db = self._db
        if self._set != (db.connection, pages):
            with suppress(
                DatabaseError
            ):  # The transaction will meet the same error, and report it.
                sql.run(f"PRAGMA wal_autocheckpoint={pages}")
                self._set = (db.connection, pages)
