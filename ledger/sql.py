"""Plain SQL for the check path, where the ORM would cost more than everything else together."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from django.db import connections

Row = tuple[Any, ...]

# Statements are cached by their text, so a bounded number of shapes keeps them all prepared.
_ROWS_PER_STATEMENT = 64


def run(statement: str, parameters: Sequence[Any] = ()) -> list[Row]:
    """Run a statement written with ? placeholders, and return its rows."""
    db = connections["default"]
    db.ensure_connection()
    if db.vendor != "sqlite":
        statement = statement.replace("?", "%s")
    with db.wrap_database_errors:
        cursor = db.connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


def marks(count: int) -> str:
    return ",".join("?" * count)


def insert(table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
    db = connections["default"]
    target = f"{table} ({','.join(columns)})"
    if db.vendor != "sqlite" and len(rows) > 2:
        with (
            db.wrap_database_errors,
            db.connection.cursor() as cursor,
            cursor.copy(f"COPY {target} FROM STDIN") as copy,
        ):
            for row in rows:
                copy.write_row(row)
        return
    # executemany would give up the interpreter lock, and queue for it again, once per row.
    one = f"({marks(len(columns))})"
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        part = rows[start : start + _ROWS_PER_STATEMENT]
        run(
            f"INSERT INTO {target} VALUES {','.join([one] * len(part))}",
            list(chain.from_iterable(part)),
        )
