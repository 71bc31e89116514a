"""Lengths of time as policies write them: "45s", "30m", "24h", "7d"."""

from __future__ import annotations

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_MAX_DIGITS = 12


def parse_duration(text: str) -> int:
    """Return the seconds in `text`, or raise ValueError with a sentence for its author."""
    text = text.strip(" ")
    count, unit = text[:-1], text[-1:].lower()
    if not (text.isascii() and count.isdigit() and unit in _SECONDS_IN):
        raise ValueError('Write a whole number and a unit (s, m, h or d), such as "30m" or "7d".')
    if len(count) > _MAX_DIGITS:
        raise ValueError("This length of time is too long.")
    if int(count) == 0:
        raise ValueError("A length of time must be more than zero.")
    return int(count) * _SECONDS_IN[unit]
