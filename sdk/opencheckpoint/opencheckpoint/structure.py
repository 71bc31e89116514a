"""JSON Schema validation, with findings that say how to mend each fault."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from opencheckpoint.findings import Finding, pointer, quoted

MOST_FINDINGS = 200
_KINDS = {"object": "an object", "array": "an array", "integer": "a whole number"}
# JSON Schema's patterns are JavaScript's, in which these, and a closing $, mean something else.
_IN_PYTHON = {
    r"\s": "[\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]",
    ".*": "[^\n\r\u2028\u2029]*",
}


def schema() -> dict[str, Any]:
    text = files(__package__).joinpath("schema.json").read_text(encoding="utf-8")
    return dict(json.loads(text))


def findings(data: Any) -> list[Finding]:
    errors = islice(_validator().iter_errors(data), MOST_FINDINGS)
    found = (Finding(None, pointer(error.absolute_path), _advice(error)) for error in errors)
    return list(dict.fromkeys(found))


@cache
def _validator() -> Any:
    whole = schema()
    keywords = {"pattern": _pattern, "uniqueItems": _unique, "additionalProperties": _closed}
    return validators.extend(Draft202012Validator, keywords)(_prepared(whole, whole.pop("$defs")))


def _prepared(part: Any, definitions: dict[str, Any], advice: str | None = None) -> Any:
    """References written out, which is much quicker, and each rule's advice passed down."""
    if isinstance(part, list):
        return [_prepared(item, definitions, advice) for item in part]
    if not isinstance(part, dict):
        return part
    part = dict(part)
    if reference := part.pop("$ref", None):
        part = definitions[reference.rpartition("/")[2]] | part
    made: dict[str, Any] = {"advice": advice} if advice else {}
    for keyword, value in part.items():
        if keyword == "properties":
            made[keyword] = {
                name: _prepared(each, definitions, advice) for name, each in value.items()
            }
        else:
            own = value["description"] if keyword in ("then", "else") else advice
            made[keyword] = _prepared(value, definitions, own)
    return made


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    for theirs, ours in _IN_PYTHON.items():
        pattern = pattern.replace(theirs, ours)
    return re.compile(pattern.removesuffix("$") + r"\Z")


def _pattern(validator: Any, pattern: str, value: Any, part: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _compiled(pattern).match(value):
        yield ValidationError(f"{quoted(value)} will not do. {part['description']}")


def _unique(validator: Any, wanted: bool, value: Any, part: Any) -> Iterator[ValidationError]:
    """Only ids need be unique. The library would compare every pair of a mixed list."""
    seen = set()
    for item in value if isinstance(value, list) else ():
        if isinstance(item, str):
            if item in seen:
                yield ValidationError(f"{quoted(item)} is listed twice. Keep one.")
                return
            seen.add(item)


def _closed(validator: Any, allowed: bool, value: Any, part: Any) -> Iterator[ValidationError]:
    known = part["properties"]
    for name in value if isinstance(value, dict) else ():
        if name not in known:
            near = get_close_matches(name[:40].lower(), known, 1)
            remedy = 'Move it under "extensions"' if "extensions" in known else "Remove it"
            remedy = f'Did you mean "{near[0]}"?' if near else f"{remedy}."
            yield ValidationError(f"{quoted(name)} is not a member of this object. {remedy}")


def _advice(error: Any) -> str:
    if advice := error.schema.get("advice"):
        return str(advice)
    wanted = error.validator_value
    match error.validator:
        case "required":
            missing = [name for name in wanted if name not in error.instance]
            return f"Add {' and '.join(map(quoted, missing))}."
        case "type":
            otherwise = ", or leave the member out" if error.instance is None else ""
            return f"Make this {_KINDS.get(wanted, 'a string')}{otherwise}."
        case "enum":
            return f"Use one of: {', '.join(wanted)}."
        case "const":
            return f"Only version {wanted} is supported. Write the string {quoted(wanted)}."
        case "minLength":
            return "This cannot be empty. Write something."
        case "maxLength":
            return f"Shorten this to {wanted:,} characters; it has {len(error.instance):,}."
        case "minItems":
            return "This cannot be empty. List at least one."
        case "minimum":
            return f"Make this {wanted} or more."
        case "anyOf" | "minProperties" | "maxProperties":
            return str(error.schema["description"])
    return str(error.message)
