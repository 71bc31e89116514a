"""POST /v1/check with billing on, against the same server with billing off.

The billed project is on a limited tier, so each check is counted and compared. Its node is a
loopback port that never answers. Afterwards the count must equal the checks in its log.
"""

import socket
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import Any

from benchmarks.harness import servers, wrk
from benchmarks.harness.processes import BenchmarkError, require
from benchmarks.harness.rounds import interleave, machine, median_ratio, table
from benchmarks.harness.simple import AGENT, CALLS
from tests.support.live import Server

TARGET = 0.95
OFF, ON = "Billing off", "Billing on"


def run(
    rounds: int = 9,
    seconds: int = 3,
    warm_up: int = 2,
    connections: int = 64,
) -> dict[str, Any]:
    if min(rounds, seconds, connections) < 1:
        raise BenchmarkError("rounds, seconds and connections must each be at least 1")
    require("wrk")
    bodies = [{"action": a, "payload": payload, "agent_id": AGENT} for a, payload, _ in CALLS]
    with ExitStack() as stack:
        folder = stack.enter_context(servers.scratch())
        node = stack.enter_context(socket.socket())
        node.bind(("127.0.0.1", 0))
        billing = {
            "CHECKPOINT_TOKEN_ADDRESS": "0x" + "c0" * 20,
            "CHECKPOINT_RPC_URL": f"http://127.0.0.1:{node.getsockname()[1]}",
            "CHECKPOINT_TIER_PRICES": "bronze=0,silver=100,gold=1000",
            "CHECKPOINT_TIER_CHECKS": "bronze=1000000000",
        }
        sites, contenders = {}, {}
        for name, settings in {OFF: {}, ON: billing}.items():
            (folder / name).mkdir()
            sites[name] = site = stack.enter_context(Server(folder / name, **settings))
            target = wrk.Target(name, f"{site.url}/v1/check", bodies, site.bootstrap().as_agent)
            if warm_up:
                wrk.drive(target, connections, warm_up)
            contenders[name] = partial(wrk.drive, target, connections, seconds)
        loads = interleave(contenders, rounds)
        sites[ON].stop()
        [(counted,)] = sites[ON].sql("SELECT tally FROM ledger_chain")
        [(logged,)] = sites[ON].sql("SELECT COUNT(verdict) FROM ledger_entry")
    if counted != logged:
        raise BenchmarkError(f"{logged:,} checks were logged, but {counted:,} were counted")
    rates = {name: [load.rate for load in taken] for name, taken in loads.items()}
    ratio = median_ratio(rates[ON], rates[OFF])
    return {"ok": ratio >= TARGET, "ratio": ratio, "rates": rates, "counted": counted}


def report(result: dict[str, Any]) -> str:
    rows = [["", "checks a second", "slowest round", "fastest round"]]
    for name, rates in result["rates"].items():
        rows.append([name, *(f"{pick(rates):,.0f}" for pick in (median, min, max))])
    verdict = "met" if result["ok"] else "MISSED"
    return "\n".join(
        [
            f"Hosted checks with and without tiers, on SQLite ({machine()})",
            table(rows),
            f"  All {result['counted']:,} checks were counted, once each.",
            f"  On against off: {result['ratio']:.3f}x. Target, at least {TARGET}x: {verdict}",
        ]
    )
