"""Which faults strike, in what order and how far apart. The seed alone decides."""

from dataclasses import dataclass
from random import Random

# Kind: its share, and the parts that it may strike. Those that cost a start-up are the rarer.
SERVERS, WORKERS = ("server-1", "server-2"), ("worker-1", "worker-2")
KINDS: dict[str, dict[str, tuple[int, tuple[str, ...]]]] = {
    "scaled": {
        "kill server": (3, SERVERS),
        "restart servers one by one": (1, ("servers",)),
        "kill worker": (2, WORKERS),
        "kill worker's child": (7, WORKERS),
        "kill beat": (2, ("beat",)),
        "kill PostgreSQL": (3, ("postgres",)),
        "kill PostgreSQL's child": (2, ("postgres",)),
        "restart PostgreSQL": (3, ("postgres",)),
        "fill the disk": (4, ("postgres",)),
        "kill Redis": (5, ("redis",)),
        "empty Redis": (8, ("redis",)),
    },
    "embedded": {
        "kill server": (3, SERVERS[:1]),
        "fill the disk": (5, SERVERS[:1]),
        "kill server on a full disk": (2, SERVERS[:1]),
    },
}


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str
    pause: float
    # How long the part stays down, or the disk full.
    lasts: float
    # Chooses among a part's children.
    pick: int


def plan(mode: str, count: int, seed: int) -> list[Fault]:
    """Every kind comes once, if there is room for that; the rest are drawn by their shares."""
    random, kinds = Random(f"{mode} {seed}"), KINDS[mode]
    names = list(kinds)
    chosen = random.sample(names, min(count, len(names)))
    chosen += random.choices(names, [kinds[name][0] for name in names], k=count - len(chosen))
    random.shuffle(chosen)
    return [
        Fault(
            kind,
            random.choice(kinds[kind][1]),
            random.uniform(0.1, 0.7),
            # One in ten lasts long enough for retries to run out and back-offs to grow.
            random.uniform(3, 8) if random.random() < 0.1 else random.uniform(0, 0.6),
            random.randrange(1000),
        )
        for kind in chosen
    ]
