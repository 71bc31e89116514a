"""Tells the server how an approved call ended, leaving the call's result or exception as it is."""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import aclosing
from typing import Any

from .._steps import Steps, arun, run

# Takes None for success, or what went wrong. It raises no Exception.
Report = Callable[[str | None], Steps[None]]


def _failure(error: BaseException) -> str:
    if isinstance(error, GeneratorExit):
        return "The caller closed it before it finished."
    # Only the type: a message may quote values that are masked, or that were never sent.
    return type(error).__name__


def called(call: Callable[[], Any], report: Report) -> Any:
    try:
        result = call()
    except BaseException as error:
        run(report(_failure(error)))
        raise
    # With these the work has not begun yet.
    if inspect.isgenerator(result):
        return _iterated(result, report)
    if inspect.iscoroutine(result):
        return awaited(lambda: result, report)
    if inspect.isasyncgen(result):
        return streamed(lambda: result, report)
    run(report(None))
    return result


def _iterated(items: Generator[Any, Any, Any], report: Report) -> Generator[Any, Any, Any]:
    try:
        result = yield from items
    except BaseException as error:
        run(report(_failure(error)))
        raise
    run(report(None))
    return result


async def awaited(call: Callable[[], Awaitable[Any]], report: Report) -> Any:
    try:
        result = await call()
    except GeneratorExit:  # A coroutine that is being closed cannot await.
        raise
    except BaseException as error:
        await arun(report(_failure(error)))
        raise
    await arun(report(None))
    return result


async def streamed(
    call: Callable[[], AsyncGenerator[Any, Any]], report: Report
) -> AsyncGenerator[Any, Any]:
    try:
        async with aclosing(call()) as stream:
            async for item in stream:
                yield item
    except BaseException as error:
        await arun(report(_failure(error)))
        raise
    await arun(report(None))
