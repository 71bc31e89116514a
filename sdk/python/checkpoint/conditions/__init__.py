"""The language of a rule's `when`. It looks like Python and is never run as Python."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache

from checkpoint.conditions.compiler import Evaluator, compile_test
from checkpoint.conditions.lexer import MAX_LENGTH, ConditionError
from checkpoint.conditions.nodes import Node, Running, walk
from checkpoint.conditions.parser import parse
from checkpoint.conditions.values import Undecidable

__all__ = ["MAX_LENGTH", "Condition", "ConditionError", "Undecidable", "compile_condition"]


@dataclass(frozen=True, slots=True)
class Condition:
    """`test(payload, agent_id, action)` gives True, False or an Undecidable."""

    source: str
    tree: Node = field(repr=False, compare=False)
    test: Evaluator = field(repr=False, compare=False)
    running: tuple[Running, ...] = field(default=(), repr=False, compare=False)


@lru_cache(maxsize=256)
def compile_condition(source: str) -> Condition:
    """Raise ConditionError, with a column, unless `source` is a well-formed condition."""
    tree = parse(source)
    # Walking every tree would slow the loading of large policies, which seldom have limits.
    parts = walk(tree) if "total" in source or "count" in source else ()
    running = tuple(part for part in parts if isinstance(part, Running))
    return Condition(source, tree, compile_test(tree, source), running)
