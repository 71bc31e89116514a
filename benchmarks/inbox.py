"""How quickly a request reaches its approver, and a decision its agent, on a busy server.

    scripts/bench inbox [--mode embedded] [--inboxes 20 --agents 100 --samples 20 --backlog 1000]

"Check to card" runs from sending the check until the card's HTML has reached the last approver of
its group. "Click to agent" runs from sending the vote until the agent's second check is allowed.
A browser's painting is not included. Requests start at a fixed rate, whether or not earlier ones
are done. Every tenth group also has someone watching All. The scaled mode needs the services of
`scripts/services start`. The clients share the machine with the server.
"""

import asyncio
import gc
import json
import math
import os
import resource
from collections.abc import Coroutine
from contextlib import closing
from itertools import count
from statistics import median
from time import perf_counter
from typing import Any

import httpx

from benchmarks.harness.inbox_page import PAGE_SIZE, Page, client
from benchmarks.harness.processes import BenchmarkError
from benchmarks.harness.servers import scratch
from tests.support.live import Server, eventually
from tests.support.sessions import COOKIE

TARGET_MS = 100
GROWTH_TARGET = 1.5
FEW = 100
_amounts = count(30000)


def run(
    mode: str = "both",
    inboxes: int = 200,
    agents: int = 1000,
    group: int = 2,
    samples: int = 100,
    per_second: float = 2.0,
    backlog: int = 10_000,
) -> dict[str, Any]:
    if mode not in ("embedded", "scaled", "both"):
        raise BenchmarkError(f"the mode must be embedded, scaled or both, not {mode!r}")
    if not 0 < group <= inboxes or agents / (inboxes // group) > PAGE_SIZE - 2:
        raise BenchmarkError("new cards would not fit on the first page: use more inboxes")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    modes: dict[str, Any] = {}
    for name in ("embedded", "scaled") if mode == "both" else (mode,):
        with scratch() as folder, _installation(name, folder) as server:
            seeded = _seed(server, "busy", inboxes, group, agents // 500 + 1, 0)
            load = _under_load(server.url, seeded, group, agents, samples, per_second)
            modes[name] = {"ms": asyncio.run(load), "open": _opening(server, backlog)}
    ok = all(
        all(p95 <= TARGET_MS for _, p95 in each["ms"].values())
        and all(many <= few * GROWTH_TARGET for few, many in each["open"].values())
        for each in modes.values()
    )
    setting = f"{inboxes} inboxes in groups of {group}, {agents:,} agents waiting, {per_second}/s"
    return {"ok": ok, "setting": setting, "backlog": backlog, "modes": modes}


def report(result: dict[str, Any]) -> str:
    lines = [f"The inbox: {result['setting']}"]
    for mode, each in result["modes"].items():
        for name, (p50, p95) in each["ms"].items():
            lines.append(f"  {mode:<10}{name:<16}p50 {p50:6.1f} ms   p95 {p95:6.1f} ms")
        for name, (few, many) in each["open"].items():
            sizes = f"{few:.1f} ms with {FEW}, {many:.1f} ms with {result['backlog']:,}"
            lines.append(f"  {mode:<10}{'open, ' + name:<16}{sizes}   {many / few:.2f}x")
    verdict = "met" if result["ok"] else "MISSED"
    return "\n".join([*lines, f"  Targets, {TARGET_MS} ms and {GROWTH_TARGET}x: {verdict}"])


def _installation(mode: str, folder: Any) -> Any:
    from tests.support.fixtures import running_scaled

    if mode == "embedded":
        return Server(folder)
    if not (os.environ.get("TEST_POSTGRES_URL") and os.environ.get("TEST_REDIS_URL")):
        raise BenchmarkError('the scaled mode needs: eval "$(scripts/services start)"')
    return running_scaled(folder)


def _seed(server: Server, *arguments: Any) -> Any:
    code = f"import benchmarks.harness.inbox_seed as s; print(s.json.dumps(s.seed{arguments!r}))"
    done = server.manage("shell", "-v", "0", "-c", code)
    if done.returncode:
        raise BenchmarkError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


async def _ask(agent: httpx.AsyncClient, body: dict[str, Any], verdict: str) -> Any:
    answer = (await agent.post("/v1/check", json=body)).raise_for_status().json()
    if answer["verdict"] != verdict:
        raise BenchmarkError(f"expected {verdict}, but a check was answered {answer}")
    return answer["escalation"]


async def _wait(agent: httpx.AsyncClient, escalation_id: str) -> None:
    path = f"/v1/escalations/{escalation_id}?wait=60"
    while (await agent.get(path)).raise_for_status().json()["status"] == "pending":
        pass


async def _stand_by(agent: httpx.AsyncClient, escalation_id: str) -> None:
    """`_wait` on a bare socket: a thousand httpx clients would be timed as the server's delay."""
    await agent.aclose()
    host, key = agent.base_url.host, agent.headers["Authorization"]
    request = f"GET /v1/escalations/{escalation_id}?wait=60 HTTP/1.1\r\n"
    request += f"Host: {host}\r\nAuthorization: {key}\r\n\r\n"
    reader, writer = await asyncio.open_connection(host, agent.base_url.port)
    with closing(writer):
        while True:
            writer.write(request.encode())
            if b'"status":"pending"' not in (answer := await reader.readuntil(b"}")):
                raise BenchmarkError(f"a waiting agent was answered {answer!r}")


async def _under_load(
    url: str, seeded: Any, group: int, agents: int, samples: int, per_second: float
) -> dict[str, tuple[float, float]]:
    pages = [Page(url, "busy", session, "mine") for session in seeded["sessions"]]
    teams = [pages[start : start + group] for start in range(0, len(pages), group)]
    for team in teams[::10] if group > 1 else ():
        team.pop().show = "all"
    background: list[asyncio.Task[None]] = []
    to_card: list[float] = []
    to_agent: list[float] = []

    def keep(work: Coroutine[Any, Any, None]) -> None:
        background.append(asyncio.create_task(work))

    def new_agent(n: int) -> tuple[httpx.AsyncClient, dict[str, Any]]:
        key = seeded["keys"][n % len(seeded["keys"])]
        payload = {"amount": next(_amounts), "currency": "USD", "recipient": f"Supplier {n}"}
        body = {"action": f"pay_{n % len(teams)}", "payload": payload, "agent_id": f"agent-{n}"}
        return client(url, headers={"Authorization": f"Bearer {key}"}), body

    async def sample(n: int) -> None:
        await asyncio.sleep(n / per_second)
        (agent, body), team = new_agent(n), teams[n % len(teams)]
        started = perf_counter()
        asked = (await _ask(agent, body, "escalate"))["id"]
        waiting = asyncio.create_task(_wait(agent, asked))
        shown = await asyncio.wait_for(asyncio.gather(*(p.arrived[asked] for p in team)), 60)
        to_card.append(max(shown) - started)
        await asyncio.sleep(1.25)  # The approver reads it.
        started = perf_counter()
        click = asyncio.create_task(team[0].approve(asked))
        await asyncio.wait_for(waiting, 60)
        await _ask(agent, body, "allow")
        to_agent.append(perf_counter() - started)
        await click
        await agent.aclose()

    try:
        for n in range(agents):
            agent, body = new_agent(n)
            keep(_stand_by(agent, (await _ask(agent, body, "escalate"))["id"]))
        for page in pages:
            keep(page.stay_open())
            await asyncio.wait_for(page.ready.wait(), 60)
        # A collection over a thousand clients in this process would be timed as the server's.
        gc.freeze()
        await asyncio.sleep(2)
        await asyncio.gather(*map(sample, range(samples)))
    except TimeoutError:
        raise BenchmarkError("a card or a decision did not arrive within a minute") from None
    finally:
        ended = [task for task in background if task.done()]
        for task in background:
            task.cancel()
        await asyncio.gather(*background, return_exceptions=True)
        if ended:
            raise BenchmarkError(f"an inbox or an agent dropped out: {ended[0].exception()!r}")
    return {"check to card": _spread(to_card), "click to agent": _spread(to_agent)}


def _spread(seconds: list[float]) -> tuple[float, float]:
    return median(seconds) * 1000, sorted(seconds)[math.ceil(len(seconds) * 0.95) - 1] * 1000


def _opening(server: Server, backlog: int) -> dict[str, list[float]]:
    """The page's time for the approver who has the whole queue, and for one who has none of it."""
    sizes = {"few": FEW, "many": backlog}
    sessions = {slug: _seed(server, slug, 2, 1, 0, n)["sessions"] for slug, n in sizes.items()}
    undelivered = "SELECT 1 FROM notifications_message WHERE state = 'pending' LIMIT 1"
    eventually(lambda: not server.sql(undelivered), 900)
    result = {}
    for name, person, cards in [("asked", 0, PAGE_SIZE), ("not asked", 1, 0)]:
        times: dict[str, list[float]] = {slug: [] for slug in sizes}
        for _ in range(15):
            for slug, taken in times.items():
                cookie, started = f"{COOKIE}={sessions[slug][person]}", perf_counter()
                page = server.http.get(f"/p/{slug}/inbox/", headers={"Cookie": cookie})
                taken.append((perf_counter() - started) * 1000)
                if page.raise_for_status().text.count("<article") != cards:
                    raise BenchmarkError(f"the inbox did not show {cards} cards")
        result[name] = [median(taken) for taken in times.values()]
    return result
