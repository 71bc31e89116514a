from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Finding:
    """A warning. `rule` counts from 0, and so does `other`, the earlier rule that causes it."""

    code: str
    rule: int | None
    message: str
    other: int | None = None
