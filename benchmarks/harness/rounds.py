"""Taking turns, and reporting what came of it."""

import os
import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import TypeVar

T = TypeVar("T")


def interleave(
    contenders: Mapping[str, Callable[[], T]], rounds: int, pause: float = 1.0
) -> dict[str, list[T]]:
    """Run each contender once a round, rotating the order, so that drift falls on all alike."""
    order = list(contenders)
    results: dict[str, list[T]] = {name: [] for name in order}
    for _ in range(rounds):
        for name in order:
            # Work that the last contender put off must not be charged to this one.
            time.sleep(pause)
            results[name].append(contenders[name]())
        order.append(order.pop(0))
    return results


def median_ratio(top: Iterable[float], bottom: Iterable[float]) -> float:
    return median(a / b for a, b in zip(top, bottom, strict=True))


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first column is set left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  " + "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in rows
    )
