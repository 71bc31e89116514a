"""Moving arguments between a server, which keeps numbers exact, and a hand-off."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

Path = tuple[str | int, ...]

# A hand-off nests 64 levels at most, and an operation's arguments begin at the fifth.
_DEEPEST = 56


def read_fraction(text: str) -> float | Decimal:
    """A float wherever that loses nothing."""
    exact = Decimal(text)
    return float(text) if Decimal(repr(float(text))) == exact else exact


def encode(value: Any) -> str:
    """JSON, with a Decimal as the number that it is."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{json.dumps(str(k))}:{encode(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(encode, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def _fits(value: Any, depth: int) -> bool:
    if isinstance(value, list):
        return depth < _DEEPEST and all(_fits(item, depth + 1) for item in value)
    if isinstance(value, dict):
        return depth < _DEEPEST
    return not isinstance(value, Decimal) and (type(value) is not int or abs(value) <= 2**53)


def withhold(
    payload: Mapping[str, Any], masked: Iterable[Sequence[str | int]]
) -> tuple[dict[str, Any], list[Path]]:
    """The payload without what is masked or a hand-off cannot hold, and the paths left out."""
    hidden, gone = {tuple(path) for path in masked}, []

    def copy(value: Any, path: Path) -> Any:
        if isinstance(value, list):
            return [copy(item, (*path, n)) for n, item in enumerate(value)]
        if not isinstance(value, Mapping):
            return value
        kept = {}
        for name, item in value.items():
            if (*path, name) in hidden or not _fits(item, len(path)):
                gone.append((*path, name))
            else:
                kept[name] = copy(item, (*path, name))
        return kept

    return copy(payload, ()), gone


def masked_in(value: Any, path: Path = ()) -> Iterator[Path]:
    """Where an audit entry's payload shows a mask."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from masked_in(item, (*path, step))
    elif isinstance(value, str) and value.startswith("••••"):
        yield path


def fill(recorded: Any, supplied: Any) -> Any:
    """Add what is missing. What is recorded stays, so that all of it gets compared."""
    if isinstance(recorded, Mapping) and isinstance(supplied, Mapping):
        return dict(supplied) | {k: fill(v, supplied.get(k)) for k, v in recorded.items()}
    if isinstance(recorded, list) and isinstance(supplied, list):
        return [fill(v, supplied[n] if n < len(supplied) else None) for n, v in enumerate(recorded)]
    return recorded


def same(one: Any, other: Any) -> bool:
    """Equality as JSON, in which true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(v, other[k]) for k, v in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)
