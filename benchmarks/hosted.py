"""POST /v1/check against Cerbos, with the same rules, calls and load generator.

Our server syncs each entry before it answers; Cerbos queues its entry and answers at once. Then our
server is killed, and every answer that wrk received must be in the log with the same verdict.
"""

import re
from collections import Counter
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import Any

import httpx
from checkpoint.entries import log_id

from benchmarks.harness import cerbos, servers, wrk
from benchmarks.harness.processes import BenchmarkError, require
from benchmarks.harness.rounds import interleave, machine, median_ratio, table
from tests.support.live import Server

# The target is set for 64 connections on SQLite. Other runs only report their ratio.
TARGET = 1.25
AGENT = "payment-agent"
OURS, CERBOS, NO_OP = "Checkpoint", f"Cerbos {cerbos.VERSION}", "ASGI no-op"

# action, field, limit, verdict
LIMITS = [
    ("transfer_funds", "amount", 25_000, "escalate"),
    ("export_records", "pii_rows", 10_000, "stop"),
    ("issue_refund", "amount", 500, "escalate"),
    ("delete_rows", "rows", 1_000, "stop"),
]
Call = tuple[str, dict[str, Any], str]  # action, payload, verdict
CALLS: list[Call] = [
    ("transfer_funds", {"amount": 1_200, "currency": "USD", "recipient": "Acme Supplies"}, "allow"),
    ("issue_refund", {"amount": 40, "currency": "USD", "order": "A-1042"}, "allow"),
    ("export_records", {"table": "customers", "pii_rows": 45_000}, "stop"),
    ("delete_rows", {"table": "sessions", "rows": 12}, "allow"),
]
ESCALATED: Call = ("transfer_funds", {"amount": 80_000, "recipient": "Northwind"}, "escalate")
# Cerbos has no third verdict.
EFFECTS = {"allow": "ALLOW", "stop": "DENY", "escalate": "DENY"}


def _policy() -> dict[str, Any]:
    rules = [
        {"action": action, "when": f"{field} > {limit}", "verdict": verdict}
        | ({"to": "cfo"} if verdict == "escalate" else {})
        for action, field, limit, verdict in LIMITS
    ]
    return {"rules": rules}


def _our_target(name: str, url: str, key: str, calls: list[Call]) -> wrk.Target:
    bodies = [{"action": a, "payload": payload, "agent_id": AGENT} for a, payload, _ in calls]
    return wrk.Target(name, f"{url}/v1/check", bodies, {"Authorization": f"Bearer {key}"})


def _cerbos_target(url: str, calls: list[Call]) -> wrk.Target:
    bodies = [cerbos.request(AGENT, action, payload) for action, payload, _ in calls]
    return wrk.Target(CERBOS, url, bodies, {}, "cerbosCallId", '"EFFECT_([A-Z]+)"')


def _confirm_verdicts(target: wrk.Target, expected: list[str]) -> None:
    for body, verdict in zip(target.bodies, expected, strict=True):
        answer = httpx.post(target.url, json=body, headers=target.headers, trust_env=False)
        if re.findall(target.verdict_pattern, answer.text) != [verdict]:
            raise BenchmarkError(f"{target.name} should say {verdict} to {body}: {answer.text}")


def _confirm_shares(name: str, loads: list[wrk.Load], expected: list[str], in_flight: int) -> None:
    """wrk cannot pair an answer with its request, but it sends each call equally often."""
    for load in loads:
        seen = Counter(verdict for _, verdict in load.answers)
        for verdict in {*seen, *expected}:
            due = len(load.answers) * expected.count(verdict) / len(expected)
            if verdict not in expected or abs(seen[verdict] - due) > in_flight + len(expected):
                raise BenchmarkError(f"{name} gave the wrong verdicts under load: {dict(seen)}")


def _confirm_logged(server: Server, answers: list[tuple[str, str]]) -> None:
    # Killed, not stopped: a shutdown could flush what had been answered too early.
    server.processes["server"].kill()
    server.stop()
    rows = server.sql("SELECT chain_id, number, verdict FROM ledger_entry")
    logged = {(log_id(chain, number), verdict) for chain, number, verdict in rows}
    # Counting distinct matches also catches two answers that claim one entry.
    if lost := len(answers) - len(logged.intersection(answers)):
        raise BenchmarkError(f"{lost:,} of {len(answers):,} answers have no entry of their own")
    verified = server.manage("verify_audit")
    if verified.returncode:
        raise BenchmarkError(f"the log does not verify: {verified.stdout}{verified.stderr}")


def run(
    rounds: int = 5,
    seconds: int = 5,
    warm_up: int = 2,
    connections: int = 64,
    store: str = "sqlite",
    escalations: bool = False,
) -> dict[str, Any]:
    """With `escalations`, every fifth call asks again about a pending escalation."""
    if min(rounds, seconds, connections) < 1:
        raise BenchmarkError("rounds, seconds and connections must each be at least 1")
    require("wrk")
    every_call = [*CALLS, ESCALATED]
    calls = every_call if escalations else CALLS
    with ExitStack() as stack:
        folder = stack.enter_context(servers.scratch())
        denials = [(action, f"R.attr.{field} > {limit}") for action, field, limit, _ in LIMITS]
        cerbos_url = stack.enter_context(cerbos.running(folder, denials))
        no_op_url = stack.enter_context(servers.no_op(folder))
        server = stack.enter_context(servers.checkpoint(folder, store))
        key = server.bootstrap(_policy()).api_key

        verdicts = [verdict for _, _, verdict in every_call]
        effects = [EFFECTS[verdict] for verdict in verdicts]
        _confirm_verdicts(_our_target(OURS, server.url, key, every_call), verdicts)
        _confirm_verdicts(_cerbos_target(cerbos_url, every_call), effects)

        targets = [
            _our_target(OURS, server.url, key, calls),
            _cerbos_target(cerbos_url, calls),
            _our_target(NO_OP, no_op_url, key, calls),
        ]
        warm = {t.name: [wrk.drive(t, connections, warm_up)] if warm_up else [] for t in targets}
        turns = {t.name: partial(wrk.drive, t, connections, seconds) for t in targets}
        loads = interleave(turns, rounds)

        _confirm_shares(OURS, loads[OURS], verdicts[: len(calls)], connections)
        _confirm_shares(CERBOS, loads[CERBOS], effects[: len(calls)], connections)
        answers = [answer for load in warm[OURS] + loads[OURS] for answer in load.answers]
        _confirm_logged(server, answers)

    ratio = median_ratio(*([load.rate for load in loads[name]] for name in (OURS, CERBOS)))
    judged = (store, connections) == ("sqlite", 64)
    return {
        "setting": f"{store}, {connections} connections, {rounds} x {seconds} s",
        "loads": loads,
        "ratio_to_cerbos": ratio,
        "answers_in_log": len(answers),
        "judged": judged,
        "ok": ratio >= TARGET or not judged,
    }


def report(result: dict[str, Any]) -> str:
    rows = [["medians of the rounds", "checks/s", "slowest", "fastest", "p50 ms", "p99 ms"]]
    for name, loads in result["loads"].items():
        rates = [load.rate for load in loads]
        rows.append(
            [
                name,
                *(f"{pick(rates):,.0f}" for pick in (median, min, max)),
                f"{median(load.p50_ms for load in loads):.2f}",
                f"{median(load.p99_ms for load in loads):.2f}",
            ]
        )
    target = f" (at least {TARGET}: {'met' if result['ok'] else 'MISSED'})"
    return (
        f"Hosted checks: {result['setting']}; {machine()}\n{table(rows)}\n"
        f"  Checkpoint / Cerbos: {result['ratio_to_cerbos']:.2f}"
        f"{target if result['judged'] else ''}\n"
        f"  All {result['answers_in_log']:,} answers are in the log, and the log verifies."
    )
