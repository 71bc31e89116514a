"""Builds larger evaluators from smaller ones. The three-valued logic lives here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from checkpoint.conditions.shortcuts import Evaluator
from checkpoint.conditions.values import LISTS, Undecidable

Relation = Callable[[Any, Any], Any]  # two evaluated operands -> True, False or Undecidable


def any_of(equalities: Sequence[Relation]) -> Relation:
    def relate(value: Any, items: Any) -> Any:
        if type(value) is Undecidable:
            return value
        result = False
        for equality, item in zip(equalities, items, strict=True):
            answer = equality(value, item)
            if answer is True:
                return True
            if result is False:
                result = answer
        return result

    return relate


def chain(reads: Sequence[Evaluator], relations: Sequence[Relation]) -> Evaluator:
    first, links = reads[0], list(zip(relations, reads[1:], strict=True))

    def test(payload: Any, agent: Any, action: Any) -> Any:
        result, left = True, first(payload, agent, action)
        for relate, read in links:
            right = read(payload, agent, action)
            answer = relate(left, right)
            if answer is False:
                return False
            if result is True:
                result = answer
            left = right
        return result

    return test


def logic(decisive: bool, tests: Sequence[Evaluator]) -> Evaluator:
    neutral = not decisive

    def test(payload: Any, agent: Any, action: Any) -> Any:
        result = neutral
        for operand in tests:
            answer = operand(payload, agent, action)
            if answer is decisive:
                return decisive
            if result is neutral:
                result = answer
        return result

    return test


def opposite(answer: Any) -> Any:
    return answer if type(answer) is Undecidable else not answer


def negated(test: Evaluator) -> Evaluator:
    return lambda payload, agent, action: opposite(test(payload, agent, action))


def applied(function: Callable[..., Any], reads: Sequence[Evaluator]) -> Evaluator:
    def call(payload: Any, agent: Any, action: Any) -> Any:
        arguments = []
        for read in reads:
            value = read(payload, agent, action)
            if type(value) is Undecidable:
                return value
            arguments.append(value)
        return function(*arguments)

    return call


def path(steps: Sequence[str | int], missing: Undecidable) -> Evaluator:
    def read(value: Any, agent: Any, action: Any) -> Any:
        for step in steps:
            if isinstance(step, str):
                if not isinstance(value, dict):
                    return missing
                value = value.get(step, missing)
            elif isinstance(value, LISTS) and -len(value) <= step < len(value):
                value = value[step]
            else:
                return missing
        return value

    return read
