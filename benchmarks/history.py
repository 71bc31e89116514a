"""The history page under each indexed filter, on a short log and a long one, in the same run.

scripts/bench history [--store postgres] [--small N] [--large N]
"""

import secrets
import time
from contextlib import ExitStack
from statistics import median
from typing import Any

import httpx

from benchmarks.backtest import LIVE
from benchmarks.harness import history, servers
from benchmarks.harness.processes import BenchmarkError
from benchmarks.harness.rounds import machine, table
from tests.support.live import Server, fresh_database

GROWTH = 1.5
QUERIES = (
    "verdict=stop", "action=issue_refund", "agent=support-agent", "agent=nobody",
    "kind=policy.published", "person=nobody@example.com", "agent=support-agent&since=2020-01-01",
)  # fmt: skip


def _page_ms(client: httpx.Client, url: str) -> float:
    began = time.perf_counter()
    answer = client.get(url)
    elapsed = 1000 * (time.perf_counter() - began)
    if answer.status_code != 200 or ("audit-table" in answer.text) == ("nobody" in url):
        raise BenchmarkError(f"{url} gave the wrong page, with status {answer.status_code}")
    return elapsed


def _signed_in(client: httpx.Client, link: str) -> None:
    page = client.get(link)
    token = page.text.split('name="csrfmiddlewaretoken" value="')[1].split('"')[0]
    client.post(str(page.url), data={"csrfmiddlewaretoken": token, "password": secrets.token_hex()})


def run(
    store: str = "sqlite", small: int = 100_000, large: int = 1_000_000, rounds: int = 21
) -> dict[str, Any]:
    with ExitStack() as stack:
        sites = []
        # A database each, or the short log would be read from the long one's indexes.
        for size in (small, large):
            settings = {}
            if store == "postgres":
                settings["DATABASE_URL"] = stack.enter_context(fresh_database())
            folder = stack.enter_context(servers.scratch())
            server = stack.enter_context(Server(folder, **settings))
            project = server.bootstrap(LIVE)
            history.fill(server, project.slug, size)
            client = stack.enter_context(httpx.Client(follow_redirects=True, timeout=60))
            _signed_in(client, project.sign_in_link("admin"))
            sites.append((client, f"{server.url}/p/{project.slug}/audit/"))
        pages = {}
        for query in QUERIES:
            pairs = [[_page_ms(c, f"{url}?{query}") for c, url in sites] for _ in range(rounds)]
            pages[query] = [median(times) for times in zip(*pairs, strict=True)]
    ok = all(long <= GROWTH * short for short, long in pages.values())
    return {"store": store, "sizes": [small, large], "pages": pages, "ok": ok}


def report(result: dict[str, Any]) -> str:
    rows = [["filter", *(f"ms at {size:,}" for size in result["sizes"]), "ratio"]]
    rows += [[q, f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}"] for q, (a, b) in result["pages"].items()]
    return (
        f"History page: {result['store']}; {machine()}\n{table(rows)}\n"
        f"  At most {GROWTH} times as long: {'met' if result['ok'] else 'MISSED'}"
    )
