"""Local mode against cedarpy, and a large policy against a small one.

    python -m benchmarks.local

Our side is a whole `check`: payload copy, decision, salted digest and chained audit entry, with the
log full so that it also evicts. cedarpy only decides, in its best case: policies and entities
parsed beforehand, and the context already JSON. Contenders take turns in short rounds.
"""

from __future__ import annotations

import json
import platform
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "sdk" / "python"))

import cedarpy
from checkpoint import Client, Policy, rule

CEDAR_TARGET = 1 / 3
GROWTH_TARGET = 2.0

# action, field, limit, verdict
LIMITS = [
    ("transfer_funds", "amount", 25_000, "escalate"),
    ("export_records", "pii_rows", 10_000, "stop"),
    ("issue_refund", "amount", 500, "escalate"),
    ("delete_rows", "rows", 1_000, "stop"),
]
# action, payload, whether it is allowed
CALLS: list[tuple[str, dict[str, Any], bool]] = [
    ("transfer_funds", {"amount": 1_200, "currency": "USD", "recipient": "Acme Supplies"}, True),
    ("transfer_funds", {"amount": 80_000, "currency": "USD", "recipient": "Northwind"}, False),
    ("export_records", {"table": "customers", "pii_rows": 45_000}, False),
    ("issue_refund", {"amount": 40, "currency": "USD", "order": "A-1042"}, True),
]

Contender = Callable[[int], None]


def _checkpoint(size: int) -> tuple[Client, Contender]:
    # Four rules for each other action, and the rules that matter last of all.
    filler = [(f"tool_{n // 4}", "amount", n, "stop") for n in range(size - len(LIMITS))]
    rules = [
        rule(action, f"{field} > {limit}", verdict, to="cfo" if verdict == "escalate" else None)
        for action, field, limit, verdict in filler + LIMITS
    ]
    client = Client(Policy(rules), local=True, agent_id="payment-agent")
    check = client.check
    for action, payload, allowed in CALLS:
        assert check(action, payload, False).allowed is allowed

    def repeat(times: int) -> None:
        for action, payload, _ in CALLS * times:
            check(action, payload, False)

    repeat(10_000 // len(CALLS))
    return client, repeat


def _cedar() -> Contender:
    # Cedar has no third verdict, so both stop and escalate are `forbid`.
    text = "permit(principal, action, resource);" + "".join(
        f'forbid(principal, action == Action::"{action}", resource) '
        f"when {{ context.{field} > {limit} }};"
        for action, field, limit, _ in LIMITS
    )
    policies = cedarpy.PolicySet.from_str(text)
    entities = cedarpy.Entities.from_json_str("[]")
    # The structured form of an entity is quicker than its Cedar syntax, which has to be parsed.
    requests = [
        {
            "principal": {"type": "Agent", "id": "payment-agent"},
            "action": {"type": "Action", "id": action},
            "resource": {"type": "Tool", "id": action},
            "context": json.dumps(payload),
        }
        for action, payload, _ in CALLS
    ]
    is_authorized = cedarpy.is_authorized
    for request, (_, _, allowed) in zip(requests, CALLS, strict=True):
        result = is_authorized(request, policies, entities)
        assert result.allowed is allowed and not result.diagnostics.errors

    def repeat(times: int) -> None:
        for request in requests * times:
            is_authorized(request, policies, entities)

    return repeat


def run(rounds: int = 200, times: int = 50) -> dict[str, Any]:
    """Return median microseconds per call, the median ratios, and whether both targets are met."""
    small_client, small = _checkpoint(4)
    large_client, large = _checkpoint(10_000)
    contenders = [("check_us", small), ("check_10000_rules_us", large), ("cedarpy_us", _cedar())]
    samples: dict[str, list[float]] = {name: [] for name, _ in contenders}
    for _ in range(rounds):
        contenders.append(contenders.pop(0))
        for name, repeat in contenders:
            started = perf_counter()
            repeat(times)
            samples[name].append((perf_counter() - started) / (times * len(CALLS)) * 1e6)
    for client in (small_client, large_client):
        assert client.audit_log.verify()
        assert client.audit_log.entries(1, "desc")[0]["number"] > rounds * times * len(CALLS)

    def ratio(top: str, bottom: str) -> float:
        return median(a / b for a, b in zip(samples[top], samples[bottom], strict=True))

    to_cedar, growth = ratio("check_us", "cedarpy_us"), ratio("check_10000_rules_us", "check_us")
    return {
        **{name: median(values) for name, values in samples.items()},
        "ratio_to_cedarpy": to_cedar,
        "ratio_10000_to_4_rules": growth,
        "ok": to_cedar <= CEDAR_TARGET and growth <= GROWTH_TARGET,
    }


def report(result: dict[str, Any]) -> str:
    def against(value: float, target: float) -> str:
        return f"{value:.3f} (at most {target:.3f}: {'met' if value <= target else 'MISSED'})"

    rows = {
        "check with audit entry, 4 rules": f"{result['check_us']:.1f} µs",
        "check with audit entry, 10,000 rules": f"{result['check_10000_rules_us']:.1f} µs",
        f"cedarpy {version('cedarpy')}, decision alone": f"{result['cedarpy_us']:.1f} µs",
        "check / cedarpy": against(result["ratio_to_cedarpy"], CEDAR_TARGET),
        "10,000 rules / 4 rules": against(result["ratio_10000_to_4_rules"], GROWTH_TARGET),
    }
    lines = [f"  {name:<40}{value}" for name, value in rows.items()]
    return "\n".join([f"Local mode, Python {platform.python_version()}", *lines])


if __name__ == "__main__":
    outcome = run()
    print(report(outcome))
    sys.exit(0 if outcome["ok"] else 1)
