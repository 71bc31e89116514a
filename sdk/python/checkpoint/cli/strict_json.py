"""JSON that every parser reads the same way: no repeated keys, and numbers kept as written."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Any

# Deeper than any payload may be, and shallow enough for `dumps` to recurse.
MAX_DEPTH = 200


class Number(Decimal):
    """A number that remembers its spelling, since `1.0` and `1` differ to some servers."""

    text: str


def loads(data: bytes | str) -> Any:
    """The value, or a ValueError that names the fault."""
    try:
        value = json.loads(
            data.decode("utf-8-sig") if isinstance(data, bytes) else data,
            object_pairs_hook=_object,
            parse_float=_number,
            parse_constant=_constant,
        )
        _check_depth(value, 0)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ArithmeticError:
        raise ValueError("a number is out of range") from None
    return value


def dumps(value: Any) -> str:
    """One line of ASCII, which no reader can split or decode in another way."""
    if isinstance(value, dict):
        pairs = [f"{json.dumps(key)}:{dumps(item)}" for key, item in value.items()]
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{','.join([dumps(item) for item in value])}]"
    return value.text if isinstance(value, Number) else json.dumps(value, allow_nan=False)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {json.dumps(key[:80])} appears twice in one object")
        found[key] = value
    return found


def _number(text: str) -> Number:
    number = Number(text)
    number.text = text
    return number


def _constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


def _check_depth(value: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, depth + 1)
