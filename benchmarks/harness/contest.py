"""Targets that take turns under wrk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks.harness import confirm, wrk
from benchmarks.harness.rounds import interleave, median_ratio, table


@dataclass(frozen=True)
class Contest:
    loads: dict[str, list[wrk.Load]]
    warm: dict[str, list[wrk.Load]]

    def answers(self, *names: str) -> list[wrk.Answer]:
        return confirm.answers_of(load for n in names for load in self.warm[n] + self.loads[n])

    def ratio(self, top: str, bottom: str, figure: str = "rate") -> float:
        sides = ([getattr(load, figure) for load in self.loads[name]] for name in (top, bottom))
        return median_ratio(*sides)


def hold(
    targets: Sequence[wrk.Target], connections: int, rounds: int, seconds: int, warm_up: int
) -> Contest:
    warm = {t.name: [wrk.drive(t, connections, warm_up)] if warm_up else [] for t in targets}
    turns = {t.name: partial(wrk.drive, t, connections, seconds) for t in targets}
    loads = interleave(turns, rounds)
    for target in targets:
        if target.expected:
            confirm.shares(target, warm[target.name] + loads[target.name], connections)
    return Contest(loads, warm)


def rates_table(results: Mapping[str, list[wrk.Load]]) -> str:
    rows = [["medians of the rounds", "checks/s", "slowest", "fastest", "p50 ms", "p99 ms"]]
    for name, loads in results.items():
        rates = [load.rate for load in loads]
        rows.append(
            [
                name,
                *(f"{pick(rates):,.0f}" for pick in (median, min, max)),
                f"{median(load.p50_ms for load in loads):.2f}",
                f"{median(load.p99_ms for load in loads):.2f}",
            ]
        )
    return table(rows)
