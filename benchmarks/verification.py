"""Full verification against a bare loop that reads and hashes the same rows, at two sizes."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import ExitStack
from hashlib import sha256
from typing import Any

import django

from benchmarks.harness import history
from ledger import sql
from tests.support.live import fresh_database

TARGET, SHARE, MEMORY_GROWTH = 150_000, 0.5, 1.15


def bare(chain: str, size: int) -> None:
    page = (
        "SELECT body, salt, content FROM ledger_entry "
        "WHERE chain_id = ? AND number > ? AND number <= ? ORDER BY number"
    )
    for after in range(0, size, 1000):
        for body, salt, content in sql.run(page, (chain, after, after + 1000)):
            sha256(b"\x00" + body).hexdigest()
            if content is not None:
                sha256(salt + content.encode()).hexdigest()


def measure(entries: int) -> bool:
    from django.core.management import call_command
    from django.db import connections

    from audit.integrity.verifier import verify
    from audit.proofs.selectors import size_of
    from audit.proofs.signing import sign
    from tests.support.world import World

    call_command("migrate", verbosity=0)
    project, peaks, fast = World("bench").project, [], True
    for count in (entries // 4, entries - entries // 4):
        history.fill_here(project.slug, count)
        while (head := sign(project)) and head.size < size_of(project.chain_id):
            pass
        ours = loop = float("inf")
        for _ in range(7):
            start = time.perf_counter()
            state = verify(project)
            middle = time.perf_counter()
            bare(project.chain_id, state.entries)
            ours, loop = min(ours, middle - start), min(loop, time.perf_counter() - middle)
        if not state.ok or state.trusted != state.entries:
            raise SystemExit(f"The log was not verified up to a signed head. {state.detail}")
        tracemalloc.start()
        verify(project)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        rate = state.entries / ours
        fast = fast and (rate >= TARGET or loop / ours >= SHARE)
        print(
            f"{state.entries:,} entries: {rate:,.0f} a second, {loop / ours:.2f} of the bare "
            f"loop's rate, peak Python heap {peaks[-1] / 2**20:.1f} MiB"
        )
    connections.close_all()
    return fast and peaks[1] <= peaks[0] * MEMORY_GROWTH


def run(store: str = "sqlite", entries: int = 400_000) -> dict[str, Any]:
    """In a process of its own, since it sets Django up for one store."""
    command = [sys.executable, "-m", __name__, "--store", store, "--entries", str(entries)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return {"ok": done.returncode == 0, "printed": f"Verification: {store}\n{done.stdout}"}


def report(result: dict[str, Any]) -> str:
    return str(result["printed"]).rstrip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=400_000)
    parser.add_argument("--store", choices=["sqlite", "postgres"], default="sqlite")
    options = parser.parse_args()
    with ExitStack() as stack:
        os.environ["CHECKPOINT_DATA_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ["DJANGO_SETTINGS_MODULE"] = "checkpoint_site.settings"
        for name in ("DATABASE_URL", "REDIS_URL"):
            os.environ.pop(name, None)
        if options.store == "postgres":
            os.environ["DATABASE_URL"] = stack.enter_context(fresh_database())
        django.setup()
        met = measure(options.entries)
    print("Target met." if met else "Target missed.")
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
