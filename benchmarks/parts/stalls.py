"""Checks under full load while pages are open, or a long read of another project's log runs."""

from contextlib import ExitStack
from functools import partial
from statistics import mean, median

from benchmarks.harness import activities, confirm, simple, stock, wrk
from benchmarks.harness.rounds import interleave, table
from benchmarks.parts import Finding, Goal, Plan, installed
from tests.support.sessions import sessions

# A stall is what a person would notice.
STALL_MS = 100
RUNNING = 0.9


def stalls(plan: Plan) -> Finding:
    with ExitStack() as stack:
        busy = installed(stack)
        server = busy.server
        server.stop()
        old = server.bootstrap(simple.policy())
        stock.grow(old, plan.history)
        auditor, watcher = (sessions(project, "admin")["admin"] for project in (old, busy))
        server.start()
        beside = {
            "Alone": activities.Activity(busy, watcher),
            f"{3 * plan.pages} open pages": activities.Pages(busy, watcher, plan.pages),
            "A backtest": activities.Backtest(old, auditor),
            "An export": activities.Export(old, auditor),
            "A verification": activities.Verification(old, auditor),
        }
        target = simple.target(simple.OURS, server.url, busy.api_key)

        def turn(activity: activities.Activity) -> wrk.Load:
            with activity.throughout():
                return wrk.drive(target, plan.connections, plan.seconds)

        every = [wrk.drive(target, plan.connections, plan.warm_up)] if plan.warm_up else []
        loads = interleave({n: partial(turn, a) for n, a in beside.items()}, plan.short_rounds)
        every += [load for each in loads.values() for load in each]
        confirm.shares(target, every, plan.connections)
        found = confirm.logged(server, confirm.answers_of(every))

    rows, goals = [["medians of the rounds", "checks/s", "p50 ms", "p99 ms", "running"]], []
    for name, each in loads.items():
        rate, p50, p99 = (
            median(getattr(load, figure) for load in each)
            for figure in ("rate", "p50_ms", "p99_ms")
        )
        share = mean(beside[name].seen or [False])
        rows.append([name, f"{rate:,.0f}", f"{p50:.2f}", f"{p99:.2f}", f"{share:.0%}"])
        figure = f"{p99:.1f}" if share >= RUNNING else "raise --history"
        met = p99 < STALL_MS and share >= RUNNING
        goals.append(Goal(f"{name}: p99 ms", figure, f"under {STALL_MS}", met))
    heading = f"{plan.connections} connections, {plan.short_rounds} x {plan.seconds} s"
    return Finding(f"{heading}, reading {plan.history:,} entries", table(rows), goals, found)
