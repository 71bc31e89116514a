"""What people do on a server while agents use it, each through the real pages or API."""

import asyncio
import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from benchmarks.harness.inbox_page import Page, client
from benchmarks.harness.processes import BenchmarkError
from tests.support.live import LiveProject, eventually
from tests.support.sessions import COOKIE

# The live tail's period, and the shortest at which the overview reloads.
REFRESH_SECONDS = 2


class Activity:
    """By itself, nothing. `work` does the thing once, or until `ending`, and calls `_note`."""

    def __init__(self, project: LiveProject, session: str) -> None:
        self.project, self.server, self.session = project, project.server, session
        self.running, self.ending = threading.Event(), threading.Event()
        # A job spends its first second starting Python, which is not what is to be measured.
        self.under_way = threading.Event()
        # Whether it was running, each time that was looked at during a load.
        self.seen: list[bool] = []

    def work(self) -> None:
        self._note()
        self.ending.wait()

    def _note(self, under_way: bool = True) -> None:
        self.running.set()
        if under_way:
            self.under_way.set()

    @contextmanager
    def throughout(self) -> Iterator[None]:
        """Enter once it is under way. It starts again whenever it finishes."""
        self.ending.clear()
        self.under_way.clear()
        with ThreadPoolExecutor(2) as pool:
            try:
                working = pool.submit(self._repeat)
                eventually(self.under_way.is_set, 180)
                pool.submit(self._watch, working)
                yield
            finally:
                self.ending.set()
        working.result()

    def _repeat(self) -> None:
        while not self.ending.is_set():
            try:
                self.work()
            finally:
                self.running.clear()
                self.under_way.set()

    def _watch(self, working: "Future[None]") -> None:
        while not self.ending.wait(0.05) and not working.done():
            self.seen.append(self.running.is_set())

    def _post(self, path: str, **form: str) -> None:
        token = secrets.token_hex(16)
        answer = httpx.post(
            f"{self.server.url}/p/{self.project.slug}/{path}",
            data=form | {"csrfmiddlewaretoken": token},
            cookies={COOKIE: self.session, "checkpoint_csrf": token},
            timeout=60,
            trust_env=False,
            verify=False,
        )
        if answer.status_code != 302 or "/p/" not in answer.headers["location"][:3]:
            raise BenchmarkError(f"{path} answered {answer.status_code}")


class Backtest(Activity):
    def work(self) -> None:
        self._post("policy/backtest/start/", period="all")
        latest = "SELECT id, status, percent FROM backtest_backtest ORDER BY id DESC LIMIT 1"
        while (job := self.server.sql(latest)[0])[1] in ("queued", "running"):
            if job[1] == "running":
                self._note(job[2] > 0)
            if self.ending.wait(0.05):
                self._post("policy/backtest/cancel/", job=str(job[0]))
        if job[1] != ("cancelled" if self.ending.is_set() and job[1] != "done" else "done"):
            raise BenchmarkError(f"the backtest is {job[1]}")


class Verification(Activity):
    def work(self) -> None:
        """It cannot be cancelled, so this lasts until the whole log has been read."""
        self._post("audit/integrity/verify/")
        wanted = "SELECT heard_at, percent FROM integrity_verification WHERE wanted"
        while rows := self.server.sql(wanted):
            if rows[0][0]:
                self._note(rows[0][1] > 0)
            time.sleep(0.05)


class Export(Activity):
    def work(self) -> None:
        url = f"{self.server.url}/v1/projects/{self.project.slug}/audit/entries.jsonl"
        headers = {"Authorization": f"Bearer {self.project.token('admin')}"}
        with self.server.http.stream("GET", url, headers=headers, timeout=180) as answer:
            for _ in answer.raise_for_status().iter_raw():
                self._note()
                if self.ending.is_set():
                    return


class Pages(Activity):
    """So many each of the overview, the live history and the inbox, with a new card each second."""

    def __init__(self, project: LiveProject, session: str, each: int) -> None:
        super().__init__(project, session)
        self.each = each

    def work(self) -> None:
        asyncio.run(self._browse())

    async def _browse(self) -> None:
        url, slug = self.server.url, self.project.slug
        inboxes = [Page(url, slug, self.session, "all") for _ in range(self.each)]
        paths = [f"/p/{slug}/overview/", f"/p/{slug}/audit/?live=1&seen=1"] * self.each
        async with client(url, cookies={COOKIE: self.session}) as http:
            jobs = [page.stay_open() for page in inboxes] + [self._escalate(http)]
            jobs += [self._reload(http, path, n / len(paths)) for n, path in enumerate(paths)]
            tasks = [asyncio.create_task(job) for job in jobs]
            while not self.ending.is_set() and not any(task.done() for task in tasks):
                if all(page.ready.is_set() for page in inboxes):
                    self._note()
                await asyncio.sleep(0.05)
            failed = [task.exception() for task in tasks if task.done()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await asyncio.gather(*(page.http.aclose() for page in inboxes))
        if failed:
            raise BenchmarkError(f"an open page failed: {failed[0]!r}")

    async def _reload(self, http: httpx.AsyncClient, path: str, phase: float) -> None:
        await asyncio.sleep(phase * REFRESH_SECONDS)
        while True:
            due = time.monotonic() + REFRESH_SECONDS
            (await http.get(path, headers={"HX-Request": "true"})).raise_for_status()
            await asyncio.sleep(due - time.monotonic())

    async def _escalate(self, http: httpx.AsyncClient) -> None:
        while True:
            payload = {"amount": 80_000, "recipient": secrets.token_hex(4)}
            body = {"action": "transfer_funds", "payload": payload}
            answer = await http.post("/v1/check", json=body, headers=self.project.as_agent)
            if answer.json().get("verdict") != "escalate":
                raise BenchmarkError(f"a check did not escalate: {answer.text}")
            await asyncio.sleep(1)
