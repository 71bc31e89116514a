"""Starting and stopping the programs under test."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.live import ROOT, eventually


class BenchmarkError(Exception):
    """The run cannot be made, or its figures would not mean what they claim."""


def require(program: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise BenchmarkError(f"{program} is not on PATH: install your system's {program} package")
    return path


def output_of(*command: str | Path, **variables: str) -> str:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"{Path(command[0]).name} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextmanager
def serving(command: list[str], ready_url: str, log: Path, **variables: str) -> Iterator[None]:
    with open(log, "w") as output:
        process = subprocess.Popen(
            command, cwd=ROOT, env=os.environ | variables, stdout=output, stderr=output
        )

    def ready() -> bool:
        if process.poll() is not None:
            raise BenchmarkError(f"{log.stem} did not start:\n{log.read_text()}")
        try:
            return httpx.get(ready_url, trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        eventually(ready, 60)
        yield
    finally:
        process.kill()
        process.wait()
