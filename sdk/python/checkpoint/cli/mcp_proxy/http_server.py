"""An MCP server at an address, on the streamable HTTP transport.

A request is posted once. It is never retried or redirected, so one allow is at most one run.
"""

from __future__ import annotations

import base64
import os
import queue
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from checkpoint._http import _proxy_for
from checkpoint.cli import gating
from checkpoint.cli.exits import Failure
from checkpoint.cli.mcp_proxy import messages
from checkpoint.cli.mcp_proxy.http_wire import HEADER_NAME, Events, routing_headers
from checkpoint.cli.mcp_proxy.messages import GRACE, Message, key, part

CONNECT_SECONDS = 30.0
_ATTEMPTS = 3
_FAULTS = (OSError, HTTPException, ValueError)
_OURS = re.compile(r"accept|content-(type|length)|transfer-encoding|last-event-id|mcp-.*", re.I)


def read_headers(literal: list[str], from_variables: list[str]) -> dict[str, str]:
    """Values are often secrets, so no error repeats one."""
    pairs = [(name, value.strip()) for name, _, value in (each.partition(":") for each in literal)]
    for name, _, variable in (each.partition("=") for each in from_variables):
        if not (value := os.environ.get(variable, "").strip()):
            raise Failure("--header-env takes NAME=VARIABLE, and the variable must be set.")
        pairs.append((name, value))
    for name, value in pairs:
        if not HEADER_NAME.fullmatch(name) or not re.fullmatch("[ -~]+", value):
            raise Failure("A header must look like 'Name: value', in printable ASCII.")
        if _OURS.fullmatch(name):
            raise Failure(f"The proxy sets the header {name} itself.")
    return dict(pairs)


def _address(text: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(text)
        plain = re.fullmatch("[!-~]+", text) and "@" not in url.netloc and url.port != 0
        if url.scheme in ("http", "https") and url.hostname and plain:
            return url
    raise Failure("--url must look like https://mcp.example.com/mcp. A login goes in --header.")


@dataclass(eq=False)
class _Exchange:
    """One request, from its posting to its response."""

    request: Message
    sock: socket.socket | None = None
    headed: threading.Event = field(default_factory=threading.Event)
    over: threading.Event = field(default_factory=threading.Event)


class HttpServer:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.identity = [url]
        self._url, self._headers = _address(url), headers
        self._tls = ssl.create_default_context() if self._url.scheme == "https" else None
        self._proxy = _proxy_for(self._url.netloc) if self._tls else None
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._open: dict[str | None, _Exchange] = {}
        # The headers that the handshake settled, if there was one.
        self._session: dict[str, str] = {}
        self._stateless = False
        self._schemas: dict[str, Any] = {}
        self._closed = threading.Event()

    def start(self, deliver: Callable[[bytes], None], ended: Callable[[int], None]) -> None:
        self._deliver, self._ended = deliver, ended
        self._sender = threading.Thread(target=self._send_in_order, daemon=True)
        self._sender.start()

    def send(self, message: Message) -> None:
        self._outbox.put(message)

    def abort(self) -> None:
        self._closed.set()

    def close(self) -> int:
        self._outbox.put(None)
        deadline = time.monotonic() + GRACE
        while (self._sender.is_alive() or self._open) and time.monotonic() < deadline:
            if self._closed.wait(0.02):
                break
        self._closed.set()
        if "Mcp-Session-Id" in self._session:
            with suppress(*_FAULTS), closing(self._request("DELETE", patience=2)) as connection:
                connection.getresponse().close()
        return 0

    def _request(
        self,
        method: str,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        patience: float = CONNECT_SECONDS,
    ) -> HTTPConnection:
        url, proxy = self._url, self._proxy
        host, port = url.hostname or "", url.port or (443 if self._tls else 80)
        connection: HTTPConnection
        if proxy:
            connection = HTTPSConnection(
                proxy.hostname or "", proxy.port or 80, timeout=patience, context=self._tls
            )
            login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode())
            signed = {"Proxy-Authorization": f"Basic {login.decode()}"} if proxy.username else {}
            connection.set_tunnel(host, port, signed)
        elif self._tls:
            connection = HTTPSConnection(host, port, timeout=patience, context=self._tls)
        else:
            connection = HTTPConnection(host, port, timeout=patience)
        sent = {**self._headers, "Accept": "application/json, text/event-stream", **self._session}
        if body:
            sent["Content-Type"] = "application/json"
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        try:
            connection.request(method, target, body, {**sent, **(headers or {})})
        except BaseException:
            connection.close()
            raise
        return connection

    def _send_in_order(self) -> None:
        while (message := self._outbox.get()) is not None and not self._closed.is_set():
            try:
                self._post(message)
            except _FAULTS as fault:
                self._open.pop(key(message.get("id")) if "method" in message else None, None)
                self._fail(message, f"could not be reached: {fault}")

    def _post(self, message: Message) -> None:
        method, is_request = message.get("method"), messages.is_request(message)
        if method == "initialize":
            self._session = {}
        if is_request:
            self._stateless = messages.stated_version(message) is not None
        elif method == messages.CANCELLED:
            self._hang_up(key(part(message, "params").get("requestId")))
            if self._stateless:  # There, hanging up is the cancellation.
                return
        headers = routing_headers(message, self._schemas)
        connection = self._request("POST", messages.encode(message), headers)
        if is_request:
            connection.sock.settimeout(None)  # A tool takes as long as it takes.
            self._open[key(message["id"])] = exchange = _Exchange(message, connection.sock)
            threading.Thread(target=self._await, args=(exchange, connection), daemon=True).start()
            if method == "initialize":
                exchange.headed.wait(CONNECT_SECONDS)
            return
        with closing(connection), connection.getresponse() as response:
            if response.status >= 300:
                self._rejected(message, response)
        if method == "notifications/initialized":
            threading.Thread(target=self._follow, args=(Events(), None), daemon=True).start()

    def _hang_up(self, identifier: str | None) -> None:
        if exchange := self._open.pop(identifier, None):
            exchange.over.set()
            if self._stateless and exchange.sock:
                with suppress(OSError):
                    exchange.sock.shutdown(socket.SHUT_RDWR)

    def _await(self, exchange: _Exchange, connection: HTTPConnection) -> None:
        request, events, problem = exchange.request, Events(), "sent no response"
        try:
            with closing(connection), connection.getresponse() as response:
                session = response.getheader("Mcp-Session-Id")
                if session and request["method"] == "initialize":
                    self._session = {**self._session, "Mcp-Session-Id": session}
                exchange.headed.set()
                if response.status >= 300:
                    exchange.over.set()
                    self._rejected(request, response)
                elif response.headers.get_content_type() == "text/event-stream":
                    self._stream(events, response, exchange)
                else:
                    self._receive(response.read(), exchange)
        except _FAULTS as fault:
            problem = f"broke off its answer: {fault}"
        exchange.headed.set()
        if events.last_id:
            self._follow(events, exchange)
        if not exchange.over.is_set():
            self._fail(request, f"{problem}. The request may have been carried out")
        if self._open.get(key(request["id"])) is exchange:
            self._open.pop(key(request["id"]), None)

    def _follow(self, events: Events, exchange: _Exchange | None) -> None:
        """Resume a request's stream or, with no request, listen for the server's own messages."""
        over = exchange.over if exchange else self._closed
        failures, pause = 0, events.retry if exchange else 0.0
        while not over.wait(pause) and not (exchange and failures >= _ATTEMPTS):
            failures += 1
            resume = {"Last-Event-ID": events.last_id} if events.last_id else {}
            with suppress(*_FAULTS), closing(self._request("GET", None, resume)) as connection:
                connection.sock.settimeout(None)
                with connection.getresponse() as response:
                    if response.headers.get_content_type() == "text/event-stream":
                        failures = 0
                        self._stream(events, response, exchange)
                    elif response.status < 500 and response.status not in (409, 429):
                        return
            pause = min(events.retry * (1 + failures), 30)

    def _stream(self, events: Events, response: HTTPResponse, exchange: _Exchange | None) -> None:
        for data in events.read(response):
            self._receive(data, exchange)
            if exchange and exchange.over.is_set():
                return

    def _receive(self, data: bytes, exchange: _Exchange | None) -> None:
        if not isinstance(message := messages.peek(data), dict):
            return
        if exchange and messages.answered(message) == key(exchange.request["id"]):
            self._learn(exchange.request["method"], part(message, "result"))
            exchange.over.set()
        # In valid JSON a line break is only ever white space.
        self._deliver(data.removeprefix(b"\xef\xbb\xbf").translate(None, b"\r\n"))

    def _learn(self, method: str, result: Message) -> None:
        if method == "initialize" and isinstance(version := result.get("protocolVersion"), str):
            self._session = {**self._session, "MCP-Protocol-Version": version}
        elif method == "tools/list" and isinstance(result.get("tools"), list):
            for tool in map(part, result["tools"]):
                self._schemas[str(tool.get("name"))] = tool.get("inputSchema")

    def _rejected(self, message: Message, response: HTTPResponse) -> None:
        error: Message = {}
        with suppress(*_FAULTS):
            error = part(messages.peek(response.read(1 << 20)), "error")
        if response.status == 404 and "Mcp-Session-Id" in self._session:
            # A stdio client starts a new session by starting its server again.
            self._session = {}
            self._fail(message, "has ended the session. Connect again")
            self._ended(1)
            return
        if messages.is_request(message) and type(error.get("code")) is int:
            with suppress(ValueError, RecursionError):
                answer = {"jsonrpc": "2.0", "id": message["id"], "error": error}
                self._deliver(messages.encode(answer))
                return
        problem = f"answered HTTP {response.status}"
        if response.status in (401, 403):
            problem += ". Give its credentials with --header or --header-env"
        elif place := response.getheader("Location"):
            problem += f", a redirect to {place.partition('?')[0]}. Give that address as --url"
        self._fail(message, problem)

    def _fail(self, message: Message, problem: str) -> None:
        gating.say(text := f"The MCP server at {self._url.netloc} {problem}.")
        if messages.is_request(message):
            answer = messages.error(message["id"], messages.INTERNAL_ERROR, text)
            self._deliver(messages.encode(answer))
