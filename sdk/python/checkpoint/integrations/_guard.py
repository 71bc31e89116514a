"""The decorator that checks each call of a function before it runs."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from .._fingerprint import fingerprint
from .._hosted import DEFAULT_WAIT
from .._outcome import require_allow
from .._request import name, prepare
from .._settings import seconds
from .._steps import Steps, arun, run
from ..client import Client, default_client
from ..errors import ConfigurationError, PayloadError
from ..verdict import STOP, Verdict
from ._arguments import Arguments

F = TypeVar("F", bound=Callable[..., Any])


@overload
def guard(action: F) -> F: ...


@overload
def guard(
    action: str | None = None,
    payload_from: Callable[..., Any] | None = None,
    raise_on_stop: bool = True,
    *,
    wait: bool | None = None,
    timeout: float | None = None,
    client: Client | None = None,
) -> Callable[[F], F]: ...


def guard(
    action: Any = None,
    payload_from: Callable[..., Any] | None = None,
    raise_on_stop: bool = True,
    *,
    wait: bool | None = None,
    timeout: float | None = None,
    client: Client | None = None,
) -> Any:
    """Run the decorated function only when its call is allowed.

    The payload is the call's arguments by name, or what `payload_from` makes of them. The action is
    the function's name unless one is given. A stop raises CheckpointStopped. An open escalation
    returns its Verdict in place of the result, unless `wait` or `timeout` says to wait.
    """
    if payload_from is not None and not callable(payload_from):
        raise ConfigurationError("payload_from must be a function that returns the payload.")
    if timeout is not None:
        seconds("timeout", timeout)
    bare = callable(action) or isinstance(action, classmethod)

    def decorate(function: Any) -> Any:
        if isinstance(function, (staticmethod, classmethod)):
            return type(function)(decorate(function.__func__))
        label = getattr(function, "__name__", None) if bare or action is None else action
        checker = _Checker(
            name("The action", label),
            Arguments(function, payload_from),
            payload_from is not None,
            raise_on_stop,
            wait,
            timeout,
            client or default_client,
        )
        return functools.wraps(function)(_wrap(function, checker))

    return decorate(action) if bare else decorate


def _wrap(function: Any, checker: _Checker) -> Callable[..., Any]:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        verdict = run(checker.check(args, kwargs))
        return function(*args, **kwargs) if verdict else verdict

    async def guarded_coroutine(*args: Any, **kwargs: Any) -> Any:
        verdict = await arun(checker.check(args, kwargs))
        return await function(*args, **kwargs) if verdict else verdict

    async def guarded_stream(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        # A stream has no result that a verdict could stand in for.
        require_allow(await arun(checker.check(args, kwargs)))
        async with aclosing(function(*args, **kwargs)) as stream:
            async for item in stream:
                yield item

    forms = (function, type(function).__call__)
    if any(map(inspect.iscoroutinefunction, forms)):
        return guarded_coroutine
    return guarded_stream if any(map(inspect.isasyncgenfunction, forms)) else guarded


@dataclass
class _Checker:
    action: str
    arguments: Arguments
    reshaped: bool
    raise_on_stop: bool
    wait: bool | None
    timeout: float | None
    client: Client

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps[Verdict]:
        gate = self.client._ready()
        named = self.arguments.by_name(args, kwargs)
        payload = self.arguments.payload(named, args, kwargs)
        try:
            request = prepare(self.action, gate.settings.agent_id, payload, None, None)
        except PayloadError as error:
            if self.reshaped:
                raise
            raise PayloadError(f"{error} guard's payload_from chooses what is checked.") from None
        waits = self.wait
        if waits is None:
            waits = self.timeout is not None or gate.settings.on_escalate == "wait"
        # Live objects such as clients change by themselves, so only data is compared afterwards.
        can_pause = (waits and gate.api) or gate.settings.escalation_handler
        before = fingerprint(named, object_levels=0) if can_pause else None

        if gate.api is not None:
            # An approval must cover the real arguments, and not only what the approver is shown.
            binding = fingerprint(named) if self.reshaped else None
            limit = DEFAULT_WAIT if self.timeout is None else self.timeout
            verdict = yield from gate.ask_server(
                gate.api, request, binding, False, limit if waits else None
            )
        else:
            verdict = yield from gate.logging(gate.decide, request)
            if gate.needs_handler(verdict):
                verdict = yield from gate.handle_locally(request, verdict)

        approved = verdict.allowed and verdict.escalation_id
        if approved and before and before != fingerprint(named, object_levels=0):
            reason = "The arguments changed while the call waited for approval."
            verdict = yield from gate.logging(
                gate.record, request, "sdk", STOP, reason, verdict.rule, verdict.escalation_id, 0
            )
        if self.raise_on_stop and (waits or not verdict.escalated):
            require_allow(verdict)
        return verdict
