"""Reading and writing policy files, in JSON or YAML, as people really save them."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from checkpoint.errors import PolicyError
from checkpoint.policy import Policy

__all__ = ["dump_policy", "load_policy", "parse_document"]

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def load_policy(data: bytes) -> Policy:
    """Build the policy in a file, or raise PolicyError with everything that is wrong."""
    document = parse_document(data)
    if document is None:
        raise PolicyError('The file is empty. A policy needs "rules", even an empty list.')
    return Policy.from_dict(document)


def parse_document(data: bytes, *, typed: bool = False) -> Any:
    """The value in a file, or None for an empty one. The format is told from the bytes.

    A policy's YAML values are all text. `typed` reads numbers and booleans, as payloads need.
    """
    text = _decode(data)
    if not text.strip():
        return None
    try:
        return json.loads(text, object_pairs_hook=unique_keys, parse_int=_integer)
    except RecursionError:
        raise PolicyError("The file is nested too deeply.") from None
    except json.JSONDecodeError as error:
        if text.lstrip().startswith("```"):
            raise PolicyError("The file starts with a Markdown fence. Remove both ```.") from None
        # YAML would accept some broken JSON, and give it another meaning.
        if re.match(r'\s*(?:/[/*]|(?:\[\s*)?\{\s*(?:["“]|/[/*]))', text):
            raise PolicyError(
                f"The file is not valid JSON: {error.msg} "
                f"(line {error.lineno}, column {error.colno}).{_json_hint(text, error.pos)}"
            ) from None
    return _yaml().load(text, typed)


def dump_policy(policy: Policy | Mapping[str, Any], format: str = "yaml") -> str:
    """The text of a file that loads as this policy. A document need not be a valid policy."""
    document = policy.to_dict() if isinstance(policy, Policy) else dict(policy)
    if format == "json":
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    if format == "yaml":
        return str(_yaml().dump(document))
    raise ValueError(f'The format is "yaml" or "json", not {format!r}.')


def unique_keys(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Parsers let a repeated key win silently, which would drop a condition or a list of rules."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise PolicyError("Every key must be text.")
        if key in found:
            raise PolicyError(f"The key {json.dumps(key[:80])} appears twice in one object.")
        found[key] = value
    return found


def _json_hint(text: str, at: int) -> str:
    found = text[at : at + 1]
    if found in ("]", "}") and text[:at].rstrip().endswith(","):
        return " Remove the comma before it."
    hints = {
        "/": " JSON has no comments; YAML does.",
        "“": " Use straight quotes.",
        "\xa0": " That is a no-break space. Type a plain one.",
    }
    return hints.get(found, "")


def _integer(digits: str) -> int:
    if len(digits) > 1000:
        raise PolicyError("The file holds a number of over 1,000 digits.")
    return int(digits)


def _decode(data: bytes) -> str:
    # Windows PowerShell's `>` writes UTF-16. Without a mark, its zero bytes give it away.
    encoding = next((name for marks, name in _MARKS if data.startswith(marks)), "utf-8")
    if encoding == "utf-8" and data[:2].count(0) == 1:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        return data.decode(encoding).lstrip("\ufeff").rstrip("\x1a")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PolicyError(
            f"The file is not {encoding.upper()} text (line {line}, byte {error.start + 1}). "
            "Save it as UTF-8."
        ) from None


def _yaml() -> ModuleType:
    try:
        from checkpoint import _yaml_files
    except ModuleNotFoundError as error:
        if error.name != "yaml":
            raise
        raise PolicyError(
            'YAML needs the SDK\'s "yaml" extra: run `pip install pyyaml`, or use JSON.'
        ) from None
    return _yaml_files
