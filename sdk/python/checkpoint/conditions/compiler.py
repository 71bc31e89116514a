"""Turns a syntax tree into closures. An Undecidable travels through them as a value."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from checkpoint.conditions import nodes, values
from checkpoint.conditions.functions import FUNCTIONS, Parameter
from checkpoint.conditions.nodes import Node
from checkpoint.conditions.numbers import Fault, bounded, to_number
from checkpoint.conditions.parser import is_test
from checkpoint.conditions.shortcuts import RELATIONS, Evaluator, shortcut
from checkpoint.conditions.values import LISTS, Undecidable
from checkpoint.wording import one_line

__all__ = ["Evaluator", "compile_test"]

Relation = Callable[[Any, Any], Any]  # two evaluated operands -> True, False or Undecidable

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
}


def compile_test(tree: Node, source: str) -> Evaluator:
    return _Compiler(source).test(tree)


class _Compiler:
    def __init__(self, source: str) -> None:
        self.source = source

    def quote(self, node: Node) -> str:
        return one_line(self.source[node.start : node.end], 120)

    def value(self, node: Node) -> Evaluator:
        match node:
            case nodes.Literal(value=constant):
                return lambda payload, agent, action: constant
            case nodes.Path():
                return _path(node.steps, Undecidable(f"{self.quote(node)} is missing"))
            case nodes.Variable(name="agent"):
                return lambda payload, agent, action: agent
            case nodes.Variable():
                return lambda payload, agent, action: action
            case nodes.ListOf():
                return _applied(lambda *items: items, [self.value(item) for item in node.items])
            case nodes.Call(function="has"):
                return self.has(node.arguments[0])
            case nodes.Call():
                function = FUNCTIONS[node.function]
                arguments = map(self.argument, node.arguments, function.parameters)
                return _applied(function.apply, list(arguments))
            case nodes.Negate():
                return _applied(operator.neg, [self.number(node.operand)])
            case nodes.Arithmetic():
                return self.arithmetic(node)
            case nodes.Comparison():
                return self.comparison(node)
            case nodes.Not():
                return _negated(self.test(node.operand))
            case nodes.Logic():
                return _logic(node.operator == "or", [self.test(part) for part in node.operands])
        raise TypeError(f"Unknown node {type(node).__name__}")

    def test(self, node: Node) -> Evaluator:
        if is_test(node):
            return self.value(node)
        return self.argument(node, Parameter("true or false", lambda v: isinstance(v, bool)))

    def has(self, node: Node) -> Evaluator:
        read = self.value(node)
        if isinstance(node, nodes.Variable):
            return lambda payload, agent, action: read(payload, agent, action) is not None
        return lambda payload, agent, action: type(read(payload, agent, action)) is not Undecidable

    def argument(self, node: Node, parameter: Parameter) -> Evaluator:
        accepts = parameter.accepts
        if accepts is None:
            return self.number(node)
        read = self.value(node)
        refused = Undecidable(f"{self.quote(node)} is not {parameter.description}")

        def checked(payload: Any, agent: Any, action: Any) -> Any:
            value = read(payload, agent, action)
            return value if accepts(value) or type(value) is Undecidable else refused

        return checked

    def number(self, node: Node) -> Evaluator:
        read, name = self.value(node), self.quote(node)

        def converted(payload: Any, agent: Any, action: Any) -> Any:
            value = read(payload, agent, action)
            if type(value) is Undecidable:
                return value
            number = to_number(value)
            return Undecidable(f"{name} {number.value}") if type(number) is Fault else number

        return converted

    def arithmetic(self, node: nodes.Arithmetic) -> Evaluator:
        name = self.quote(node)
        steps = [_ARITHMETIC[symbol] for symbol in node.operators]

        def calculate(result: Any, *operands: Any) -> Any:
            for step, operand in zip(steps, operands, strict=True):
                if step is Fraction and not operand:
                    return Undecidable(f"{name} divides by zero")
                result = bounded(step(result, operand))
                if type(result) is Fault:
                    return Undecidable(f"{name} {result.value}")
            return result

        return _applied(calculate, [self.number(operand) for operand in node.operands])

    def comparison(self, node: nodes.Comparison) -> Evaluator:
        # Each operand is compiled and evaluated once. Doing a chain's middle operand twice
        # would double the work at every level of nesting.
        symbols, operands = node.operators, node.operands
        reads = [self.operand(operand) for operand in operands]
        relations = list(map(self.relation, symbols, operands, operands[1:]))
        if len(relations) > 1:
            return _chain(reads, relations)
        (left, right), relate = reads, relations[0]

        def general(payload: Any, agent: Any, action: Any) -> Any:
            return relate(left(payload, agent, action), right(payload, agent, action))

        return shortcut(symbols[0], operands[0], operands[1], left, general)

    def operand(self, node: Node) -> Evaluator:
        """As `value`, but a written list keeps its undecidable items for `in` to weigh."""
        if not isinstance(node, nodes.ListOf):
            return self.value(node)
        items = [self.value(item) for item in node.items]
        return lambda payload, agent, action: [item(payload, agent, action) for item in items]

    def relation(self, symbol: str, left: Node, right: Node) -> Relation:
        if symbol in ("!=", "not in"):
            positive = self.relation("==" if symbol == "!=" else "in", left, right)
            return lambda a, b: _opposite(positive(a, b))
        if symbol == "in" and isinstance(right, nodes.ListOf):
            relate = _any_of([self.relation("==", left, item) for item in right.items])
            whole_right = False
        else:
            relate = _explained(_comparer(symbol, left, right), self.quote(left), self.quote(right))
            whole_right = isinstance(right, nodes.ListOf)
        whole_left = isinstance(left, nodes.ListOf)
        if not (whole_left or whole_right):
            return relate
        return lambda a, b: relate(_whole(a) if whole_left else a, _whole(b) if whole_right else b)


def _comparer(symbol: str, left: Node, right: Node) -> Callable[[Any, Any], values.Answer]:
    if symbol == "in":
        return values.null_in if _is_null(left) else values.contains
    if symbol == "==":
        return operator.is_ if _is_null(left) or _is_null(right) else values.equal
    return partial(values.order, RELATIONS[symbol])


def _is_null(node: Node) -> bool:
    return isinstance(node, nodes.Literal) and node.value is None


def _whole(items: Any) -> Any:
    if type(items) is Undecidable:
        return items
    return next((item for item in items if type(item) is Undecidable), items)


def _explained(compare: Callable[[Any, Any], values.Answer], left: str, right: str) -> Relation:
    def relate(a: Any, b: Any) -> Any:
        if type(a) is Undecidable:
            return a
        if type(b) is Undecidable:
            return b
        answer = compare(a, b)
        if isinstance(answer, bool):
            return answer
        return Undecidable(answer.template.format(left=left, right=right))

    return relate


def _any_of(equalities: Sequence[Relation]) -> Relation:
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


def _chain(reads: Sequence[Evaluator], relations: Sequence[Relation]) -> Evaluator:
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


def _logic(decisive: bool, tests: Sequence[Evaluator]) -> Evaluator:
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


def _opposite(answer: Any) -> Any:
    return answer if type(answer) is Undecidable else not answer


def _negated(test: Evaluator) -> Evaluator:
    return lambda payload, agent, action: _opposite(test(payload, agent, action))


def _applied(function: Callable[..., Any], reads: Sequence[Evaluator]) -> Evaluator:
    def call(payload: Any, agent: Any, action: Any) -> Any:
        arguments = []
        for read in reads:
            value = read(payload, agent, action)
            if type(value) is Undecidable:
                return value
            arguments.append(value)
        return function(*arguments)

    return call


def _path(steps: Sequence[str | int], missing: Undecidable) -> Evaluator:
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
