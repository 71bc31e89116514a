"""Geometry for the charts, in percent, so that they stretch and their text does not."""

from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import Any

from audit.overview.periods import Period
from audit.overview.selectors import TOP
from audit.overview.services import VERDICTS

WORDS = {"allow": "allowed", "escalate": "escalated", "stop": "stopped"}


def _parts(counts: Counter[str], scale: int) -> list[dict[str, str]]:
    parts, at = [], 0.0
    for verdict in filter(counts.__getitem__, VERDICTS):
        # One stop among a million checks must still show.
        size = max(100 * counts[verdict] / scale, 0.8)
        place = {"at": at, "size": size, "top": 100 - at - size}
        parts.append({"verdict": verdict} | {k: f"{v:.2f}%" for k, v in place.items()})
        at += size
    return parts


def _words(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[v]:,} {WORDS[v]}" for v in VERDICTS if counts[v])


def columns(period: Period, bars: list[Counter[str]], link: Callable[..., str]) -> dict[str, Any]:
    peak = max(bar.total() for bar in bars)
    scale = next(s for p in count() for m in (2, 4, 6, 8, 10) if (s := m * 10**p) >= peak)
    slot, every = 100 / len(bars), {7: 2, 24: 6}.get(len(bars), 7)
    drawn = [
        {
            "x": f"{(i + 0.12) * slot:.2f}%",
            "middle": f"{(i + 0.5) * slot:.2f}%",
            "label": period.labels[i],
            "tick": i % every == 0,
            "words": _words(bar),
            "parts": _parts(bar, scale),
            "url": link(period.edges[i], period.edges[i + 1]),
        }
        for i, bar in enumerate(bars)
    ]
    grid = [("0%", scale), ("50%", scale // 2), ("100%", 0)]
    return {"bars": drawn, "width": f"{slot * 0.76:.2f}%", "grid": grid}


def ranking(names: dict[str, Counter[str]]) -> list[dict[str, Any]]:
    top = sorted(names.items(), key=lambda item: (-item[1].total(), item[0]))[:TOP]
    scale = top[0][1].total() if top else 1
    return [
        {"name": name, "total": c.total(), "words": _words(c), "parts": _parts(c, scale)}
        for name, c in top
    ]


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
