"""An MCP server that runs as our child, on the stdio transport."""

from __future__ import annotations

import queue
import shutil
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

from checkpoint.cli import gating
from checkpoint.cli.exits import Failure
from checkpoint.cli.mcp_proxy.messages import GRACE, Message, encode


class ChildServer:
    def __init__(self, command: list[str]) -> None:
        self.identity = command
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def start(self, deliver: Callable[[bytes], None], ended: Callable[[int], None]) -> None:
        program, *arguments = self.identity
        try:
            self._process = subprocess.Popen(
                [shutil.which(program) or program, *arguments],  # Windows needs npx.cmd found.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=gating.child_environment(),
            )
        except OSError as error:
            raise Failure(f"The MCP server {program} could not start: {error.strerror}.") from None
        self._reader = threading.Thread(target=self._read, args=(deliver, ended), daemon=True)
        self._reader.start()
        threading.Thread(target=self._write, daemon=True).start()

    def send(self, message: Message) -> None:
        self._outbox.put(encode(message) + b"\n")

    def abort(self) -> None:
        self._process.terminate()

    def close(self) -> int:
        self._outbox.put(None)
        for insist in (self._process.terminate, self._process.kill):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE)
                break
            insist()
        code = self._exit_code()
        self._reader.join(1)  # A grandchild may hold the pipe open for ever.
        return code

    def _exit_code(self) -> int:
        code = self._process.wait()
        return code if code >= 0 else 128 - code

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while line := self._outbox.get():
                pipe.write(line)
                pipe.flush()

    def _read(self, deliver: Callable[[bytes], None], ended: Callable[[int], None]) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                deliver(line.rstrip(b"\r\n"))
        try:
            self._process.wait(GRACE)
        except subprocess.TimeoutExpired:
            ended(1)
        else:
            ended(self._exit_code())
