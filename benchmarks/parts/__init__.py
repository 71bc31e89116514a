"""The parts of the production benchmark. Each takes a `Plan` and returns a `Finding`."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from benchmarks.harness import servers, simple
from tests.support.live import LiveProject, Server


class Goal(NamedTuple):
    what: str
    figure: str
    target: str
    met: bool


class Finding(NamedTuple):
    heading: str
    table: str
    goals: list[Goal]
    answers_in_log: int


@dataclass
class Plan:
    stack: ExitStack
    rounds: int
    short_rounds: int
    seconds: int
    warm_up: int
    connections: int
    projects: int
    rules: int
    stored: int
    checks: int
    calls: int
    history: int
    pages: int
    crowd: int

    @property
    def setting(self) -> str:
        return f"{self.connections} connections, {self.rounds} x {self.seconds} s"

    @cached_property
    def large(self) -> LiveProject:
        """The store that `memory` and `stored` both add to. Its server runs only while they do."""
        project = installed(self.stack)
        project.server.stop()
        return project


def installed(stack: ExitStack, **settings: str) -> LiveProject:
    """A new embedded server, running, with one project under the simple policy."""
    server = stack.enter_context(Server(stack.enter_context(servers.scratch()), **settings))
    project: LiveProject = server.bootstrap(simple.policy())
    return project
