"""The RFC 6962 Merkle tree over a chain's entries. Hashes are raw bytes; leaves count from 0."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from hashlib import sha256

from checkpoint.errors import CheckpointError

HASH_BYTES = 32
EMPTY_ROOT = sha256(b"").digest()

# subtree(level, index) is the hash of the 2**level leaves from index * 2**level on.
Subtree = Callable[[int, int], bytes]


class BadProof(CheckpointError):
    """A proof that does not show what it is offered for."""


def node(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Frontier:
    """A growing tree, kept as the roots of its perfect subtrees, largest first."""

    def __init__(self, size: int = 0, hashes: Sequence[bytes] = ()) -> None:
        if size < 0 or len(hashes) != size.bit_count():
            raise ValueError(f"{len(hashes)} hashes are not the frontier of {size} leaves.")
        self.size = size
        self.hashes = list(hashes)

    @classmethod
    def at(cls, size: int, subtree: Subtree) -> Frontier:
        """Resume a stored tree."""
        return cls(size, _cover(0, size, subtree))

    def add(self, leaf: bytes) -> None:
        hashes, carry = self.hashes, self.size
        while carry & 1:
            leaf = sha256(b"\x01" + hashes.pop() + leaf).digest()
            carry >>= 1
        hashes.append(leaf)
        self.size += 1

    def extend(self, leaves: Sequence[bytes]) -> None:
        """Add many leaves, a level at a time: twice as fast as one by one."""
        row, size, peaks = list(leaves), self.size, []
        self.size += len(row)
        while row:
            if size & 1:
                row.insert(0, self.hashes.pop())
            if len(row) & 1:
                peaks.append(row.pop())
            pairs = iter(row)
            row = [
                sha256(b"\x01" + left + right).digest()
                for left, right in zip(pairs, pairs, strict=True)
            ]
            size >>= 1
        self.hashes += peaks[::-1]

    def root(self) -> bytes:
        return _fold(self.hashes)


def root_of(size: int, subtree: Subtree) -> bytes:
    return Frontier.at(size, subtree).root()


def inclusion_proof(index: int, size: int, subtree: Subtree) -> list[bytes]:
    if not 0 <= index < size:
        raise ValueError(f"A tree of {size} leaves has no leaf {index}.")
    proof, start, end = [], 0, size
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            proof.append(_fold(_cover(middle, end, subtree)))
            end = middle
        else:
            proof.append(_fold(_cover(start, middle, subtree)))
            start = middle
    return proof[::-1]


def consistency_proof(old: int, size: int, subtree: Subtree) -> list[bytes]:
    if not 0 < old <= size:
        raise ValueError(f"No proof leads from {old} leaves to {size}.")
    proof, start, end = [], 0, size
    while old != end:
        middle = _split(start, end)
        if old <= middle:
            proof.append(_fold(_cover(middle, end, subtree)))
            end = middle
        else:
            proof.append(_fold(_cover(start, middle, subtree)))
            start = middle
    if start:  # Otherwise this is the old root, which the verifier holds.
        proof.append(_fold(_cover(start, end, subtree)))
    return proof[::-1]


def verify_inclusion(
    index: int, size: int, leaf: bytes, proof: Sequence[bytes], root: bytes
) -> None:
    if not 0 <= index < size:
        raise BadProof(f"A tree of {size} leaves has no leaf {index}.")
    if _climb(index, size - 1, leaf, proof)[1] != root:
        raise BadProof("The proof does not lead to the root.")


def verify_consistency(
    old: int, size: int, proof: Sequence[bytes], old_root: bytes, root: bytes
) -> None:
    if not 0 < old <= size:
        raise BadProof(f"No proof leads from {old} leaves to {size}.")
    if old == size:
        if proof or old_root != root:
            raise BadProof("Trees of one size need the same root and no proof.")
        return
    if not proof:
        raise BadProof("The proof is empty.")
    seed, rest = (old_root, proof) if old.bit_count() == 1 else (proof[0], proof[1:])
    index, last = old - 1, size - 1
    while index & 1:
        index, last = index >> 1, last >> 1
    if _climb(index, last, seed, rest) != (old_root, root):
        raise BadProof("The proof does not lead from the earlier root to the later one.")


def _climb(index: int, last: int, seed: bytes, proof: Sequence[bytes]) -> tuple[bytes, bytes]:
    """Return the root of the tree that ends with `seed`, and that of the whole tree."""
    if any(len(value) != HASH_BYTES for value in (seed, *proof)):
        raise BadProof(f"A hash is not {HASH_BYTES} bytes long.")
    prefix = whole = seed
    for sibling in proof:
        if not last:
            raise BadProof("The proof is too long.")
        if index & 1 or index == last:
            prefix, whole = node(sibling, prefix), node(sibling, whole)
            while index and not index & 1:
                index, last = index >> 1, last >> 1
        else:
            whole = node(whole, sibling)
        index, last = index >> 1, last >> 1
    if last:
        raise BadProof("The proof is too short.")
    return prefix, whole


def _split(start: int, end: int) -> int:
    return start + (1 << ((end - start - 1).bit_length() - 1))


def _cover(start: int, end: int, subtree: Subtree) -> list[bytes]:
    hashes = []
    while start < end:
        level = (end - start).bit_length() - 1
        hashes.append(subtree(level, start >> level))
        start += 1 << level
    return hashes


def _fold(hashes: Sequence[bytes]) -> bytes:
    if not hashes:
        return EMPTY_ROOT
    root = hashes[-1]
    for left in reversed(hashes[:-1]):
        root = node(left, root)
    return root
