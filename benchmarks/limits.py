"""The cost of a check against a running limit, with few and with many checks in its window.

    scripts/bench limits [--many 1000000]

Each earlier check has a reading of its own, the worst case, written straight to the table. The
timed checks go one at a time through the gate's writer on SQLite, sync included; "read" is the
limit's query alone. Local mode's engine is timed too. The sizes take turns in short rounds.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks.harness.processes import BenchmarkError

ROOT = Path(__file__).resolve().parents[1]
GROWTH_TARGET = 1.5
CALLS_PER_ROUND = 10
PAYLOAD = {"amount": 1}

Step = Callable[[], object]


def run(few: int = 1000, many: int = 1_000_000, turns: int = 30) -> dict[str, Any]:
    hidden = ("CHECKPOINT_", "DATABASE_URL", "REDIS_URL", "DJANGO_")
    with tempfile.TemporaryDirectory() as folder:
        env = {k: v for k, v in os.environ.items() if not k.startswith(hidden)} | {
            "CHECKPOINT_DATA_DIR": folder,
            "DJANGO_SETTINGS_MODULE": "checkpoint_site.settings",
            "PYTHONPATH": str(ROOT / "sdk" / "python"),
        }
        command = [sys.executable, "-m", "benchmarks.limits", str(few), str(many), str(turns)]
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(done.stderr)
    micros = json.loads(done.stdout.splitlines()[-1])
    ok = all(large <= small * GROWTH_TARGET for small, large in micros.values())
    return {"ok": ok, "few": few, "many": many, "microseconds": micros}


def report(result: dict[str, Any]) -> str:
    lines = [f"Running limits, {result['few']:,} against {result['many']:,} checks in the window"]
    for name, (small, large) in result["microseconds"].items():
        lines.append(f"  {name:<14}{small:>9.1f} µs{large:>9.1f} µs   {large / small:.2f}x")
    verdict = "met" if result["ok"] else "MISSED"
    return "\n".join([*lines, f"  Target, at most {GROWTH_TARGET}x: {verdict}"])


def _contenders(slug: str, size: int, calls: int) -> dict[str, Step]:
    """The cap leaves room for exactly `calls` more, which shows that every check was counted."""
    from checkpoint import Policy, rule
    from checkpoint.limits import MemoryHistory

    from gate import request
    from gate.writer import Writer
    from ledger import clock
    from policies.limits import readings
    from policies.limits.models import Meter
    from policies.services import publish
    from projects.access import OPERATOR, logged
    from projects.credentials import digest_of
    from projects.services import keys, members, projects

    policy = Policy([rule("pay", f'total(amount, "24h") > {size + calls}', "stop")])
    project = projects.create_project(slug, slug, members.ensure_user("admin@example.com"))
    publish(project, policy, OPERATOR)
    secret = digest_of(keys.create_key(project, "Benchmark", OPERATOR)[1])
    start_us, memory = clock.now_us() - size, MemoryHistory(policy)
    with logged(project):
        meter = Meter.objects.get().pk
        for low in range(0, size, 10_000):
            part = range(low, min(low + 10_000, size))
            readings.write([(meter, "", start_us + n, n, n, n + 1) for n in part])
    for n in range(size):
        memory.advance(start_us + n)
        memory.record("pay", PAYLOAD)
    writer, body = Writer(), json.dumps({"action": "pay", "payload": PAYLOAD}).encode()

    def server() -> object:
        (answer,) = writer.decide([request.parse(secret, body, None)])
        return json.loads(answer)["verdict"] if isinstance(answer, bytes) else answer

    def local() -> object:
        memory.advance(clock.now_us())
        verdict = policy.evaluate("pay", PAYLOAD, None, memory).verdict
        memory.record("pay", PAYLOAD)
        return verdict

    def read() -> object:
        return readings.used(meter, "", start_us - 1)

    return {"server check": server, "server read": read, "local engine": local}


def _measure(few: int, many: int, turns: int) -> dict[str, list[float]]:
    import django
    from django.core.management import call_command

    django.setup()
    call_command("migrate", verbosity=0)
    calls = turns * CALLS_PER_ROUND
    sides = [_contenders("few", few, calls), _contenders("many", many, calls)]
    result = {}
    for name in sides[0]:
        times: list[list[float]] = [[], []]
        answers = set()
        for _ in range(turns):
            for side, taken in zip(sides, times, strict=True):
                started = perf_counter()
                answers |= {side[name]() for _ in range(CALLS_PER_ROUND)}
                taken.append((perf_counter() - started) / CALLS_PER_ROUND * 1e6)
        beyond = {side[name]() for side in sides}
        if name != "server read" and (answers, beyond) != ({"allow"}, {"stop"}):
            raise BenchmarkError(f"{name} gave {answers} within the cap and {beyond} beyond it")
        result[name] = [median(taken) for taken in times]
    return result


if __name__ == "__main__":
    print(json.dumps(_measure(*map(int, sys.argv[1:]))))
