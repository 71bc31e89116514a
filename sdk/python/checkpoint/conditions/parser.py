"""Reads tokens into a syntax tree, with Python's precedence."""

from __future__ import annotations

from collections.abc import Callable

from checkpoint.conditions import nodes
from checkpoint.conditions.functions import FUNCTIONS
from checkpoint.conditions.lexer import ConditionError, Token, tokenize
from checkpoint.conditions.nodes import Node
from checkpoint.durations import parse_duration
from checkpoint.wording import did_you_mean, printable

MAX_NESTING = 32
MAX_WINDOW_DAYS = 366

_CONSTANTS = {"true": True, "True": True, "false": False, "False": False}
_NULLS = ("null", "None")
_KEYWORDS = ("and", "or", "not", "in")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not")
_VARIABLES = ("$agent", "$action", "$payload")
_RUNNING = {
    "total": 'a value, a window and perhaps a group: total(amount, "24h", recipient)',
    "count": 'a window and perhaps a group: count("1h", $agent)',
}
_HINTS = {
    "is": ' Compare with "==" or "!=".',
    ",": " Numbers take no commas, and lists go in [brackets].",
    "(": " Call a function like lower(name).",
    **{word.upper(): f' Write "{word}" in lower case.' for word in _KEYWORDS},
    **{name: f" Write {name}(field, ...)." for name in ("like", "starts_with", "ends_with")},
}


def parse(source: str) -> Node:
    parser = _Parser(source)
    if parser.token.kind == "end":
        raise ConditionError("The condition is empty. Leave it out to match every call.", 0)
    tree = parser.either()
    if parser.token.kind != "end":
        raise parser.unexpected("an operator or the end of the condition")
    return _yes_or_no(tree)


def is_test(node: Node) -> bool:
    """Whether the node can only be true, false or undecidable."""
    if isinstance(node, nodes.Call):
        return node.function == "has" or FUNCTIONS[node.function].is_test
    if isinstance(node, nodes.Literal):
        return isinstance(node.value, bool)
    return isinstance(node, (nodes.Comparison, nodes.Logic, nodes.Not))


def _yes_or_no(node: Node) -> Node:
    if is_test(node) or (isinstance(node, nodes.Path) and node.steps):
        return node
    raise ConditionError("This is a value, not a test. Compare it with something.", node.start)


def _window(node: Node) -> tuple[str, int]:
    if not (isinstance(node, nodes.Literal) and isinstance(node.value, str)):
        raise ConditionError('Write the window in quotes, such as "24h".', node.start)
    try:
        seconds = parse_duration(node.value)
    except ValueError as error:
        raise ConditionError(str(error), node.start) from None
    if seconds > MAX_WINDOW_DAYS * 86400:
        raise ConditionError(f"A window is at most {MAX_WINDOW_DAYS} days long.", node.start)
    return node.value.strip(" ").lower(), seconds


class _Parser:
    def __init__(self, source: str) -> None:
        self.tokens = tokenize(source)
        self.token = next(self.tokens)
        self.end = 0
        self.depth = 0

    def take(self) -> Token:
        taken, self.token = self.token, next(self.tokens)
        self.end = taken.end
        return taken

    def expect(self, text: str) -> None:
        if self.token.text != text:
            raise self.unexpected(f'"{text}"')
        self.take()

    def unexpected(self, wanted: str) -> ConditionError:
        text = self.token.text
        found = f'found "{printable(text)}"' if text else "the condition ends"
        message = f"Expected {wanted}, but {found}.{_HINTS.get(text, '')}"
        return ConditionError(message, self.token.start)

    def descend(self) -> int:
        """Take a token that opens a level. Bounding levels bounds all later recursion too."""
        self.depth += 1
        if self.depth > MAX_NESTING:
            message = f"A condition nests at most {MAX_NESTING} levels deep."
            raise ConditionError(message, self.token.start)
        return self.take().start

    def either(self) -> Node:
        return self.logic("or", self.both)

    def both(self) -> Node:
        return self.logic("and", self.negation)

    def logic(self, operator: str, operand: Callable[[], Node]) -> Node:
        start, operands = self.token.start, [operand()]
        while self.token.text == operator:
            self.take()
            operands.append(operand())
        if len(operands) == 1:
            return operands[0]
        return nodes.Logic(start, self.end, operator, tuple(map(_yes_or_no, operands)))

    def negation(self) -> Node:
        if self.token.text != "not":
            return self.comparison()
        start = self.descend()
        operand = _yes_or_no(self.negation())
        self.depth -= 1
        return nodes.Not(start, self.end, operand)

    def comparison(self) -> Node:
        start, operators, operands = self.token.start, [], [self.sum()]
        while self.token.text in _COMPARISONS:
            operator = self.take().text
            if operator == "not":
                self.expect("in")
                operator = "not in"
            opening, right = self.token, self.sum()
            # Python would search inside the text, so that "ad" is in ("admin").
            if operator.endswith("in") and opening.text == "(" and isinstance(right, nodes.Literal):
                raise ConditionError("Write a list of one in [brackets].", opening.start)
            operators.append(operator)
            operands.append(right)
        if not operators:
            return operands[0]
        return nodes.Comparison(start, self.end, tuple(operators), tuple(operands))

    def sum(self) -> Node:
        return self.arithmetic(("+", "-"), self.product)

    def product(self) -> Node:
        return self.arithmetic(("*", "/"), self.signed)

    def arithmetic(self, symbols: tuple[str, str], operand: Callable[[], Node]) -> Node:
        start, operators, operands = self.token.start, [], [operand()]
        while self.token.text in symbols:
            operators.append(self.take().text)
            operands.append(operand())
        if not operators:
            return operands[0]
        return nodes.Arithmetic(start, self.end, tuple(operators), tuple(operands))

    def signed(self) -> Node:
        if self.token.text != "-":
            return self.atom()
        start = self.descend()
        node: Node
        if self.token.kind == "number":
            number = self.take()
            node = nodes.Literal(start, number.end, -number.value)
        else:
            operand = self.signed()
            node = nodes.Negate(start, self.end, operand)
        self.depth -= 1
        return node

    def atom(self) -> Node:
        token = self.token
        if token.kind in ("number", "string"):
            return nodes.Literal(token.start, token.end, self.take().value)
        if token.kind == "variable":
            return self.variable()
        if token.kind == "name" and token.text not in _KEYWORDS:
            return self.named()
        if token.text not in ("(", "["):
            raise self.unexpected("a value")
        items, has_comma = self.bracketed(")" if token.text == "(" else "]")
        if token.text == "(" and len(items) == 1 and not has_comma:
            return items[0]
        return nodes.ListOf(token.start, self.end, items)

    def bracketed(self, closing: str) -> tuple[tuple[Node, ...], bool]:
        self.descend()
        items, has_comma = [], False
        while self.token.text != closing:
            items.append(self.either())
            if self.token.text != ",":
                break
            self.take()
            has_comma = True
        self.expect(closing)
        self.depth -= 1
        return tuple(items), has_comma

    def variable(self) -> Node:
        name, start = self.token.text, self.token.start
        if name not in _VARIABLES:
            hint = did_you_mean(name, _VARIABLES) or f" There are {', '.join(_VARIABLES)}."
            raise ConditionError(f'Unknown variable "{printable(name)}".{hint}', start)
        self.take()
        if name == "$payload":
            return self.path(start, [])
        return nodes.Variable(start, self.end, name[1:])

    def named(self) -> Node:
        token = self.take()
        name = token.text
        if name in _CONSTANTS or name in _NULLS:
            return nodes.Literal(token.start, token.end, _CONSTANTS.get(name))
        if name.lower() in ("true", "false", "null", "none"):
            raise ConditionError("Write true, false or null.", token.start)
        if self.token.text == "(":
            return self.call(name, token.start)
        return self.path(token.start, [name])

    def call(self, name: str, start: int) -> Node:
        if name in _RUNNING:
            return self.running(name, start)
        if name != "has" and name not in FUNCTIONS:
            known = ["has", *FUNCTIONS, *_RUNNING]
            hint = did_you_mean(name, known) or f" There are {', '.join(known)}."
            raise ConditionError(f'Unknown function "{printable(name)}".{hint}', start)
        arguments, _ = self.bracketed(")")
        wanted = 1 if name == "has" else len(FUNCTIONS[name].parameters)
        if len(arguments) != wanted:
            count = "one argument" if wanted == 1 else f"{wanted} arguments"
            raise ConditionError(f"{name}() takes {count}.", start)
        if name == "has" and not isinstance(arguments[0], (nodes.Path, nodes.Variable)):
            raise ConditionError("has() takes a field, such as has(amount).", arguments[0].start)
        return nodes.Call(start, self.end, name, arguments)

    def running(self, name: str, start: int) -> Node:
        arguments, _ = self.bracketed(")")
        rest = arguments[1:] if name == "total" else arguments
        if len(rest) not in (1, 2):
            raise ConditionError(f"{name}() takes {_RUNNING[name]}.", start)
        for argument in arguments:
            for inner in nodes.walk(argument):
                if isinstance(inner, nodes.Running):
                    raise ConditionError("One running limit cannot hold another.", inner.start)
        value = arguments[0] if name == "total" else None
        group = rest[1] if len(rest) == 2 else None
        return nodes.Running(start, self.end, name, value, *_window(rest[0]), group)

    def path(self, start: int, steps: list[str | int]) -> Node:
        while self.token.text in (".", "["):
            if self.take().text == "[":
                steps.append(self.subscript())
                self.expect("]")
            elif self.token.kind == "name":
                steps.append(self.take().text)
            else:
                raise self.unexpected("a field name")
        return nodes.Path(start, self.end, tuple(steps))

    def subscript(self) -> str | int:
        if self.token.kind == "string":
            return str(self.take().value)
        sign = 1
        if self.token.text == "-":
            self.take()
            sign = -1
        if not self.token.text.isdigit():
            raise self.unexpected("a whole number or a quoted key")
        return sign * int(self.take().text)
