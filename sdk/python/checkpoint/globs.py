"""Patterns in which `*` is any run of characters and `?` is any one, matched in linear time."""

from __future__ import annotations


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


class Glob:
    """The first and last pieces between stars are pinned to the text's ends.

    Each other piece takes its leftmost place, which never needs to be taken back.
    """

    __slots__ = ("_first", "_last", "_middle", "_shortest", "prefix", "suffix")

    def __init__(self, pattern: str) -> None:
        pieces = pattern.split("*")
        self._first = pieces[0]
        self._last = pieces[-1] if len(pieces) > 1 else None
        self._middle = [piece for piece in pieces[1:-1] if piece]
        self._shortest = sum(map(len, pieces))
        self.prefix = pieces[0].partition("?")[0]
        self.suffix = pieces[-1].rpartition("?")[2]

    def matches(self, text: str) -> bool:
        if len(text) < self._shortest or not _fits(self._first, text, 0):
            return False
        if self._last is None:
            return len(text) == self._shortest
        start, end = len(self._first), len(text) - len(self._last)
        if not _fits(self._last, text, end):
            return False
        for piece in self._middle:
            found = _find(piece, text, start, end)
            if found < 0:
                return False
            start = found + len(piece)
        return True


def _fits(piece: str, text: str, at: int) -> bool:
    if "?" not in piece:
        return text.startswith(piece, at)
    return all(wanted in ("?", text[i]) for i, wanted in enumerate(piece, at))


def _find(piece: str, text: str, start: int, end: int) -> int:
    if "?" not in piece:
        return text.find(piece, start, end)
    # Shift-and search: bit i of `state` says that piece[: i + 1] ends here, so the text is
    # read once however many partial matches overlap.
    masks: dict[str, int] = {}
    for i, wanted in enumerate(piece):
        masks[wanted] = masks.get(wanted, 0) | 1 << i
    anything = masks.pop("?")
    masks = {wanted: mask | anything for wanted, mask in masks.items()}
    state, whole = 0, 1 << (len(piece) - 1)
    for i in range(start, end):
        state = (state << 1 | 1) & masks.get(text[i], anything)
        if state >= whole:
            return i + 1 - len(piece)
    return -1
