"""Taking listed values out of a payload before it is stored. The payload itself is not changed."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from projects.errors import Invalid

HIDDEN = "••••"
KEPT = 4
# The list of masked places is stored, and one long parent key repeats in each of them.
MAX_PLACES_SIZE = 256 * 1024
_MAX_SCRUBBED = 100
_MAX_REMEMBERED = 10_000
_CONTAINERS = frozenset((dict, list))
_STEP = re.compile(
    r"""\.?(?P<name>[^.\[\]"']+)|\[(?:"(?P<double>[^"]+)"|'(?P<single>[^']+)'|\*|-?\d*)\]"""
)

Place = tuple[str | int, ...]


def _plain(key: str) -> str:
    """`API-Key`, `api_key` and `apiKey` are one name."""
    return key.casefold().replace("_", "").replace("-", "").replace(" ", "")


def names_in(path: str) -> tuple[str, ...]:
    """A path's field names. Positions in lists are dropped: a mask covers every item."""
    names, at = [], 0
    while step := _STEP.match(path, at):
        if name := step["name"] or step["double"] or step["single"]:
            names.append(_plain(name))
        at = step.end()
    while names and names[-1] == "*":
        names.pop()
    if at < len(path) or not names or not all(names):
        raise Invalid(
            f"{path!r} is not a field's path. Write it like password, card.number or "
            'headers["x-api-key"].',
            field="path",
        )
    return tuple(names)


class Masks:
    """A path matches wherever it ends a field's own path, so `token` is masked at any depth."""

    def __init__(self, masks: Iterable[Mapping[str, Any]]) -> None:
        self._by_last_name: dict[str, list[tuple[list[str], bool]]] = {}
        for mask in masks:
            *parents, last = names_in(mask["path"])
            self._by_last_name.setdefault(last, []).append((parents[::-1], mask["keep_last"]))
        self._harmless: set[str] = set()

    def apply(self, payload: dict[str, Any], context: str | None) -> dict[str, Any]:
        """The content to store: the payload, the context and, if any, the places masked."""
        content: dict[str, Any] = {"payload": payload}
        if self._suspect(payload):
            found = _Found()
            content["payload"] = self._copy(payload, (), found)
            if found.places:
                content["masked"] = found.places
                context = context and found.scrub(context)
        if context:
            content["context"] = context
        return content

    def _suspect(self, payload: dict[str, Any]) -> bool:
        """Most payloads hold no listed name, and this finds that out without copying them."""
        harmless = self._harmless
        containers: list[Any] = [payload]
        for value in containers:
            if type(value) is dict:
                if not harmless.issuperset(value):
                    for key in value:
                        if _plain(key) in self._by_last_name:
                            return True
                        if len(harmless) < _MAX_REMEMBERED and len(key) <= 64:
                            harmless.add(key)
                value = value.values()
            for item in value:
                if type(item) in _CONTAINERS:
                    containers.append(item)
        return False

    def _copy(self, value: Any, place: Place, found: "_Found") -> Any:
        if type(value) is list:
            return [self._copy(item, (*place, n), found) for n, item in enumerate(value)]
        if type(value) is not dict:
            return value
        copy = {}
        for key, item in value.items():
            keeps = [
                keep
                for parents, keep in self._by_last_name.get(_plain(key), ())
                if _ends_with(place, parents)
            ]
            if keeps:
                found.add((*place, key), item)
                copy[key] = _hidden(item, all(keeps))
            else:
                copy[key] = self._copy(item, (*place, key), found)
        return copy


def _ends_with(place: Place, parents: list[str]) -> bool:
    names = [step for step in reversed(place) if isinstance(step, str)]
    return len(names) >= len(parents) and all(
        wanted in ("*", _plain(name[:1024])) for wanted, name in zip(parents, names, strict=False)
    )


def _hidden(value: Any, keep_last: bool) -> str:
    text = str(value) if type(value) in (str, int) else ""
    # Of a short value, four characters would be most of it.
    return HIDDEN + text[-KEPT:] if keep_last and len(text) >= 2 * KEPT else HIDDEN


class _Found:
    def __init__(self) -> None:
        self.places: list[Place] = []
        self._values: list[Any] = []
        self._size = 0

    def add(self, place: Place, value: Any) -> None:
        self._size += sum(len(str(step)) + 3 for step in place)
        if self._size > MAX_PLACES_SIZE:
            raise Invalid(
                "The paths of the payload's masked fields are over the limit of 256 KiB.",
                code="too_long",
            )
        self.places.append(place)
        self._values.append(value)

    def scrub(self, context: str) -> str:
        """Agents repeat their arguments when they explain themselves."""
        texts, values = set(), list(self._values)
        while values:
            value = values.pop()
            if isinstance(value, dict | list):
                values.extend(value.values() if isinstance(value, dict) else value)
            elif type(value) in (str, int, Decimal) and len(str(value)) >= 3:
                texts.add(str(value))
        if len(texts) > _MAX_SCRUBBED:
            return HIDDEN
        for text in sorted(texts, key=len, reverse=True):
            context = context.replace(text, HIDDEN)
        return context
