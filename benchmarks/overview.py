"""The overview's time to load as the log grows tenfold. The checks all fall in the present."""

import time
from statistics import median
from typing import Any

from benchmarks.harness import history, servers
from benchmarks.harness.rounds import machine, table
from tests.support.live import Server, eventually
from tests.support.sessions import COOKIE, sessions

GROWTH = 1.5
ROUNDS = 25
_BEHIND = (
    "SELECT 1 FROM projects_project p JOIN ledger_chain c ON c.id = p.chain_id "
    "LEFT JOIN overview_progress o ON o.project_id = p.id WHERE c.size > COALESCE(o.counted, 0)"
)


def _measure(server: Server, sizes: tuple[int, int]) -> list[float]:
    pages = []
    for size in sizes:
        project = server.bootstrap()
        history.fill(server, project.slug, size)
        cookie = f"{COOKIE}={sessions(project, 'admin')['admin']}"
        pages.append((f"/p/{project.slug}/overview/?period=month", {"Cookie": cookie}))
    eventually(lambda: not server.sql(_BEHIND), 600)
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for (path, headers), taken in zip(pages, times, strict=True):
            start = time.perf_counter()
            server.http.get(path, headers=headers).raise_for_status()
            taken.append((time.perf_counter() - start) * 1000)
    return [median(taken) for taken in times]


def run(small: int = 100_000, large: int = 1_000_000, store: str = "both") -> dict[str, Any]:
    stores = {}
    for name in ("sqlite", "postgres") if store == "both" else (store,):
        with servers.scratch() as folder, servers.checkpoint(folder, name) as server:
            stores[name] = _measure(server, (small, large))
    ok = all(after <= GROWTH * before for before, after in stores.values())
    return {"sizes": (small, large), "stores": stores, "ok": ok}


def report(result: dict[str, Any]) -> str:
    rows = [["store", *(f"ms at {size:,}" for size in result["sizes"]), "ratio"]]
    for name, (before, after) in result["stores"].items():
        rows.append([name, f"{before:.1f}", f"{after:.1f}", f"{after / before:.2f}"])
    outcome = "met" if result["ok"] else "MISSED"
    return f"Overview; {machine()}\n{table(rows)}\n  At most {GROWTH} times as long: {outcome}"
