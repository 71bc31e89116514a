"""Narrows 10,000 rules to the few worth comparing with one. Sets of rules are bits of an int."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from checkpoint.analysis.patterns import compiled
from checkpoint.analysis.regions import Bound, Box, Range, at
from checkpoint.globs import is_glob

_STEPS = 1024


def bits(positions: Iterable[int]) -> int:
    found = 0
    for position in positions:
        found |= 1 << position
    return found


def members(rules: int) -> Iterator[int]:
    while rules:
        lowest = rules & -rules
        yield lowest.bit_length() - 1
        rules ^= lowest


def action_box(pattern: str) -> Box:
    """A pattern's fixed ends, as ranges of text."""
    glob, rest = compiled(pattern), "\U0010ffff" if is_glob(pattern) else ""
    ends = {"prefix": glob.prefix, "suffix": glob.suffix[::-1]}
    return {term: Range(at(end), at(end + rest)) for term, end in ends.items()}


class _Ladder:
    """Rules in order of a bound. To save memory only some prefixes are kept, and others rounded."""

    def __init__(self, bounds: list[tuple[Bound, int]]) -> None:
        bounds.sort()
        self.bounds = [bound for bound, _ in bounds]
        self.step = len(bounds) // _STEPS + 1
        self.first = [0]
        for start in range(0, len(bounds), self.step):
            rules = bits(rule for _, rule in bounds[start : start + self.step])
            self.first.append(self.first[-1] | rules)

    def up_to(self, bound: Bound) -> int:
        return self.first[-(-bisect_right(self.bounds, bound) // self.step)]

    def from_(self, bound: Bound) -> int:
        return ~self.first[bisect_left(self.bounds, bound) // self.step]


class _Term:
    def __init__(self, ranges: dict[int, Range]) -> None:
        self.silent = ~bits(ranges)
        self.lows = _Ladder([(each.low, rule) for rule, each in ranges.items()])
        self.highs = _Ladder([(each.high, rule) for rule, each in ranges.items()])
        self.unlisted = bits(rule for rule, each in ranges.items() if each.only is None)
        self.listing: dict[Any, list[int]] = defaultdict(list)
        for rule, each in ranges.items():
            for value in each.only or ():
                self.listing[value].append(rule)
        self.common = {value: bits(some) for value, some in self.listing.items() if len(some) > 16}

    def passing(self, low: Bound, high: Bound, values: Iterable[Any] | None) -> int:
        rules = self.lows.up_to(low) & self.highs.from_(high)
        if values is not None:
            listed = self.unlisted
            for value in values:
                listed |= self.common.get(value) or bits(self.listing.get(value, ()))
            rules &= listed
        return rules | self.silent


class Sieve:
    """Each answer includes every rule that qualifies, and may include others."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        uses = Counter(term for box in boxes for term in box)
        ranges: dict[Any, dict[int, Range]] = defaultdict(dict)
        self._by_rarest: dict[Any, int] = defaultdict(int)
        for rule, box in enumerate(boxes):
            self._by_rarest[min(box, key=uses.__getitem__, default=None)] |= 1 << rule
            for term, each in box.items():
                ranges[term][rule] = each
        self._terms = {term: _Term(each) for term, each in ranges.items() if len(each) > 8}

    def containing(self, box: Box) -> int:
        rules = self._by_rarest.get(None, 0)
        for term in box:
            rules |= self._by_rarest.get(term, 0)
        for term, each in box.items():
            if index := self._terms.get(term):
                rules &= index.passing(each.low, each.high, each.only)
        return rules

    def meeting(self, box: Box) -> int:
        rules = -1
        for term, each in box.items():
            if index := self._terms.get(term):
                rules &= index.passing(each.high, each.low, each.only)
        return rules
