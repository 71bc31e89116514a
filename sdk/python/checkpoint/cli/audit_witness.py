"""`checkpoint audit witness`: remembers a log's head, and accepts only heads that extend it."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
import tempfile
import time
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from hashlib import sha256
from pathlib import Path
from typing import Any

from checkpoint import merkle
from checkpoint.cli.audit_files import printable, read_keys, read_note
from checkpoint.cli.exits import Exit, Failure
from checkpoint.cli.remote import Refused, Remote
from checkpoint.notes import BadNote, Head, UnknownSigner, open_head, parse_head

# A server must not be able to silence its witness for ever by not answering.
_MOST_MISSES = 10


class Finding(IntEnum):
    ROLLBACK = 5
    FORK = 6
    UNTRUSTED = 7
    UNPROVEN = 8
    REFUSED = 9


class _Alarm(Exception):
    def __init__(self, finding: Finding, message: str, proof: object = None) -> None:
        super().__init__(message)
        self.finding, self.proof = finding, proof


def witness(options: argparse.Namespace) -> int:
    """Fetch a project's signed head, and check that it extends the last one seen."""
    keys, remote = read_keys(options.key), Remote(options)
    name = re.sub(r"[^\w.-]+", "_", f"{remote.url.partition('://')[2]}_{remote.project}")
    state = Path(options.state or Path.home() / ".checkpoint" / "witness" / f"{name}.head")
    misses = 0
    while True:
        try:
            with _locked(state):
                code = _look(remote, keys, state)
            if code or not options.every:
                return code
            misses = 0
        except Failure as error:
            misses += 1
            if not options.every or error.code != Exit.NO_ACCESS or misses >= _MOST_MISSES:
                raise Failure(printable(error), error.code) from None
            print(printable(f"{error} (miss {misses} of {_MOST_MISSES})"), file=sys.stderr)
        except OSError as error:
            raise Failure(f"{state}: {error.strerror}.") from None
        time.sleep(options.every)


def _look(remote: Remote, keys: Sequence[str], state: Path) -> int:
    kept_note = read_note(str(state.absolute())) if state.exists() else None
    try:
        # Its signature was checked when it was kept, perhaps with a key that is now retired.
        kept = None if kept_note is None else parse_head(kept_note)
    except BadNote as error:
        raise Failure(f"{state} is damaged, and was left as it is. {error}") from None
    note = None
    try:
        note = _offered(remote)
        head = _open(note, keys)
        if kept is not None:
            _extends(remote, kept, head)
    except _Alarm as alarm:
        print(printable(f"{alarm.finding.name}. {alarm}"), file=sys.stderr)
        evidence = {
            "finding": alarm.finding.name.lower(),
            "detail": str(alarm),
            "server": remote.url,
            "kept": kept_note,
            "offered": note,
            "proof": alarm.proof,
        }
        _keep_evidence(state, evidence)
        return alarm.finding
    if note != kept_note:
        _replace(state, note)
    if kept is None:
        said = f"first head seen, of {head.size} entries. Kept in {state}."
    elif kept.size == head.size:
        said = f"unchanged at {head.size} entries."
    else:
        said = f"grew from {kept.size} to {head.size} entries, with nothing rewritten."
    print(printable(f"{_now()} {head.origin}: {said}"), flush=True)
    return Exit.OK


def _offered(remote: Remote) -> str:
    try:
        note = remote.call("GET", "audit/head").body.get("note")
    except Refused as error:
        if (error.status, error.reason) != (409, "signing_refused"):
            raise
        raise _Alarm(Finding.REFUSED, f"The server will not sign its own log. {error}") from None
    if not isinstance(note, str):
        raise Failure(f"{remote.url} offers no signed head.", Exit.NO_ACCESS)
    return note


def _open(note: str, keys: Sequence[str]) -> Head:
    try:
        return open_head(note, keys)
    except UnknownSigner as error:
        advice = "If the key was rotated, get the new one from the operator and add it with --key."
        raise _Alarm(Finding.UNTRUSTED, f"The head is refused. {error} {advice}") from None
    except BadNote as error:
        raise _Alarm(Finding.UNTRUSTED, f"The head is refused. {error}") from None


def _extends(remote: Remote, kept: Head, head: Head) -> None:
    if head.chain != kept.chain:
        raise _Alarm(Finding.FORK, f"The log {kept.origin} was replaced by {head.origin}.")
    if head.size < kept.size:
        raise _Alarm(Finding.ROLLBACK, f"The log had {kept.size} entries and now has {head.size}.")
    if head.size == kept.size and head.root != kept.root:
        raise _Alarm(Finding.FORK, f"Two different histories of {head.size} entries were signed.")
    if kept.size in (0, head.size):
        return
    query = {"old": str(kept.size), "size": str(head.size)}
    withheld = f"The server gave no proof from {kept.size} entries to {head.size}."
    try:
        offered: Any = remote.call("GET", "audit/proofs/consistency", query=query).body.get("proof")
    except Refused as error:
        if error.status in (401, 403, 429) or error.status >= 500:
            raise
        raise _Alarm(Finding.UNPROVEN, f"{withheld} {error}") from None
    try:
        proof = [b64decode(value, validate=True) for value in offered]
    except (TypeError, ValueError):
        raise _Alarm(Finding.UNPROVEN, withheld, offered) from None
    try:
        merkle.verify_consistency(kept.size, head.size, proof, kept.root, head.root)
    except merkle.BadProof as error:
        message = f"The head of {head.size} entries does not extend that of {kept.size}. {error}"
        raise _Alarm(Finding.FORK, message, offered) from None


def _keep_evidence(state: Path, evidence: dict[str, Any]) -> None:
    mark = sha256(json.dumps(evidence).encode()).hexdigest()[:12]
    path = state.with_name(f"{state.name}.{evidence['finding']}-{mark}.json")
    try:
        if not path.exists():
            _replace(path, json.dumps({"seen_at": _now(), **evidence}, indent=2) + "\n")
        print(f"The kept head is unchanged. The evidence is in {path}.", file=sys.stderr)
    except OSError as error:  # A full disk must not hide the finding.
        print(f"{path}: {error.strerror}. The evidence: {json.dumps(evidence)}", file=sys.stderr)


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


@contextmanager
def _locked(state: Path) -> Iterator[None]:
    """Two overlapping runs could otherwise each accept a different side of a fork."""
    state.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{state}.lock", "ab") as lock:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_LOCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _replace(path: Path, text: str) -> None:
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(handle, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(handle)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if sys.platform != "win32":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
