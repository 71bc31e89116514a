"""Verifying a stored chain: its hashes, every column kept beside them, and its head row.

No lock or long transaction is held. Entries never change, so short reads up to the head as it was
first seen give the right answer while checks keep arriving.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from checkpoint.entries import CHECK, GENESIS, BrokenChain, ChainWalk
from django.db import OperationalError

from ledger import sql
from ledger.selectors import content_size, reading_damaged_text

# Columns that copy a field of the hashed bytes. The rest are checked by ChainWalk.
_COPIES = ("time_us", "kind", "actor", "subject", "agent", "action", "verdict", "rule")
_PAGE = 1000
# Larger content is read alone, so that a page of 1 MiB payloads cannot fill the memory.
_INLINE_BYTES = 8192
_decode = msgspec.json.Decoder().decode


def verify_chain(chain: str) -> int:
    """Return how many entries were verified, or raise BrokenChain at the first bad one."""
    # One statement is one snapshot: an entry being appended cannot look like a stray row.
    found = _read(
        "SELECT size, head, time_us, revision, "
        "(SELECT MIN(number) FROM ledger_entry WHERE chain_id = ?), "
        "(SELECT MAX(number) FROM ledger_entry WHERE chain_id = ?) FROM ledger_chain WHERE id = ?",
        (chain, chain, chain),
    )
    if not found:
        raise BrokenChain(1, "head", "the chain's head is missing.")
    size, head, head_time, revision, lowest, highest = found[0]
    if type(size) is not int or size < 0:
        raise BrokenChain(1, "head", "the chain's head does not hold a number of entries.")

    walk, time_us, revised = ChainWalk(chain, loads=_loads), 0, revision == GENESIS
    for fields in _walk(walk, size):
        if fields["time"] < time_us:
            raise BrokenChain(walk.size, "time", "it is dated before the entry before it.")
        time_us = fields["time"]
        if walk.head == revision:
            revised = fields["kind"] != CHECK

    if lowest is not None and type(lowest) in (int, float) and lowest < 1:
        raise BrokenChain(1, "stray", f"a row numbered {lowest} stands before it.")
    if highest is not None and highest != size:
        raise BrokenChain(size + 1, "stray", f"the chain's head ends at {size}, yet rows follow.")
    if (walk.head, time_us) != (head, head_time) or not revised:
        raise BrokenChain(max(size, 1), "head", "the chain's head does not agree with it.")
    return size


def verify_entry(chain: str, number: int) -> None:
    """Check one entry and its link to the one before. This says nothing of the rest."""
    before = _read(
        "SELECT hash FROM ledger_entry WHERE chain_id = ? AND number = ?", (chain, number - 1)
    )
    head = before[0][0] if before and number > 1 else GENESIS
    list(_walk(ChainWalk(chain, number - 1, head, _loads), number))


def _walk(walk: ChainWalk, last: int) -> Iterator[dict[str, Any]]:
    page = (
        "SELECT number, body, hash, salt, "
        f"CASE WHEN {content_size()} > {_INLINE_BYTES} THEN '' ELSE content END, "
        f"{', '.join(_COPIES)} FROM ledger_entry "
        "WHERE chain_id = ? AND number > ? AND number <= ? ORDER BY number"
    )
    while walk.size < last:
        end = min(walk.size + _PAGE, last)
        for row in _read(page, (walk.chain, walk.size, end)):
            yield _step(walk, row)
        if walk.size < end:
            raise BrokenChain(walk.size + 1, "missing", "it is missing.")


def _step(walk: ChainWalk, row: sql.Row) -> dict[str, Any]:
    number, body, stored_hash, salt, content = row[:5]
    expected = walk.size + 1
    if number != expected:
        if number < expected:
            raise BrokenChain(expected, "stray", f"a row numbered {number} stands before it.")
        raise BrokenChain(expected, "missing", "it is missing.")
    if content == "":
        content = _large_content(walk.chain, number)
    # A SQLite column takes a value of any type.
    if type(content) is str:
        content = content.encode("utf-8", "surrogateescape")
    elif content is not None:
        raise BrokenChain(number, "content_edited", "its payload is not stored as text.")
    if type(body) is not bytes or not (salt is None or type(salt) is bytes):
        raise BrokenChain(number, "edited", "its record or its salt is not stored as bytes.")
    fields = walk.step(body, stored_hash, salt, content)
    get = fields.get
    hashed = (
        get("time"), get("kind"), get("actor"), get("subject"),
        get("agent"), get("action"), get("verdict"), get("rule"),
    )  # fmt: skip
    if hashed != row[5:]:
        name = next(c for c, a, b in zip(_COPIES, hashed, row[5:], strict=True) if a != b)
        raise BrokenChain(number, "column", f"its {name} column differs from what was hashed.")
    if type(hashed[0]) is not int:
        raise BrokenChain(number, "edited", "it is not a well-formed entry.")
    return fields


def _large_content(chain: str, number: int) -> object:
    rows = _read(
        "SELECT content FROM ledger_entry WHERE chain_id = ? AND number = ?", (chain, number)
    )
    return rows[0][0] if rows else None


def _loads(body: bytes) -> Any:
    try:
        return _decode(body)
    except msgspec.DecodeError as error:
        raise ValueError from error


def _read(statement: str, parameters: Sequence[Any]) -> list[sql.Row]:
    try:
        return sql.run(statement, parameters)
    except OperationalError as error:
        if "decode" not in str(error):
            raise
    with reading_damaged_text("surrogateescape"):
        return sql.run(statement, parameters)
