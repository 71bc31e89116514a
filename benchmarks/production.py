"""Every speed target of the hosted check, in one run. Each part is printed as it finishes.

    scripts/bench production [--only sqlite,mix]

Each part ends by killing its server and finding every answer in a log that verifies.
"""

import time
from contextlib import ExitStack
from typing import Any

import httpx

from benchmarks.harness import confirm
from benchmarks.harness.processes import BenchmarkError, require
from benchmarks.harness.rounds import machine, table
from benchmarks.parts import Goal, Plan, flood, memory, rates, sdk, stalls

# `stored` goes on with the store that `memory` leaves.
PARTS = {
    "sqlite": rates.sqlite,
    "postgres": rates.postgres,
    "lone": rates.lone,
    "mix": rates.mix,
    "sdk": sdk.sdk,
    "stalls": stalls.stalls,
    "flood": flood.flood,
    "memory": memory.memory,
    "stored": rates.stored,
}


def run(
    only: str = ",".join(PARTS),
    rounds: int = 5,
    short_rounds: int = 3,
    seconds: int = 2,
    warm_up: int = 1,
    connections: int = 64,
    projects: int = 100,
    rules: int = 200,
    stored: int = 5_000_000,
    checks: int = 2_000_000,
    calls: int = 500,
    history: int = 800_000,
    pages: int = 3,
    crowd: int = 6000,
) -> dict[str, Any]:
    """`short_rounds` are for stalls and flood, which have five contenders each."""
    sizes = {name: value for name, value in locals().items() if name != "only"}
    chosen = {name.strip().lower() for name in only.split(",")}
    if unknown := sorted(chosen - PARTS.keys()):
        raise BenchmarkError(f"no part is named {unknown[0]!r}; choose from {', '.join(PARTS)}")
    for name, value in sizes.items():
        # A shorter log is verified and exported on the spot, not by a job.
        if value < (least := {"warm_up": 0, "rules": 4, "history": 20_000}.get(name, 1)):
            raise BenchmarkError(f"--{name.replace('_', '-')} must be at least {least:,}")
    require("wrk")
    goals: list[Goal] = []
    with ExitStack() as stack:
        plan = Plan(stack, **sizes)
        for name in (name for name in PARTS if name in chosen):
            began = time.monotonic()
            try:
                heading, figures, reached, found = PARTS[name](plan)
            # A server that does not start or answer costs its own part, and not the whole run.
            except (BenchmarkError, AssertionError, OSError, httpx.HTTPError) as error:
                goals.append(Goal(name, "failed", "", False))
                print(f"{name} failed: {error}\n", flush=True)
                continue
            goals += reached
            print(f"{name}: {heading} (took {time.monotonic() - began:.0f} s)\n{figures}")
            print(f"{_goals(reached)}\n{confirm.sentence(found)}\n", flush=True)
    return {"goals": goals, "ok": all(goal.met for goal in goals)}


def _goals(goals: list[Goal]) -> str:
    return table([[*goal[:3], "met" if goal.met else "MISSED"] for goal in goals])


def report(result: dict[str, Any]) -> str:
    return f"Production: {machine()}\n{_goals(result['goals'])}"
