"""The load generator. Every peer gets the same script, so reading answers costs each the same."""

import json
import secrets
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.harness.processes import BenchmarkError, output_of, require

# Once in a body, this is replaced by text of the same length that is never sent twice.
UNIQUE = "@@@@@unique@@@@@"

Answer = tuple[str, str]  # id, verdict


@dataclass(frozen=True)
class Target:
    name: str
    url: str
    bodies: list[dict[str, Any]]
    headers: dict[str, str] = field(default_factory=dict)
    id_field: str = "log_id"
    # Written so that Lua and Python's `re` read it alike.
    verdict_pattern: str = '"verdict": *"([a-z]+)"'
    # The right verdict for each body and, if they differ, the key that it is sent with.
    expected: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)

    @cached_property
    def lines(self) -> str:
        pairs = zip(self.keys or [""] * len(self.bodies), self.bodies, strict=True)
        return "".join(f"{key}\t{json.dumps(body)}\n" for key, body in pairs)


@dataclass(frozen=True)
class Load:
    rate: float
    p50_ms: float
    p99_ms: float
    answers: list[Answer]
    refused: int = 0


def drive(target: Target, connections: int, seconds: int, may_refuse: bool = False) -> Load:
    """Load the target. Any answer that is not a 200 with an id and a verdict spoils the run.

    With `may_refuse`, a 429 with a Retry-After in seconds is counted instead, and the round may end
    before any answer.
    """
    command = [require("wrk"), "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
    for name, value in {"Content-Type": "application/json", **target.headers}.items():
        command += ["-H", f"{name}: {value}"]
    command += ["-s", str(Path(__file__).with_suffix(".lua")), target.url]
    with tempfile.TemporaryDirectory() as folder:
        bodies, output = Path(folder, "bodies"), Path(folder, "output")
        bodies.write_text(target.lines)
        fields = (target.id_field, target.verdict_pattern, secrets.token_hex(4))
        output_of(*command, "--", bodies, output, *fields)
        summary, *lines = (line.split() for line in output.read_text().splitlines())

    duration_us, p50_us, p99_us, socket_errors = map(int, summary)
    answers = [(line[1], line[2]) for line in lines if line[0] == "200" and "-" not in line]
    refused = sum(line[0] == "429" and line[2].isdigit() for line in lines) if may_refuse else 0
    if socket_errors or not (lines or may_refuse) or len(answers) + refused < len(lines):
        statuses = dict(Counter(line[0] for line in lines))
        raise BenchmarkError(
            f"{target.name} gave {len(answers)} verdicts in {len(lines)} answers {statuses}, "
            f"with {socket_errors} socket errors"
        )
    return Load(len(answers) / duration_us * 1e6, p50_us / 1000, p99_us / 1000, answers, refused)
