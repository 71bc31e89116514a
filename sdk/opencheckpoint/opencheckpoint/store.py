"""Hand-offs kept for good in one SQLite file, which several processes may share."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opencheckpoint.document import Document, parse
from opencheckpoint.errors import OpenCheckpointError, UsageError
from opencheckpoint.findings import quoted
from opencheckpoint.semantics import TERMINAL

MAX_PAGE = 200
MAX_LATEST = 20
_TITLE_LENGTH = 200

# The bytes come last in a row, so that listing never reads through them.
_TABLES = """
CREATE TABLE IF NOT EXISTS handoffs (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, parent TEXT, created_at TEXT NOT NULL,
    title TEXT NOT NULL, status TEXT NOT NULL, raw BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS children ON handoffs (parent, id);
CREATE TABLE IF NOT EXISTS claims (
    parent TEXT, action TEXT, child TEXT, forked INTEGER NOT NULL,
    PRIMARY KEY (parent, action, child));
CREATE TRIGGER IF NOT EXISTS unchanged BEFORE UPDATE ON handoffs
    BEGIN SELECT RAISE(ABORT, 'a stored hand-off never changes'); END;
"""
# UNION, not UNION ALL: documents can name each other as parents.
_LATEST = """
WITH RECURSIVE later(id, position) AS (
    SELECT id, position FROM handoffs WHERE parent = ?
    UNION SELECT h.id, h.position FROM handoffs h JOIN later ON h.parent = later.id)
SELECT id FROM later WHERE NOT EXISTS (SELECT 1 FROM handoffs WHERE parent = later.id)
ORDER BY position DESC LIMIT ?
"""


class StoreError(OpenCheckpointError):
    """The store cannot be read or written."""


class NotStored(OpenCheckpointError):
    """No hand-off has this id."""


class Conflict(OpenCheckpointError):
    """The id is taken, or another branch owns an action."""


@dataclass(frozen=True)
class Entry:
    """`latest` has the ends of the lines that descend from it, last stored first."""

    id: str
    parent: str | None
    created_at: str
    title: str
    status: str
    latest: list[str]
    more_latest: bool


class Store:
    """Every call has its own connection, so threads may share a store too."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        if self.path.is_dir():
            raise UsageError(f"{self.path} is a folder. Name a file for the store.")
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        with self._connected() as db:
            db.executescript(_TABLES)

    def add(self, documents: Sequence[Document]) -> None:
        """Store all of them or none, each checked against its parent if that is stored."""
        with self._connected() as db:
            # The write lock comes before the checks, so that no other process slips between.
            db.execute("BEGIN IMMEDIATE")
            parents: dict[str, Document | None] = {}
            for document in documents:
                _refuse_reuse(db, document)
                data = document.data
                parent_id = data["parent"]["id"] if "parent" in data else None
                if parent_id is not None:
                    if parents.get(parent_id) is None:
                        raw = _raw(db, parent_id)
                        parents[parent_id] = None if raw is None else parse(raw)
                    if (parent := parents[parent_id]) is not None:
                        parse(document, parent)
                    _claim(db, data, parent.data if parent else None)
                task = data["task"]
                title = (task.get("title") or task["objective"])[:_TITLE_LENGTH]
                row = (document.id, parent_id, data["created_at"], title, task["status"])
                db.execute(
                    "INSERT INTO handoffs VALUES (NULL, ?, ?, ?, ?, ?, ?)", (*row, document.raw)
                )
            db.execute("COMMIT")

    def read(self, handoff_id: str) -> bytes:
        """The very bytes that were stored. Raises NotStored."""
        with self._connected() as db:
            raw = _raw(db, handoff_id)
        if raw is None:
            raise NotStored(f"No stored hand-off has the id {quoted(handoff_id)}.")
        return raw

    def latest(self, handoff_id: str) -> tuple[list[str], bool]:
        """The newest descendant on each line, and whether there are more lines than these."""
        with self._connected() as db:
            return _latest(db, handoff_id)

    def page(
        self, cursor: str | None = None, limit: int = 50, parent: str | None = None
    ) -> tuple[list[Entry], str | None]:
        """Entries, last stored first, and the cursor of the next page if there is one."""
        if not 1 <= limit <= MAX_PAGE:
            raise UsageError(f"The limit must be from 1 to {MAX_PAGE}.")
        if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
            raise UsageError("That is not a cursor. Pass the one that the last page gave.")
        query = "SELECT position, id, parent, created_at, title, status FROM handoffs"
        query += " WHERE position < :before" + ("" if parent is None else " AND parent = :parent")
        values = {"before": int(cursor or 2**63 - 1), "parent": parent, "rows": limit + 1}
        with self._connected() as db:
            rows = db.execute(query + " ORDER BY position DESC LIMIT :rows", values).fetchall()
            entries = [
                Entry(name, parent_id, created_at, title, status, *_latest(db, name))
                for _, name, parent_id, created_at, title, status in rows[:limit]
            ]
        return entries, str(rows[limit - 1][0]) if len(rows) > limit else None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """Closing rolls back whatever was not committed."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as db:
                db.execute("PRAGMA synchronous = EXTRA")
                yield db
        except sqlite3.Error as error:
            raise StoreError(f"The store at {self.path} cannot be used: {error}.") from error
        except UnicodeEncodeError:
            raise UsageError("No id holds half of a surrogate pair.") from None


def _raw(db: sqlite3.Connection, handoff_id: str) -> bytes | None:
    row = db.execute("SELECT raw FROM handoffs WHERE id = ?", (handoff_id,)).fetchone()
    return None if row is None else bytes(row[0])


def _latest(db: sqlite3.Connection, handoff_id: str) -> tuple[list[str], bool]:
    found = [row[0] for row in db.execute(_LATEST, (handoff_id, MAX_LATEST + 1))]
    return found[:MAX_LATEST], len(found) > MAX_LATEST


def _refuse_reuse(db: sqlite3.Connection, document: Document) -> None:
    if (stored := _raw(db, document.id)) == document.raw:
        raise Conflict(f"This very hand-off is already stored, as {quoted(document.id)}.")
    if stored is not None:
        raise Conflict(f"The id {quoted(document.id)} is taken. Use a new one, or leave it out.")


def _claim(db: sqlite3.Connection, child: Any, parent: Any) -> None:
    """Note the parent's actions that this child may run or has run, and refuse a second owner.

    The format's rule is for forks, so two plain successors do not conflict with each other.
    """
    parent_id = child["parent"]["id"]
    forked = child.get("derivation", {}).get("method") == "forked"
    # Siblings may give the same local id to actions that each added for itself.
    inherited = _open_actions(parent or child)
    runnable = (_open_actions(child) & inherited) - _guarded(child, parent or {})
    for action in sorted(runnable):
        owner = db.execute(
            "SELECT child FROM claims WHERE parent = ? AND action = ? AND (forked OR ?)",
            (parent_id, action, forked),
        ).fetchone()
        if owner:
            raise Conflict(
                f"The parent's action {quoted(action)} already belongs to {quoted(owner[0])}."
                " Go on from that hand-off, fork with owner 0, or add a stop condition"
                ' without "until" that applies to the action.'
            )
    done = {each["id"] for each in child.get("operations", ()) if each["status"] == "completed"}
    db.executemany(
        "INSERT INTO claims VALUES (?, ?, ?, ?)",
        [(parent_id, action, child["id"], forked) for action in runnable | (done & inherited)],
    )


def _open_actions(data: Any) -> set[str]:
    return {
        each["id"]
        for each in data.get("operations", ())
        if each["kind"] == "action"
        and each["status"] not in TERMINAL
        and each.get("effect") != "none"
    }


def _guarded(child: Any, parent: Any) -> set[str]:
    """A stop that lifts guards nothing for good, nor does an inherited one that only mentions."""
    before = {stop["id"] for stop in parent.get("continuation", {}).get("stop_conditions", ())}
    guarded: set[str] = set()
    for stop in child.get("continuation", {}).get("stop_conditions", ()):
        if "until" not in stop:
            guarded.update(stop.get("applies_to", ()))
            guarded.update(() if stop["id"] in before else stop.get("refs", ()))
    return guarded
