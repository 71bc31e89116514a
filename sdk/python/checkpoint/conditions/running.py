"""How `total` and `count` measure one call, and how they reach the calls before it."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from math import ceil
from typing import Any, NamedTuple

from checkpoint.conditions import nodes
from checkpoint.conditions.numbers import LIMIT, Fault, Number, to_number
from checkpoint.conditions.shortcuts import Evaluator
from checkpoint.conditions.values import Undecidable

# Sums of thirds, sevenths and so on would need ever longer denominators.
_GRAIN = 10**30


class Share(NamedTuple):
    """What one call adds, and to which group. Without grouping, the group is ""."""

    group: str
    amount: Number


class ActionWithPast(str):
    """An action's name that also carries history, so other evaluators pay nothing for it."""

    past: Callable[[nodes.Running, str], Number | Undecidable]


def measure(amount: Evaluator | None, group: Evaluator | None, refused: Undecidable) -> Evaluator:
    """Gives a Share. `refused` is the answer for a group that is neither text nor a number."""

    def share(payload: Any, agent: Any, action: Any) -> Share | Undecidable:
        added = amount(payload, agent, action) if amount else 1
        if type(added) is Undecidable:
            return added
        if added < 0:
            added = 0
        elif type(added) is Fraction and LIMIT % added.denominator:
            added = Fraction(ceil(added * _GRAIN), _GRAIN)
        if group is None:
            return Share("", added)
        value = group(payload, agent, action)
        if type(value) is Undecidable:
            return value
        # 1, 1.0 and "1" are one group, or a caller could start afresh by respelling.
        number = to_number(value)
        if type(number) is not Fault:
            return Share(f"#{number}", added)
        return Share(f"'{value}", added) if isinstance(value, str) else refused

    return share


def running(node: nodes.Running, share: Evaluator) -> Evaluator:
    def read(payload: Any, agent: Any, action: Any) -> Any:
        own = share(payload, agent, action)
        if type(own) is Undecidable:
            return own
        before = action.past(node, own.group) if type(action) is ActionWithPast else 0
        return before if type(before) is Undecidable else before + own.amount

    return read
