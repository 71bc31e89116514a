"""What this process's check path has done, as plain numbers that cost it next to nothing."""

from bisect import bisect_left
from collections import Counter

# Upper bounds in seconds; the last bucket holds the rest.
BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)


class Stats:
    def __init__(self) -> None:
        # Checks that were decided and committed. A replayed answer is no new verdict.
        self.verdicts = {"allow": 0, "stop": 0, "escalate": 0}
        # Checks that got no verdict, by HTTP status.
        self.refusals: Counter[int] = Counter()
        self.batches = 0
        self.waiting = 0
        # From a check's arrival to its result. Buckets are not cumulative.
        self.buckets = [0] * (len(BOUNDS) + 1)
        self.seconds = 0.0

    def took(self, seconds: float) -> None:
        self.buckets[bisect_left(BOUNDS, seconds)] += 1
        self.seconds += seconds


shared = Stats()
