"""The syntax tree. Runs of one operator are flat, so only brackets make a tree deep."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from fractions import Fraction


@dataclass(frozen=True, slots=True)
class Node:
    """`source[start:end]` is the text that the node was read from."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Literal(Node):
    value: bool | int | Fraction | str | None


@dataclass(frozen=True, slots=True)
class Path(Node):
    """Keys and list positions that lead into the payload. No steps is the payload itself."""

    steps: tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Variable(Node):
    name: str


@dataclass(frozen=True, slots=True)
class ListOf(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Negate(Node):
    operand: Node


@dataclass(frozen=True, slots=True)
class Arithmetic(Node):
    """Operators of one precedence, applied from the left."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Comparison(Node):
    operators: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Not(Node):
    operand: Node


@dataclass(frozen=True, slots=True)
class Logic(Node):
    operator: str
    operands: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Running(Node):
    """`total(value, window, group)`, or `count(window, group)`, which has no value."""

    function: str
    value: Node | None
    window: str
    seconds: int
    group: Node | None


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, in the order written."""
    yield node
    for each in fields(node):
        value = getattr(node, each.name)
        for child in value if isinstance(value, tuple) else (value,):
            if isinstance(child, Node):
                yield from walk(child)


def shape(part: object) -> str:
    """Text that is the same for two expressions which differ only in spacing and quotes."""
    if isinstance(part, Node):
        inner = (getattr(part, each.name) for each in fields(part)[2:])
        return f"{type(part).__name__}({','.join(map(shape, inner))})"
    if isinstance(part, tuple):
        return f"[{','.join(map(shape, part))}]"
    return str(part) if isinstance(part, Fraction) else ascii(part)
