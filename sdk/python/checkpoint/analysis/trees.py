"""Walking a condition's syntax tree."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from checkpoint.conditions import nodes
from checkpoint.conditions.nodes import Node, walk
from checkpoint.rules import Rule

FieldPath = tuple[str | int, ...]


def _parts(node: Node) -> list[Any]:
    return [getattr(node, each.name) for each in fields(node)[2:]]


def fields_of(rule: Rule) -> set[FieldPath]:
    """The payload paths that a rule reads. `()` is the whole payload."""
    if rule.condition is None:
        return set()
    return {node.steps for node in walk(rule.condition.tree) if isinstance(node, nodes.Path)}


def shape(part: Any, action: str) -> Any:
    """A key that is equal for two expressions only if they always have the same value."""
    if isinstance(part, tuple):
        return tuple(shape(item, action) for item in part)
    if not isinstance(part, Node):
        return part
    if isinstance(part, nodes.Path):
        return ("path", part.steps)
    if isinstance(part, nodes.Literal):
        return (type(part.value).__name__, part.value)  # Python has True == 1.
    if isinstance(part, nodes.Running):  # It counts its own rule's actions.
        inputs = (part.function, part.value, part.seconds, part.group)
        return ("limit", action, shape(inputs, action))
    return (type(part).__name__, *(shape(each, action) for each in _parts(part)))


def path_text(steps: Sequence[str | int]) -> str:
    """A path as a condition would spell it."""
    text = "".join(
        f".{step}"
        if isinstance(step, str) and step.isidentifier()
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in steps
    )
    return text[1:] if text.startswith(".") else "$payload" + text
