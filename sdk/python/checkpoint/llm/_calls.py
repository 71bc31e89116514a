"""A call as a model proposed it, and as it was judged."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from .._payloads import Unsupported, simplify
from .._steps import Steps, arun, run
from ..errors import ConfigurationError
from ..integrations._adapter import NotRun
from ..verdict import Verdict

_NOTHING: Any = object()


@dataclass
class Proposal:
    """`answer` builds the provider's result from this, an output and whether that is an error."""

    raw: Any
    id: str | None
    name: Any
    arguments: Any
    answer: Callable[[Proposal, Any, bool], dict[str, Any]]
    encoded: bool = False
    namespace: str | None = None
    choice: int = 0
    problem: str | None = None
    # False where the provider runs the tool, and asks only for a yes or no.
    has_output: bool = True


@dataclass(frozen=True)
class CheckedCall:
    """One proposed call and its verdict. It is truthy only when the call is allowed.

    Run the tool with `args`, which is what was judged. It is None for a malformed call, and
    `malformed` then says why. `choice` is the position of the call's choice or candidate.
    """

    name: str
    args: dict[str, Any] | None
    id: str | None
    verdict: Verdict
    malformed: str | None
    namespace: str | None
    choice: int
    _proposal: Proposal = field(repr=False, compare=False)

    @property
    def allowed(self) -> bool:
        return self.verdict.allowed

    @property
    def stopped(self) -> bool:
        return self.verdict.stopped

    @property
    def escalated(self) -> bool:
        return self.verdict.escalated

    def __bool__(self) -> bool:
        return self.verdict.allowed

    @property
    def raw(self) -> Any:
        """The provider's own call, as it was passed in."""
        return self._proposal.raw

    @property
    def message(self) -> str:
        """The verdict in words that a model can act on."""
        # A malformed call may be sent again, so it gets no advice against trying.
        plain = self.allowed or self.malformed
        return str(self.verdict if plain else NotRun.of(self.verdict))

    def tool_result(self, output: Any = _NOTHING, *, is_error: bool = False) -> dict[str, Any]:
        """The provider's tool result: the tool's output, or with none, why the call did not run."""
        call = self._proposal
        if not self.allowed:
            silent = output is None or output is _NOTHING
            return call.answer(call, self.message if silent else output, True)
        if output is _NOTHING and call.has_output:
            raise ConfigurationError(
                f"{self.name} is allowed: run it, and pass its output to tool_result."
            )
        return call.answer(call, None if output is _NOTHING else output, is_error)

    def wait(self, timeout: float | None = None) -> CheckedCall:
        """Wait for the approvers, and return the call as it then stands. A stop is not raised."""
        return run(self._settled(timeout))

    async def wait_async(self, timeout: float | None = None) -> CheckedCall:
        """`wait`, without blocking the event loop."""
        return await arun(self._settled(timeout))

    def _settled(self, timeout: float | None) -> Steps[CheckedCall]:
        if self.verdict._waiter is None:
            return self
        return replace(self, verdict=(yield from self.verdict._waiter(timeout)))


def as_text(output: Any) -> str:
    return output if isinstance(output, str) else _dumps(output)


def as_json(output: Any) -> Any:
    return json.loads(_dumps(output))


def _dumps(output: Any) -> str:
    return json.dumps(output, default=_simpler, ensure_ascii=False, separators=(",", ":"))


def _simpler(value: Any) -> Any:
    # The tool has run by now, so an odd value must not cost the model its result.
    try:
        return str(value) if isinstance(value, Decimal) else simplify(value)
    except Unsupported:
        return str(value)


def present(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
