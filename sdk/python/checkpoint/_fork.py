"""Gives a forked child its own locks, sockets and randomness."""

from __future__ import annotations

import os
from typing import Protocol
from weakref import WeakSet


class ForkAware(Protocol):
    def after_fork(self) -> None: ...


_watched: WeakSet[ForkAware] = WeakSet()


def watch(item: ForkAware) -> None:
    _watched.add(item)


def _in_child() -> None:
    for item in list(_watched):
        item.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
