"""Fills in the defaults that a JSON Schema promises, for tools that have no Python signature."""

from __future__ import annotations

import copy
from typing import Any


def with_defaults(value: Any, schema: Any, root: Any = None) -> Any:
    """A copy of `value` with its absent fields filled in, at any depth."""
    root = schema if root is None else root
    schema = _resolved(schema, root)
    if isinstance(value, list):
        return [with_defaults(item, schema.get("items"), root) for item in value]
    if not isinstance(value, dict):
        return value
    filled = dict(value)
    for name, field in schema.get("properties", {}).items():
        if name in value:
            filled[name] = with_defaults(value[name], field, root)
        elif isinstance(field, dict) and "default" in field:
            filled[name] = copy.deepcopy(field["default"])
    return filled


def _resolved(schema: Any, root: Any) -> dict[str, Any]:
    """Look through references and "this or null". A real choice of shapes is not guessed at."""
    for _ in range(32):  # References can form a ring.
        if not isinstance(schema, dict):
            break
        choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
        if len(choices) == 1:
            schema = choices[0]
        elif str(schema.get("$ref")).startswith("#"):
            steps, schema = schema["$ref"].split("/")[1:], root
            for step in steps:
                schema = schema.get(step) if isinstance(schema, dict) else None
        else:
            return schema
    return {}
