"""Our server, and the no-op application that shows the ceiling of its HTTP stack."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.harness.processes import BenchmarkError, output_of, serving
from tests.support.live import ROOT, Server, free_port


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder on the checkout's disk: /tmp may be memory, where a sync costs nothing."""
    (ROOT / ".cache").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / ".cache") as folder:
        yield Path(folder)


@contextmanager
def _postgres() -> Iterator[str]:
    script, name = ROOT / "scripts" / "services", f"bench-{os.getpid()}"
    exports = output_of(script, "start", SERVICES_NAME=name)
    try:
        yield dict(word.split("=") for word in exports.split()[1:])["TEST_POSTGRES_URL"]
    finally:
        output_of(script, "stop", SERVICES_NAME=name)


@contextmanager
def checkpoint(folder: Path, store: str = "sqlite") -> Iterator[Server]:
    """`manage.py serve` with its default settings, in one process."""
    if store not in {"sqlite", "postgres"}:
        raise BenchmarkError(f"the store must be sqlite or postgres, not {store!r}")
    with ExitStack() as stack:
        settings = {}
        if store == "postgres":
            settings["DATABASE_URL"] = f"{stack.enter_context(_postgres())}/postgres"
        yield stack.enter_context(Server(folder, **settings))


@contextmanager
def no_op(folder: Path) -> Iterator[str]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "uvicorn", "benchmarks.harness.no_op:application"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--lifespan", "off"]
    with serving([*command, "--no-access-log", "--no-server-header"], url, folder / "no-op.out"):
        yield url
