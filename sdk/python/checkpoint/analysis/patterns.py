"""How two action patterns relate."""

from __future__ import annotations

from functools import lru_cache

from checkpoint.globs import Glob, is_glob

compiled = lru_cache(maxsize=16_384)(Glob)


def covers(wide: str, narrow: str) -> bool:
    """True only if every action that `narrow` matches is matched by `wide`."""
    if wide == narrow:
        return True
    if not compiled(wide).matches(narrow):
        return False
    # Read as text, a star of `narrow` could have been taken for one character.
    return "?" not in wide or "*" not in narrow or _aligns(wide, narrow, either=False)


def intersect(one: str, other: str) -> bool:
    """Whether some action matches both."""
    if not is_glob(other):
        return compiled(one).matches(other)
    if not is_glob(one):
        return compiled(other).matches(one)
    if "*" in one and "*" in other:
        # Each star can take all of the other's middle, so only the ends can disagree.
        return _starts_agree(one, other) and _starts_agree(one[::-1], other[::-1])
    return _aligns(other, one, either=True) if "*" in other else _aligns(one, other, either=True)


def _starts_agree(one: str, other: str) -> bool:
    pairs = zip(one.partition("*")[0], other.partition("*")[0], strict=False)
    return all(a == b or "?" in (a, b) for a, b in pairs)


def _aligns(pattern: str, text: str, either: bool) -> bool:
    """Bit i of `reached` says that the pattern so far can take text[:i]."""
    places: dict[str, int] = {}
    for index, char in enumerate(text):
        places[char] = places.get(char, 0) | 1 << index
    every = (1 << len(text)) - 1
    wild = places.get("?", 0) if either else 0
    reached = 1
    for char in pattern:
        if char == "*":
            reached = -(reached & -reached)
        elif char == "?":
            reached = (reached & every & ~places.get("*", 0)) << 1
        else:
            reached = (reached & (places.get(char, 0) | wild)) << 1
    return bool(reached >> len(text) & 1)
