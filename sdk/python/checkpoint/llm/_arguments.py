"""A call's arguments, read strictly: what parsers could read in two ways is not read at all."""

from __future__ import annotations

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NoReturn

from .._payloads import Unsupported, _number, simplify
from ._shapes import is_list


class Malformed(Exception):
    """`code` is a key of `checkpoint.malformed.REASONS`."""

    def __init__(self, code: str) -> None:
        self.code = code


def parse(arguments: Any, encoded: bool) -> dict[str, Any]:
    """A private copy of the arguments. With `encoded`, text is JSON that is still to be read."""
    try:
        if encoded and isinstance(arguments, str):
            found = json.loads(
                arguments, parse_float=_number, parse_constant=_not_json, object_pairs_hook=_object
            )
        else:
            found = _copy(arguments)
    except json.JSONDecodeError:
        raise Malformed("invalid_json") from None
    except (ValueError, ArithmeticError, RecursionError, Unsupported):
        raise Malformed("unusable_arguments") from None
    if not isinstance(found, dict):
        raise Malformed("not_an_object")
    return found


def _not_json(constant: str) -> NoReturn:
    raise Malformed("invalid_json")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise Malformed("duplicate_keys")
    return found


def _copy(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) in (float, Decimal):
        # The providers' clients read NaN and Infinity, which JSON does not have.
        return value if Decimal(value).is_finite() else _not_json(str(value))
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise Malformed("unusable_arguments")
        return {key: _copy(part) for key, part in value.items()}
    if is_list(value):
        return [_copy(part) for part in value]
    return _copy(simplify(value))
