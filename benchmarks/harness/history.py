"""Fills a project's log with realistic checks, on a chain that verifies.

Entries are written straight to the ledger, so no escalation is opened and no running limit is
counted. Time never goes back along a chain, so a project that was just made has no room for a
past: the checks start at its last entry and lie `spacing_us` apart, into the future if need be.
"""

import os
import random
import subprocess
import sys
from typing import Any

from benchmarks.harness.processes import BenchmarkError
from tests.support.live import ROOT, Server

_BATCH = 5000
_AGENTS = ("payment-agent", "support-agent", "reporting-agent")
_TABLES = ("customers", "orders", "sessions", "invoices")


def call(dice: random.Random) -> tuple[str, dict[str, Any], str]:
    """An action, its payload and its agent."""
    roll = dice.random()
    if roll < 0.5:
        amount, recipient = int(dice.lognormvariate(7, 1.4)), f"acct-{int(dice.random() * 500)}"
        payload = {"amount": amount, "currency": "USD", "recipient": recipient}
        return "transfer_funds", payload, _AGENTS[0]
    if roll < 0.8:
        price, order = round(dice.lognormvariate(4, 1), 2), f"A-{int(dice.random() * 90_000)}"
        return "issue_refund", {"amount": price, "currency": "USD", "order": order}, _AGENTS[1]
    rows = int(dice.lognormvariate(7, 1.6))
    return "export_records", {"table": dice.choice(_TABLES), "pii_rows": rows}, _AGENTS[2]


def fill_here(slug: str, count: int, spacing_us: int = 1) -> None:
    """Add `count` checks, decided by the live policy, in a process that has Django set up."""
    from django_scopes import scope

    from ledger.services import seal
    from policies.selectors import current_version, policy_of
    from projects.access import logged
    from projects.models import ApiKey, Project

    project, dice = Project.objects.get(slug=slug), random.Random(count)
    with scope(project=project):
        version, actor = current_version(), f"key:{ApiKey.objects.all()[0].id}"
    assert version is not None
    policy = policy_of(version)
    for done in range(0, count, _BATCH):
        with logged(project) as log:
            for _ in range(min(_BATCH, count - done)):
                action, payload, agent = call(dice)
                decision = policy.evaluate(action, payload, agent)
                log.time_us += spacing_us
                log.append_check(
                    actor, agent, action, decision.verdict, decision.label, decision.reason,
                    version.number, None, seal({"payload": payload}),
                )  # fmt: skip


def fill(server: Server, slug: str, count: int, spacing_us: int = 1) -> None:
    """The same, for a project of a real server."""
    command = [sys.executable, "-m", __name__, slug, str(count), str(spacing_us)]
    done = subprocess.run(command, cwd=ROOT, env=server.env, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"the history could not be written:\n{done.stderr}")


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "checkpoint_site.settings"
    django.setup()
    fill_here(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
