"""Validating a hand-off of 1,000 statements and one of 10,000, beside the schema alone."""

import json
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from jsonschema import Draft202012Validator
from opencheckpoint import Builder, structure, validate

from benchmarks.harness.processes import BenchmarkError
from benchmarks.harness.rounds import interleave, machine, median_ratio

# Per statement, the large one against the small one.
GROWTH = 1.25


def _document(statements: int) -> bytes:
    """Every statement refers to something, and every tenth to another statement."""
    builder, last = Builder("Reconcile the invoices.", producer="benchmark"), ""
    for number in range(statements):
        if number % 10 == 0:
            source = builder.add("resources", kind="file", uri=f"file:///invoices/{number}.pdf")
        replaced = {"status": "superseded", "superseded_by": last} if number % 10 == 9 else {}
        last = builder.add(
            "statements",
            kind="observation",
            text=f"Invoice {number} matches its order.",
            origin={"type": "agent"},
            evidence=[source],
            recorded_at="2026-01-05T09:00:00+01:00",
            **replaced,
        )
    return builder.build().raw


def _seconds(accepts: Callable[[bytes], bool], raw: bytes) -> float:
    began = time.perf_counter()
    if not accepts(raw):
        raise BenchmarkError("a valid hand-off was refused")
    return time.perf_counter() - began


def run(small: int = 1000, large: int = 10_000, rounds: int = 5) -> dict[str, Any]:
    few, many, stock = _document(small), _document(large), Draft202012Validator(structure.schema())
    turns = {
        "few": partial(_seconds, lambda raw: validate(raw).valid, few),
        "many": partial(_seconds, lambda raw: validate(raw).valid, many),
        "peer": partial(_seconds, lambda raw: stock.is_valid(json.loads(raw)), few),
    }
    times = interleave(turns, rounds, pause=0)
    growth = median_ratio(times["many"], times["few"]) * small / large
    result = {"small": small, "large": large, "growth": growth, "ok": growth <= GROWTH}
    medians = {name: median(each) for name, each in times.items()}
    return result | medians | {"share": median_ratio(times["few"], times["peer"])}


def report(r: dict[str, Any]) -> str:
    return (
        f"Hand-off validation; {machine()}\n"
        f"  {r['few']:.2f} s at {r['small']:,} statements, {r['many']:.2f} s at {r['large']:,}\n"
        f"  {r['share']:.2f} of the time that jsonschema takes for the schema alone\n"
        f"  Per statement, {r['growth']:.2f} times as long (at most {GROWTH}): "
        f"{'met' if r['ok'] else 'MISSED'}"
    )
