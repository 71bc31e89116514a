"""From bytes to JSON values, strictly: the format is I-JSON, and Python's reader is lenient."""

import codecs
import json
import math
import re
from collections.abc import Mapping
from typing import Any

from opencheckpoint.errors import InvalidDocument
from opencheckpoint.findings import Finding, Report, pointer, quoted

MAX_BYTES = 10_000_000
MAX_DEPTH = 64

_FENCE = re.compile(r"[ \t\r\n]*(`{3,}+|~{3,}+)[^\r\n`]*+(?=[\r\n])")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = " \t\r\n"
_TOO_LARGE = 'It is over the limit of 10 MB. Refer to bulky content from "resources" instead.'
_TOO_DEEP = f"It is nested more than {MAX_DEPTH} levels deep. Flatten it."


class _Fault:
    """Stands in for a value until the walk can say where it is."""

    def __init__(self, message: str) -> None:
        self.message = message


def refusal(message: str, path: str = "") -> InvalidDocument:
    return InvalidDocument(Report((Finding(None, path, message),)))


def to_bytes(source: bytes | str | Mapping[str, Any]) -> bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, str):
        return source.encode(errors="surrogatepass")
    try:
        data = dict(source)
        compact = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        # Indenting can multiply the size, and must not take a hand-off over the limit.
        roomy = len(compact) < MAX_BYTES // 100
        text = json.dumps(data, ensure_ascii=False, indent=2) if roomy else compact
    except RecursionError:
        raise refusal(_TOO_DEEP) from None
    except (TypeError, ValueError) as error:
        raise refusal(f"It is not made of JSON values: {error}.") from None
    return (text + "\n").encode(errors="backslashreplace")


def read(raw: bytes) -> Any:
    if len(raw) > MAX_BYTES:
        raise refusal(_TOO_LARGE)
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise refusal("It is saved as UTF-16. Save it as UTF-8.")
    try:
        value = json.loads(
            _unfenced(raw.decode("utf-8-sig")),
            object_pairs_hook=_object,
            parse_int=_integer,
            parse_float=_fraction,
            parse_constant=lambda word: _Fault(f"{word} is not JSON. Write it as a string."),
        )
    except UnicodeDecodeError as error:
        raise refusal(f"Byte {error.start:,} is not UTF-8. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise refusal(f"It is not JSON. Mend {place}: {error.msg.removesuffix(' at')}.") from None
    except RecursionError:
        raise refusal(_TOO_DEEP) from None
    _walk(value, [])
    return value


def _unfenced(text: str) -> str:
    """Without a Markdown code fence. Line numbers stay as they were."""
    opening = _FENCE.match(text)
    if opening is None:
        return text
    body = text[opening.end() :].rstrip(_SPACE)
    if not body.endswith(opening[1]):
        raise refusal("Its code fence is not closed at the end. Keep only the JSON and its fence.")
    return "\n" * opening[0].count("\n") + body.rstrip(opening[1][0])


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | _Fault:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen = set()
        for name, _ in pairs:
            if name in seen:
                return _Fault(f"The member {quoted(name)} is there twice. Keep one.")
            seen.add(name)
    return members


def _integer(text: str) -> int | _Fault:
    # Only a finite value is short enough to convert quickly.
    if math.isfinite(double := float(text)) and int(double) == int(text):
        return int(double)
    return _beyond_double()


def _fraction(text: str) -> float | _Fault:
    return double if math.isfinite(double := float(text)) else _beyond_double()


def _beyond_double() -> _Fault:
    return _Fault("This number is beyond double precision. Write it as a string.")


def _walk(value: Any, steps: list[str | int]) -> None:
    kind = type(value)
    if kind is _Fault:
        raise refusal(value.message, pointer(steps))
    if kind is str and _SURROGATE.search(value):
        raise refusal("It holds half of a surrogate pair. Remove that escape.", pointer(steps))
    if kind is dict or kind is list:
        if len(steps) >= MAX_DEPTH:
            raise refusal(_TOO_DEEP)
        for step, item in value.items() if kind is dict else enumerate(value):
            if kind is dict:
                _walk(step, steps)
            steps.append(step)
            _walk(item, steps)
            steps.pop()
