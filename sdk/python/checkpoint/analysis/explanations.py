"""Why a call got its verdict, rule by rule."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from checkpoint.analysis.patterns import compiled
from checkpoint.analysis.words import Words, actions
from checkpoint.conditions import Undecidable, nodes
from checkpoint.conditions.compiler import _Compiler
from checkpoint.conditions.nodes import Node
from checkpoint.conditions.parser import is_test
from checkpoint.limits import History, with_history
from checkpoint.policy import Decision, Policy
from checkpoint.rules import Rule
from checkpoint.wording import printable


@dataclass(frozen=True, slots=True)
class Step:
    """`why` quotes the payload's values, so it is for whoever supplied them, never for the log."""

    index: int
    rule: Rule
    matched: bool
    why: str


@dataclass(frozen=True, slots=True)
class Explanation:
    decision: Decision
    steps: list[Step]


def explain(
    policy: Policy,
    action: str,
    payload: dict[str, Any] | None,
    agent_id: str | None = None,
    history: History | None = None,
    on_behalf_of: str | None = None,
) -> Explanation:
    """The decision, and a step for each rule up to the one that made it."""
    decision = policy.evaluate(action, payload, agent_id, history, on_behalf_of)
    steps = []
    for index, rule in enumerate(policy.rules):
        if not compiled(rule.action).matches(action):
            why = f"It is for {actions(rule.action)}, not {printable(action, 80)}."
        elif rule.condition is None:
            why = "The action matches, and there is no condition."
        else:
            call = (payload or {}, agent_id, with_history(action, rule.limits, history))
            why = _Witness(rule.condition.source, call).why(rule.condition.tree, rule.verdict)
        if index == decision.index and rule.needs_requester and not on_behalf_of:
            why += " The rule needs a requester, and the call names none."
        steps.append(Step(index, rule, index == decision.index, why))
        if index == decision.index:
            break
    return Explanation(decision, steps)


class _Witness:
    """Runs parts of a condition on the real engine, so that the story cannot differ from it."""

    def __init__(self, source: str, call: tuple[Any, str | None, str]) -> None:
        self.source, self.call, self.words = source, call, Words(source)

    def run(self, node: Node, as_test: bool = True) -> Any:
        compiler = _Compiler(self.source)
        try:
            return (compiler.test if as_test else compiler.value)(node)(*self.call)
        except Exception:  # As in evaluation: nothing in a payload may raise.
            return Undecidable("the payload could not be read")

    def why(self, tree: Node, verdict: str) -> str:
        answer = self.run(tree)
        if isinstance(answer, Undecidable):
            outcome = "an allow rule is passed over" if verdict == "allow" else "it applies"
            return f"It could not be checked: {answer.why}. To be safe, {outcome}."
        facts = "; ".join(dict.fromkeys(self.facts(tree, answer)))
        return f"The condition is {'met' if answer else 'not met'}: {facts}."

    def facts(self, node: Node, truth: bool) -> Iterator[str]:
        """The tests that give `node` this truth value."""
        if isinstance(node, nodes.Not):
            yield from self.facts(node.operand, not truth)
        elif isinstance(node, nodes.Logic):
            for part in node.operands:
                if self.run(part) is truth:
                    yield from self.facts(part, truth)
        elif isinstance(node, nodes.Comparison):
            for i, symbol in enumerate(node.operators):
                link = nodes.Comparison(node.start, node.end, (symbol,), node.operands[i : i + 2])
                if self.run(link) is truth:
                    yield self.words.test(link, truth) + self.values(link.operands)
        elif isinstance(node, nodes.Call) and node.function != "has":
            yield self.words.test(node, truth) + self.values(node.arguments)
        else:
            yield self.words.test(node, truth)

    def values(self, operands: tuple[Node, ...]) -> str:
        found = [
            _shown(self.run(node, as_test=False))
            for node in operands
            if not (isinstance(node, (nodes.Literal, nodes.ListOf)) or is_test(node))
        ]
        return f" ({'it is' if len(found) == 1 else 'they are'} {' and '.join(found)})" * bool(
            found
        )


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return f'"{printable(value, 60)}"'
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, Fraction):
        value = Decimal(value.numerator) / value.denominator
    if isinstance(value, (int, float, Decimal)):
        return printable(f"{value:,}", 60)
    if isinstance(value, (list, tuple)):
        return f"a list of {len(value):,}"
    return "an object" if isinstance(value, dict) else "unknown"
