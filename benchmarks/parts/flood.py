"""A quiet project's latency while another floods the server, and the answers past capacity."""

import math
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from statistics import median

from benchmarks.harness import confirm, simple, wrk
from benchmarks.harness.caller import Caller
from benchmarks.harness.rounds import interleave, table
from benchmarks.parts import Finding, Goal, Plan, installed

STARVED_MS = 250
PAUSE_SECONDS = 0.005
CROWD = "Past capacity"
_NEW: simple.Call = ("transfer_funds", {"amount": 80_000, "recipient": wrk.UNIQUE}, "escalate")
# Many small values, which cost far more to read than one long text.
_ROWS = [{"id": 100_000 + n, "name": f"customer {n:06}", "paid": 12.5} for n in range(18_000)]
_LARGE: simple.Call = ("delete_rows", {"rows": 12, "matched": _ROWS}, "allow")


def flood(plan: Plan) -> Finding:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    floods = {
        "No flood": ([], 0),
        "Plain checks": (simple.CALLS, 4 * plan.connections),
        "New escalations": ([_NEW], plan.connections),
        "1 MiB payloads": ([_LARGE], max(plan.connections // 4, 1)),
        CROWD: (simple.CALLS, plan.crowd),
    }
    answers: list[wrk.Answer] = []
    with ExitStack() as stack:
        # Otherwise the cap on waiting requests would turn that flood into cheap stops.
        quiet = installed(stack, CHECKPOINT_MAX_PENDING_PER_KEY="1000000")
        server = quiet.server
        loud = server.bootstrap(simple.policy())
        own = simple.target("The quiet project", server.url, quiet.api_key)
        pool = stack.enter_context(ThreadPoolExecutor(1))

        def turn(name: str) -> tuple[float, float, float, int]:
            calls, connections = floods[name]
            times: list[float] = []
            target = simple.target(name, server.url, loud.api_key, calls)
            with closing(Caller(own)) as caller:
                # The flood's last checks may still be queued, and its project's come in order.
                loud.check(*simple.CALLS[0][:2])
                caller.call()
                until = time.monotonic() + plan.seconds
                if calls:
                    driving = pool.submit(wrk.drive, target, connections, plan.seconds, True)
                while not times or time.monotonic() < until:
                    time.sleep(PAUSE_SECONDS)
                    times.append(caller.call())
            answers.extend(caller.answers)
            latency = median(times), sorted(times)[math.ceil(len(times) * 0.99) - 1]
            if not calls:
                return *latency, 0, 0
            load = driving.result()
            confirm.shares(target, [load], connections)
            answers.extend(load.answers)
            return *latency, load.rate, load.refused

        results = interleave({name: partial(turn, name) for name in floods}, plan.short_rounds)
        found = confirm.logged(server, answers)

    rows = [["flood", "connections", "its checks/s", "its 429s", "quiet p50 ms", "quiet p99 ms"]]
    goals = []
    for name, turns in results.items():
        p50, p99, rate, refused = (median(column) for column in zip(*turns, strict=True))
        counts = (f"{count:,.0f}" for count in (floods[name][1], rate, refused))
        rows.append([name, *counts, f"{p50:.2f}", f"{p99:.2f}"])
        if floods[name][0]:
            what = f"{name}: quiet p99 ms"
            goals.append(Goal(what, f"{p99:.1f}", f"under {STARVED_MS}", p99 < STARVED_MS))
    # Any other failure has already spoiled the run.
    total = sum(turn[3] for turn in results[CROWD])
    goals.append(Goal(f"{CROWD}: 429s with Retry-After", f"{total:,}", "some", total > 0))
    return Finding(f"medians of {plan.short_rounds} x {plan.seconds} s", table(rows), goals, found)
