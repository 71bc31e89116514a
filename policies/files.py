"""Reading a policy file, in JSON or YAML, as people really save it."""

import codecs
import json
import re
from collections.abc import Iterable
from typing import Any

import yaml
from checkpoint import Policy, PolicyError

_MAX_DEPTH = 32
_NULL = "tag:yaml.org,2002:null"


def load_policy(data: bytes) -> Policy:
    """Build the policy in a file, or raise PolicyError with everything that is wrong."""
    text = _decode(data)
    if not text.strip():
        raise PolicyError('The file is empty. A policy needs "rules", even an empty list.')
    return Policy.from_dict(_parse(text))


def _decode(data: bytes) -> str:
    # Windows PowerShell's `>` writes UTF-16.
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise PolicyError(f"The file is not UTF-8 text (byte {error.start + 1}).") from None


def _parse(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_mapping, parse_int=float)
    except RecursionError:
        raise PolicyError("The file is nested too deeply.") from None
    except json.JSONDecodeError as error:
        # YAML would accept some broken JSON, and give it another meaning.
        if re.match(r'\s*\{\s*"', text):
            raise PolicyError(
                f"The file is not valid JSON: {error.msg} "
                f"(line {error.lineno}, column {error.colno})."
            ) from None
    try:
        _refuse_depth(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" (line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        raise PolicyError(f"The file is not valid YAML: {error.problem}{place}.") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise PolicyError(f"The file is not valid YAML: {str(error).splitlines()[0]}.") from None


def _mapping(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Parsers let a repeated key win silently, which would drop a condition or a list of rules."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise PolicyError("Every key must be text.")
        if key in found:
            raise PolicyError(f"The key {json.dumps(key[:80])} appears twice in one object.")
        found[key] = value
    return found


def _refuse_depth(text: str) -> None:
    """libyaml builds documents recursively, and deep nesting would end the process."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise PolicyError("The file is nested too deeply.")


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """Every value in a policy is text, so `to: no` and `name: 2024` stay as they were written."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        own = _mapping(self.construct_pairs(node, deep))
        return own.pop("<<") | own if isinstance(own.get("<<"), dict) else own


_Loader.add_implicit_resolver(_NULL, re.compile("^(?:~|null|Null|NULL|)$"), ["~", "n", "N", ""])
_Loader.add_constructor(_NULL, lambda loader, node: None)
