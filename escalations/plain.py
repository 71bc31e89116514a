"""Helpers for the reads behind every arrival and vote, where building an ORM query costs ten times
what running it does. No scope applies here: each statement must name its project itself."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model
from django.db.models.query import RawQuerySet

from ledger import sql

M = TypeVar("M", bound=Model)


def moment(when: datetime) -> Any:
    """A time as a statement's parameter."""
    return connection.ops.adapt_datetimefield_value(when)


def where(model: type[M], condition: str, values: Collection[Any]) -> list[M]:
    statement = f"SELECT * FROM {model._meta.db_table} WHERE {condition}".replace("?", "%s")
    return list(RawQuerySet(statement, model, params=tuple(values)))


def by_id(model: type[M], ids: Collection[Any], project_id: int | None = None) -> list[M]:
    if not ids:
        return []
    among = f"id IN ({sql.marks(len(ids))})"
    if project_id is None:
        return where(model, among, ids)
    # The sum keeps SQLite from walking the project's index instead of looking up the ids.
    return where(model, f"{among} AND project_id + 0 = ?", [*ids, project_id])
