"""Starting and stopping the programs under test."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from tests.support.live import ROOT, Server, eventually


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


def in_django(server: Server, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a new process with the server's settings. JSON goes in and out."""
    module = function.__module__
    code = f"import json, {module}; print(json.dumps({module}.{function.__name__}(*{arguments!r})))"
    done = server.manage("shell", "-v", "0", "-c", code)
    if done.returncode:
        raise BenchmarkError(f"{function.__name__} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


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
