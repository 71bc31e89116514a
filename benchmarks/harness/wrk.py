"""The load generator. Every peer gets the same script, so reading answers costs each the same."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.harness.processes import BenchmarkError, output_of, require


@dataclass(frozen=True)
class Target:
    name: str
    url: str
    bodies: list[dict[str, Any]]
    headers: dict[str, str] = field(default_factory=dict)
    id_field: str = "log_id"
    # Written so that Lua and Python's `re` read it alike.
    verdict_pattern: str = '"verdict": *"([a-z]+)"'


@dataclass(frozen=True)
class Load:
    rate: float
    p50_ms: float
    p99_ms: float
    answers: list[tuple[str, str]]  # id, verdict


def drive(target: Target, connections: int, seconds: int) -> Load:
    """Load the target. Any answer that is not a 200 with an id and a verdict spoils the run."""
    command = [require("wrk"), "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
    for name, value in {"Content-Type": "application/json", **target.headers}.items():
        command += ["-H", f"{name}: {value}"]
    command += ["-s", str(Path(__file__).with_suffix(".lua")), target.url]
    with tempfile.TemporaryDirectory() as folder:
        bodies, output = Path(folder, "bodies"), Path(folder, "output")
        bodies.write_text("".join(f"{json.dumps(body)}\n" for body in target.bodies))
        output_of(*command, "--", bodies, output, target.id_field, target.verdict_pattern)
        summary, *lines = (line.split() for line in output.read_text().splitlines())

    duration_us, p50_us, p99_us, socket_errors = map(int, summary)
    answers = [(id_, verdict) for code, id_, verdict in lines if code == "200"]
    answers = [answer for answer in answers if "-" not in answer]
    if socket_errors or not answers or len(answers) < len(lines):
        raise BenchmarkError(
            f"{target.name} gave {len(answers)} verdicts in {len(lines)} answers, "
            f"with {socket_errors} socket errors"
        )
    return Load(len(answers) / duration_us * 1e6, p50_us / 1000, p99_us / 1000, answers)
