"""A chain's state as pages, the API and the command report it. It is verified anew each time."""

from dataclasses import dataclass

from checkpoint.entries import BrokenChain

from ledger.selectors import entries_of
from ledger.verify import verify_chain
from projects.models import Project


@dataclass(frozen=True)
class State:
    ok: bool
    entries: int
    first_bad: int | None
    detail: str


def state_of(project: Project) -> State:
    try:
        size = verify_chain(project.chain_id)
    except BrokenChain as broken:
        return State(False, entries_of(project.chain_id).count(), broken.number, str(broken))
    return State(True, size, None, f"{size:,} {'entry' if size == 1 else 'entries'} verified.")
