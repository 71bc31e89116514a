"""The one server that is asked. Its address and key never come from a hand-off."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlencode, urlsplit

from opencheckpoint.approvals.values import encode, read_fraction
from opencheckpoint.errors import OpenCheckpointError, UsageError
from opencheckpoint.text import printable

ESCALATION_ID = re.compile(r"esc_[0-9a-f]{24}")
TIMEOUT_SECONDS = 10
MAX_ANSWER = 16 * 2**20
MAX_PAGES = 50

Json = dict[str, Any]


class ServerError(OpenCheckpointError):
    """No usable answer came. `code` is the server's own, if it gave one."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(printable(message))
        self.status, self.code = status, code


class _NoRedirects(request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        return None


def _setting(given: str | None, name: str) -> str:
    return (os.environ.get(name, "") if given is None else given).strip()


class Server:
    """A Checkpoint server, and the agent key and agent id with which to ask it."""

    def __init__(
        self, base_url: str | None = None, api_key: str | None = None, agent_id: str | None = None
    ) -> None:
        self.base_url = _setting(base_url, "CHECKPOINT_BASE_URL").rstrip("/")
        self._key = _setting(api_key, "CHECKPOINT_API_KEY")
        self.agent_id = _setting(agent_id, "CHECKPOINT_AGENT_ID") or None
        if not self.base_url or not self._key:
            raise UsageError("Set CHECKPOINT_BASE_URL and CHECKPOINT_API_KEY to ask a server.")
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", self.base_url):
            raise UsageError("The server's address must look like https://checkpoint.example.com.")
        if not re.fullmatch(r"[!-~]+", self._key):
            raise UsageError("The API key holds a space or a character that no key has.")
        # Without TLS, a proxy would read the key.
        proxies = request.ProxyHandler(None if self.base_url.startswith("https") else {})
        self._opener = request.build_opener(_NoRedirects, proxies)

    def open_escalations(self) -> Iterator[Json]:
        query = {"agent_id": self.agent_id}
        for _ in range(MAX_PAGES):
            page = self._ask("escalations", "results", query=query)
            yield from page["results"]
            if not page.get("next"):
                return
            # Only the cursor is taken: the link's host is whatever a proxy told the server.
            query["cursor"] = parse_qs(urlsplit(page["next"]).query).get("cursor", [""])[0]
        raise ServerError(f"This agent has more than {MAX_PAGES} pages of open requests.")

    def record(self, escalation_id: str, check: Json | None = None) -> Json | None:
        """None if this key has no such escalation. Given a check, the answer has `matches`."""
        route = _route(escalation_id, "record" if check is None else "compare")
        try:
            return self._ask(route, "masked", check)
        except ServerError as error:
            if error.code == "not_found":
                return None
            if check is not None and error.status in (400, 413):
                # What is no valid check cannot be the one that was approved.
                found = self.record(escalation_id)
                return found and found | {"matches": False}
            raise

    def allowed(self, action: str, since: str | None) -> list[Json]:
        """This key's latest checks of the action that were allowed."""
        query = {"action": action, "verdict": "allow", "agent_id": self.agent_id, "since": since}
        try:
            return list(self._ask("audit/entries", "results", query=query)["results"])
        except ServerError as error:
            if error.status == 400:
                return []
            raise

    def check(self, body: Json) -> Json:
        return self._ask("check", "verdict", body)

    def report(self, escalation_id: str, outcome: str) -> None:
        """Say that an approved run "succeeded" or "failed"."""
        self._ask(_route(escalation_id, "outcome"), "status", {"outcome": outcome})

    def _ask(
        self,
        route: str,
        expected: str,
        body: Json | None = None,
        query: Mapping[str, str | None] | None = None,
    ) -> Json:
        given = urlencode({name: value for name, value in (query or {}).items() if value})
        url = f"{self.base_url}/v1/{route}" + (f"?{given}" if given else "")
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        data = None if body is None else encode(body).encode()
        try:
            try:
                asked = request.Request(url, data, headers)
                response = self._opener.open(asked, timeout=TIMEOUT_SECONDS)
            except HTTPError as refusal:
                response = refusal
            with response:
                status, raw = response.status, response.read(MAX_ANSWER)
        except (OSError, HTTPException, ValueError) as error:
            raise ServerError(f"{self.base_url} gave no answer: {error}") from None
        if 300 <= status < 400:
            raise ServerError(f"{self.base_url} redirects. Set the server's final address.", status)
        try:
            answer = json.loads(raw, parse_float=read_fraction)
            if status == 200 and expected in answer.keys():  # noqa: SIM118
                return dict(answer)
            code, message = answer["error"]["code"], answer["error"]["message"]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            code, message = None, "That is not an answer of Checkpoint's."
        raise ServerError(f"{self.base_url} answered {status}: {message}", status, code)


def _route(escalation_id: str, last: str) -> str:
    if not ESCALATION_ID.fullmatch(escalation_id):
        raise UsageError("An escalation's id is esc_ and 24 hexadecimal digits.")
    return f"escalations/{escalation_id}/{last}"
