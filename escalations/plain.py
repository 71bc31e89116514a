"""Helpers for the plain SQL behind every arrival and vote. Each statement names its project."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.db import connection

from ledger import sql
from ledger.rows import M, where


def moment(when: datetime) -> Any:
    """A time as a statement's parameter."""
    return connection.ops.adapt_datetimefield_value(when)


def by_id(model: type[M], ids: Collection[Any], project_id: int | None = None) -> list[M]:
    if not ids:
        return []
    among, values = sql.one_of(ids)
    if project_id is None:
        return where(model, f"id {among}", values)
    # The sum keeps SQLite from walking the project's index instead of looking up the ids.
    return where(model, f"id {among} AND project_id + 0 = ?", [*values, project_id])
