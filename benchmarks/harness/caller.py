"""One caller on a bare kept-alive socket: the least that a client can cost."""

import json
import os
import socket
from time import perf_counter
from urllib.parse import urlsplit

from benchmarks.harness import wrk
from benchmarks.harness.processes import BenchmarkError


class Caller:
    """Sends a target's calls in turn, each with an Idempotency-Key, as the SDKs do."""

    def __init__(self, target: wrk.Target) -> None:
        url, self._target = urlsplit(target.url), target
        self._socket = socket.create_connection((url.hostname, url.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._head = f"POST {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\n"
        self._head += "".join(f"{name}: {value}\r\n" for name, value in target.headers.items())
        self.answers: list[wrk.Answer] = []

    def close(self) -> None:
        self._socket.close()

    def call(self) -> float:
        """Milliseconds from sending to the last byte. Writing and reading JSON are not timed."""
        turn = len(self.answers) % len(self._target.bodies)
        body = json.dumps(self._target.bodies[turn])
        request = (
            f"{self._head}Idempotency-Key: {os.urandom(16).hex()}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()
        received, began = b"", perf_counter()
        self._socket.sendall(request)
        while not received.endswith(b"}"):
            if not (more := self._socket.recv(65536)):
                raise BenchmarkError(f"{self._target.name} was cut off after {received!r}")
            received += more
        taken = (perf_counter() - began) * 1000
        answer = json.loads(received.partition(b"\r\n\r\n")[2])
        if answer.get("verdict") != self._target.expected[turn]:
            raise BenchmarkError(f"{self._target.name} was answered {answer} to {body}")
        self.answers.append((answer["log_id"], answer["verdict"]))
        return taken
