"""Signed notes (C2SP signed-note) and the tree heads they carry (C2SP tlog-checkpoint)."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from types import ModuleType

from checkpoint.errors import CheckpointError
from checkpoint.merkle import EMPTY_ROOT, HASH_BYTES

_ED25519 = b"\x01"
_MOST_SIGNATURES = 100
_NAME = re.compile(r"[^\s+\x00-\x1f\ud800-\udfff]+")
_FORBIDDEN = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")
_SIZE = re.compile(r"0|[1-9][0-9]{0,18}")


class BadNote(CheckpointError):
    """A note, head or key that cannot be accepted."""


class BadSignature(BadNote):
    """A well-formed note that no trusted key vouches for."""


class UnknownSigner(BadSignature):
    """A note signed only by keys that were not given."""


@dataclass(frozen=True)
class Head:
    origin: str
    size: int
    root: bytes

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"

    @property
    def chain(self) -> str:
        return self.origin.rpartition("/")[2]


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        if not _NAME.fullmatch(name):
            raise BadNote(f"A key's name cannot be empty or hold a space or '+': {name!r}.")
        self.name = name
        self._key = _ed25519().Ed25519PrivateKey.from_private_bytes(seed)
        public = _ED25519 + self._key.public_key().public_bytes_raw()
        self._id = _key_id(name, public)
        self.verifier_key = f"{name}+{self._id.hex()}+{b64encode(public).decode()}"

    def sign(self, text: str) -> str:
        if not text.endswith("\n") or _FORBIDDEN.search(text):
            raise BadNote("A note's text ends in a newline and has no other control character.")
        return f"{text}\n{self._line(text)}"

    def cosign(self, note: str) -> str:
        """Add this key's signature to a note that is already signed."""
        return note + self._line(_split(note)[0])

    def _line(self, text: str) -> str:
        return f"— {self.name} {b64encode(self._id + self._key.sign(text.encode())).decode()}\n"


def parse_key(verifier_key: str) -> tuple[str, bytes, bytes]:
    """Return a verifier key's name, id and public key."""
    parts = verifier_key.strip().split("+", 2)
    public = _base64(parts[-1])
    if len(parts) != 3 or not _NAME.fullmatch(parts[0]) or len(public) != 33:
        raise BadNote("That is not a verifier key. One has the form NAME+ID+KEY, on one line.")
    key_id = _key_id(parts[0], public)
    if public[:1] != _ED25519 or parts[1].lower() != key_id.hex():
        raise BadNote("The verifier key is mistyped or not Ed25519: its id does not match it.")
    return parts[0], key_id, public[1:]


def open_note(note: str, verifier_keys: Iterable[str]) -> str:
    """Return the text, if one of the keys signed it and no signature in their names is false."""
    keys = [parse_key(key) for key in verifier_keys]
    text, signatures = _split(note)
    matches = [
        (name, public, signature[4:])
        for signer, signature in signatures
        for name, key_id, public in keys
        if (name, key_id) == (signer, signature[:4])
    ]
    if not matches:
        signers = ", ".join(f"{name}+{signature[:4].hex()}" for name, signature in signatures)
        raise UnknownSigner(f"It is signed by {signers!r}, and by none of the keys given.")
    load = _ed25519().Ed25519PublicKey.from_public_bytes
    from cryptography.exceptions import InvalidSignature

    for name, public, signature in matches:
        try:
            load(public).verify(signature, text.encode())
        except InvalidSignature:
            raise BadSignature(f"The signature of {name} does not match the text.") from None
    return text


def open_head(note: str, verifier_keys: Iterable[str]) -> Head:
    return _head(open_note(note, verifier_keys))


def parse_head(note: str) -> Head:
    """Read a head WITHOUT checking who signed it."""
    return _head(_split(note)[0])


def _head(text: str) -> Head:
    lines = text.split("\n")[:-1]
    if len(lines) < 3 or not all(lines) or not _SIZE.fullmatch(lines[1]):
        raise BadNote("A head has three lines: its origin, its size in digits and its root.")
    size, root = int(lines[1]), _base64(lines[2])
    if len(root) != HASH_BYTES or (size == 0 and root != EMPTY_ROOT):
        raise BadNote("The head's third line is not the base64 of its tree's root.")
    return Head(lines[0], size, root)


def _split(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    if _FORBIDDEN.search(note):
        raise BadNote("A signed note cannot hold control characters.")
    text, gap, block = note.rpartition("\n\n")
    lines = block.split("\n")
    if not gap or lines.pop() or not 0 < len(lines) <= _MOST_SIGNATURES:
        raise BadNote("A signed note is a text, an empty line, then its signature lines.")
    signatures = []
    for line in lines:
        words = line.split(" ")
        signature = _base64(words[-1])
        if len(words) != 3 or words[0] != "—" or len(signature) < 5:
            raise BadNote("A signature line is an em dash, a key's name and a base64 signature.")
        signatures.append((words[1], signature))
    return text + "\n", signatures


def _key_id(name: str, public: bytes) -> bytes:
    return sha256(name.encode() + b"\n" + public).digest()[:4]


def _base64(text: str) -> bytes:
    """Decode, or return no bytes, which every caller refuses by length."""
    try:
        return b64decode(text, validate=True)
    except ValueError:
        return b""


def _ed25519() -> ModuleType:
    try:
        from cryptography.hazmat.primitives.asymmetric import ed25519
    except ImportError:
        raise CheckpointError(
            "Signatures need the SDK's audit extra: run `pip install cryptography`."
        ) from None
    return ed25519
