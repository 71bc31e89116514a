"""Any mix of filters, in steps of bounded cost.

Every index slows every check, so most filters have none. A search walks one index and tests its
other filters on at most SCAN entries a step, then says where it stopped.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from checkpoint.entries import CHECK
from django.db.models import BooleanField, QuerySet
from django.db.models.expressions import RawSQL

from audit import selectors
from audit.records import Record
from ledger import clock
from ledger.models import Entry
from ledger.selectors import MAX_NUMBER, first_at, last_number

SCAN = 20_000
# Filters that have an index, the one likely to leave fewest entries first.
_INDEXED = ("escalation_id", "actor", "kind", "agent_id", "action", "verdict")
_COLUMNS = {"escalation_id": "subject", "agent_id": "agent"}


@dataclass(frozen=True)
class Step:
    records: list[Record]
    # The last entry that this step dealt with, or None if nothing lies beyond.
    resume: int | None
    # It stopped because it had looked at SCAN entries, and not because the page was full.
    cut_short: bool = False


@dataclass(frozen=True)
class Search:
    """The entries strictly between `after` and `before` that pass every test."""

    chain: str
    after: int
    before: int
    tests: list[tuple[str, str]]

    def within(self, after: int | None = None, before: int | None = None) -> "Search":
        high = self.before if before is None else min(self.before, before)
        return replace(self, after=max(self.after, after or 0), before=high)

    def step(
        self,
        limit: int,
        *,
        ascending: bool,
        read: Callable[..., selectors.Page] = selectors.full_page,
    ) -> Step:
        lead, rest = self._plan()
        found = selectors.matching(self.chain, after=self.after, before=self.before, **lead)
        edge = None
        if rest:
            numbers = found.order_by("number" if ascending else "-number").values_list("number")
            if len(beyond := list(numbers[SCAN - 1 : SCAN + 1])) == 2:
                edge = beyond[0][0]
                part = self.within(before=edge + 1) if ascending else self.within(after=edge - 1)
                found = selectors.matching(self.chain, after=part.after, before=part.before, **lead)
        for name, value in rest:
            found = _tested(found, name, value)
        page = read(found, limit, ascending=ascending)
        if page.more and page.records:
            return Step(page.records, page.records[-1].number)
        return Step(page.records, edge, cut_short=edge is not None)

    def batches(self, size: int = 500) -> Iterator[list[Record]]:
        """Every match, oldest first. No query stays open between batches, and some are empty."""
        rest = self
        while True:
            step = rest.step(size, ascending=True)
            yield step.records
            if step.resume is None:
                return
            rest = rest.within(after=step.resume)

    def _plan(self) -> tuple[dict[str, Any], list[tuple[str, str]]]:
        tests = [(name, value) for name, value in self.tests]
        if "verdict" in dict(tests):
            tests = [test for test in tests if test != ("kind", CHECK)]
        # The index on kinds gives checks in order only for one verdict.
        usable = [test for test in tests if test[0] in _INDEXED and test != ("kind", CHECK)]
        lead = sorted(usable, key=lambda test: _INDEXED.index(test[0]))[:1]
        return dict(lead), [test for test in tests if test not in lead]


def search_for(
    chain: str,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    after: int | None = None,
    before: int | None = None,
    person: str = "",
    **filters: str,
) -> Search:
    """`since` is inclusive. `until`, `after` and `before` are not. Later entries are left out."""
    tests = [(name, value) for name, value in filters.items() if value]
    if person:
        tests.append(("actor", f"user:{person.strip().lower()}"))
    whole = Search(chain, 0, min(last_number(chain) + 1, MAX_NUMBER), tests)
    return whole.within(after, before).within(
        first_at(chain, clock.to_us(since)) - 1 if since else None,
        first_at(chain, clock.to_us(until)) if until else None,
    )


def _tested(found: QuerySet[Entry], name: str, value: str) -> QuerySet[Entry]:
    if name == "q":
        return found.filter(content__icontains=json.dumps(value, ensure_ascii=False)[1:-1])
    if name not in (*_INDEXED, "rule"):
        raise ValueError(f"There is no filter named {name!r}.")
    # The concatenation hides the column's index, which would lead the database off the bounded one.
    test = f"\"{_COLUMNS.get(name, name)}\" || '' = %s"
    return found.filter(RawSQL(test, (value,), BooleanField()))
