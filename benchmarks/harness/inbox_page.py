"""An open inbox without a browser: the same socket and fetches as live.js and inbox.js."""

import asyncio
import html
import json
import random
import re
from collections import defaultdict
from time import perf_counter
from typing import Any

import httpx
from websockets.asyncio.client import connect

from tests.support.sessions import COOKIE

PAGE_SIZE = 20
HEARTBEAT_SECONDS = 25
GATHER_SECONDS = 0.3
_CARD = re.compile(r'<article class="([^"]*)" id="(esc_\w+)" data-state="([^"]+)"')


def client(url: str, **options: Any) -> httpx.AsyncClient:
    # Plain HTTP on loopback: loading certificates for each of a thousand clients is only slow.
    return httpx.AsyncClient(base_url=url, timeout=90, trust_env=False, verify=False, **options)


class Page:
    def __init__(self, url: str, slug: str, session: str, show: str) -> None:
        self.url, self.slug, self.session, self.show = url, slug, session, show
        self.http = client(url, cookies={COOKIE: session})
        self.cards: dict[str, str] = {}
        self.waiting: set[str] = set()
        self.arrived: dict[str, asyncio.Future[float]] = defaultdict(asyncio.Future)
        self.ready = asyncio.Event()
        self.more = self.everything = False
        self.urgent: set[str] = set()
        self.stale: set[str] = set()
        self.wanted = asyncio.Event()
        self.later: asyncio.TimerHandle | None = None

    async def stay_open(self) -> None:
        text = (await self.http.get(f"/p/{self.slug}/inbox/?show={self.show}")).text
        self.changes = html.unescape(re.findall('data-changes="([^"]+)"', text)[0])
        self._take(text, whole=True)
        address = f"{self.url.replace('http', 'ws')}/ws/p/{self.slug}/"
        headers = {"Cookie": f"{COOKIE}={self.session}", "Origin": self.url}
        async with connect(address, additional_headers=headers, proxy=None) as socket:
            await asyncio.gather(self._listen(socket), self._fetch())

    async def approve(self, escalation_id: str) -> None:
        token = self.http.cookies["checkpoint_csrf"]
        form = {"decision": "approve", "revision": "0", "csrfmiddlewaretoken": token}
        path = f"/p/{self.slug}/inbox/{escalation_id}/"
        answer = await self.http.post(path, data=form, headers={"HX-Request": "true"})
        self._take(answer.raise_for_status().text, whole=False)
        self._refresh_soon(escalation_id)

    def _refresh_soon(self, escalation_id: str) -> None:
        if not self.stale:
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self._refresh)
        self.stale.add(escalation_id)

    def _refresh(self) -> None:
        self.urgent |= self.stale
        self.stale.clear()
        self.wanted.set()

    async def _listen(self, socket: Any) -> None:
        while True:
            try:
                message = json.loads(await asyncio.wait_for(socket.recv(), HEARTBEAT_SECONDS))
            except TimeoutError:
                await socket.send("sync")
                continue
            if message["event"] == "sync":
                if not message.get("same") or self.show == "all":
                    self._sync()
            elif "ids" in message:
                self._hear(message)

    def _hear(self, message: dict[str, Any]) -> None:
        shown = [each for each in message["ids"] if each in self.cards]
        room = not self.more and len(self.waiting) < PAGE_SIZE
        if message["yours"]:
            for each in shown:
                self._refresh_soon(each)
            self.urgent.update(set(message["ids"]) - set(shown) if room else ())
            self.wanted.set()
            around = self.more or not shown or len(self.waiting) <= len(shown)
            if not room if message["event"] == "escalation.opened" else around:
                self._sync_later(1000)
        elif shown or self.show == "all":
            self._sync_later(message["pause"])
        elif not self.cards:
            self._sync_later(message["pause"] * 5)

    def _sync(self) -> None:
        if self.later:
            self.later.cancel()
        self.later, self.everything = None, True
        self.wanted.set()

    def _sync_later(self, pause_ms: float) -> None:
        delay = pause_ms / 1000 * (0.5 + random.random())
        self.later = self.later or asyncio.get_running_loop().call_later(delay, self._sync)

    async def _fetch(self) -> None:
        while await self.wanted.wait():
            self.wanted.clear()
            whole, only = self.everything or len(self.urgent) > PAGE_SIZE, self.urgent
            self.everything, self.urgent = False, set()
            if whole or only:
                shown = "+".join(f"{i}.{s}" for i, s in self.cards.items() if whole or i in only)
                path = f"{self.changes}&shown={shown}" + (
                    "" if whole else f"&only={'+'.join(only)}"
                )
                answer = await self.http.get(path, headers={"HX-Request": "true"})
                self._take(answer.raise_for_status().text, whole)
                self.ready.set()

    def _take(self, text: str, whole: bool) -> None:
        for classes, escalation_id, state in _CARD.findall(text):
            self.cards[escalation_id] = state
            (self.waiting.add if "request-pending" in classes else self.waiting.discard)(
                escalation_id
            )
            if not self.arrived[escalation_id].done():
                self.arrived[escalation_id].set_result(perf_counter())
        if whole:
            self.more = " data-more" in text
