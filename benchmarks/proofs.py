"""A proof's time at two sizes, and check throughput with the signer working and held still."""

import fcntl
import random
import time
from base64 import b64decode
from functools import partial
from statistics import median
from typing import Any

from checkpoint import merkle, notes

from benchmarks.harness import history, servers, wrk
from benchmarks.harness.rounds import interleave, machine, median_ratio
from tests.support.live import LiveProject


def _head(project: LiveProject) -> notes.Head:
    answer = project.api("GET", "audit/head", timeout=600).json()
    return notes.open_head(answer["note"], answer["verifier_keys"])


def _proof_ms(project: LiveProject, head: notes.Head, number: int) -> float:
    began = time.perf_counter()
    answer = project.api("GET", f"audit/proofs/inclusion?number={number}&size={head.size}")
    took = time.perf_counter() - began
    leaf = bytes.fromhex(project.api("GET", f"audit/entries/{number}").json()["hash"])
    proof = [b64decode(each) for each in answer.json()["proof"]]
    merkle.verify_inclusion(number - 1, head.size, leaf, proof, head.root)
    return 1000 * took


def _throughput(project: LiveProject, seconds: int, rounds: int) -> list[float]:
    """The rate without the tree and with it, and the median of the rounds' ratios."""
    server, chain = project.server, _head(project).chain
    body = {"action": "transfer_funds", "payload": {"amount": 10}}
    target = wrk.Target("checkpoint", f"{server.url}/v1/check", [body], project.as_agent)

    def rate(held: bool) -> float:
        _head(project)  # What one turn left unsigned must not be charged to the next.
        with open(server.folder / "data" / "signing" / f"head-{chain}.lock") as lock:
            if held:
                fcntl.flock(lock, fcntl.LOCK_EX)
            return wrk.drive(target, 64, seconds).rate

    rates = interleave({"held": partial(rate, True), "signing": partial(rate, False)}, rounds, 0)
    return [*map(median, rates.values()), median_ratio(rates["signing"], rates["held"])]


def run(
    store: str = "sqlite",
    small: int = 100_000,
    large: int = 1_000_000,
    seconds: int = 3,
    rounds: int = 10,
) -> dict[str, Any]:
    with servers.scratch() as folder, servers.checkpoint(folder, store) as server:
        without, signing, share = _throughput(server.bootstrap(), seconds, rounds)
        logs, dice = [], random.Random(0)
        for size in (small, large):
            project = server.bootstrap()
            history.fill(server, project.slug, size)
            logs.append((project, _head(project)))
        times = [[_proof_ms(p, h, dice.randint(1, h.size)) for p, h in logs] for _ in range(40)]
    few, many = (median(column) for column in zip(*times, strict=True))
    result = {"store": store, "small": small, "large": large, "few": few, "many": many}
    ok = many <= 1.5 * few and share >= 0.9
    return result | {"without": without, "signing": signing, "share": share, "ok": ok}


def report(r: dict[str, Any]) -> str:
    return (
        f"Proofs: {r['store']}; {machine()}\n"
        f"  A proof: {r['few']:.1f} ms at {r['small']:,}, {r['many']:.1f} ms at {r['large']:,}\n"
        f"  Checks a second: {r['without']:,.0f} without the tree, {r['signing']:,.0f} with it, "
        f"{r['share']:.2f} by round\n"
        f"  Within 1.5 times, and within 10%: {'met' if r['ok'] else 'MISSED'}"
    )
