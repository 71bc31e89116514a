"""The checks that wait for the writer: bounded, and in a lane for each project."""

from collections import deque
from collections.abc import Callable, Iterable

import msgspec

from gate.request import Check
from gate.services import Result

# Both count a large check as several, so they bound memory too: 4 MiB and 64 MiB.
MAX_BATCH = 256
MAX_WAITING = 4096
BYTES_PER_PLACE = 16 * 1024


class Waiting(msgspec.Struct, gc=False):
    check: Check
    done: Callable[[Result], None]
    project: str
    places: int


class _Lane(deque[Waiting]):
    places = 0


class Lanes:
    def __init__(self) -> None:
        self._lanes: dict[str, _Lane] = {}
        self._places = 0

    def __len__(self) -> int:
        return sum(map(len, self._lanes.values()))

    def join(self, project: str, check: Check, done: Callable[[Result], None]) -> bool:
        """A lane may hold no more than is still free, so a flood always leaves room for others."""
        lane = self._lanes.get(project)
        if (lane.places if lane else 0) >= MAX_WAITING - self._places:
            return False
        if lane is None:
            lane = self._lanes[project] = _Lane()
        places = 1 + check.size // BYTES_PER_PLACE
        lane.append(Waiting(check, done, project, places))
        lane.places += places
        self._places += places
        return True

    def take(self) -> list[Waiting]:
        """The next batch: everything if it fits, and otherwise equal shares, in turn."""
        lanes = self._lanes
        if self._places <= MAX_BATCH:
            self._lanes, self._places = {}, 0
            return [waiting for lane in lanes.values() for waiting in lane]
        batch, before = [], self._places
        while lanes and before - self._places < MAX_BATCH:
            project = next(iter(lanes))
            lane = lanes.pop(project)
            batch.append(waiting := lane.popleft())
            lane.places -= waiting.places
            self._places -= waiting.places
            if lane:
                lanes[project] = lane
        return batch

    def put_back(self, undecided: Iterable[Waiting]) -> None:
        """Return checks to the front of their lanes, in their order."""
        for waiting in reversed(list(undecided)):
            lane = self._lanes.setdefault(waiting.project, _Lane())
            lane.appendleft(waiting)
            lane.places += waiting.places
            self._places += waiting.places
