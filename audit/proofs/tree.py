"""The RFC 6962 tree over a chain. Only tall subtrees are stored; short ones come from entries."""

from collections.abc import Iterable
from functools import reduce

from checkpoint import merkle

from ledger import sql
from ledger.selectors import reading_damaged_text
from ledger.services import writing

LOWEST = 6
STEP = 16_384
_ROWS_PER_STATEMENT = 128

NewNode = tuple[int, int, str]


class Gap(Exception):
    """An entry or a stored subtree is missing, or what stands for its hash is not one."""


def _hash(stored: object) -> bytes:
    try:
        raw = bytes.fromhex(stored)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raw = b""
    if len(raw) != 32:
        raise Gap("a stored hash is damaged")
    return raw


def leaves(chain: str, start: int, stop: int) -> list[bytes]:
    """The hashes of the entries after number `start`, up to and including `stop`."""
    with reading_damaged_text():
        rows = sql.run(
            "SELECT hash FROM ledger_entry WHERE chain_id = ? AND number > ? AND number <= ? "
            "ORDER BY number",
            (chain, start, stop),
        )
    if len(rows) != stop - start:
        raise Gap(f"an entry from {start + 1:,} to {stop:,} is missing")
    return [_hash(row[0]) for row in rows]


def grow(peaks: list[bytes], size: int, added: Iterable[bytes]) -> list[NewNode]:
    """Add leaves to the peaks of a tree of `size`. Returns the tall subtrees that they complete."""
    nodes, node = [], merkle.node
    for top in added:
        level, position = 0, size
        while position & 1:
            top = node(peaks.pop(), top)
            level, position = level + 1, position >> 1
            if level >= LOWEST:
                nodes.append((level, position, top.hex()))
        peaks.append(top)
        size += 1
    return nodes


def root_from(peaks: list[bytes]) -> bytes:
    return reduce(lambda right, left: merkle.node(left, right), reversed(peaks))


def store(chain: str, nodes: list[NewNode]) -> None:
    for start in range(0, len(nodes), _ROWS_PER_STATEMENT):
        part = nodes[start : start + _ROWS_PER_STATEMENT]
        sql.run(
            "INSERT INTO proofs_node (chain_id, level, position, hash) "
            f"VALUES {','.join(['(?,?,?,?)'] * len(part))} "
            "ON CONFLICT (chain_id, level, position) DO UPDATE SET hash = excluded.hash",
            [value for node in part for value in (chain, *node)],
        )


def rebuild(chain: str, size: int) -> list[bytes]:
    """Write the stored subtrees anew from the entries, and return the peaks."""
    peaks: list[bytes] = []
    for start in range(0, size, STEP):
        nodes = grow(peaks, start, leaves(chain, start, min(size, start + STEP)))
        with writing([chain]):
            store(chain, nodes)
    return peaks


class Subtrees:
    """The `subtree` that checkpoint.merkle asks for, within the first `size` entries."""

    def __init__(self, chain: str, size: int) -> None:
        self.chain, self.size = chain, size
        self._blocks: dict[int, list[bytes]] = {}

    def __call__(self, level: int, position: int) -> bytes:
        if level >= LOWEST:
            with reading_damaged_text():
                rows = sql.run(
                    "SELECT hash FROM proofs_node "
                    "WHERE chain_id = ? AND level = ? AND position = ?",
                    (self.chain, level, position),
                )
            return _hash(rows[0][0] if rows else None)
        first = position << level
        start = first >> LOWEST << LOWEST
        if start not in self._blocks:
            self._blocks[start] = leaves(self.chain, start, min(self.size, start + 2**LOWEST))
        peaks: list[bytes] = []
        grow(peaks, 0, self._blocks[start][first - start :][: 2**level])
        return peaks[0]
