"""What the commands that gate another program share: `run`, `hook` and `mcp-proxy`."""

from __future__ import annotations

import argparse
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from checkpoint.cli import files
from checkpoint.cli.exits import Failure
from checkpoint.client import Client
from checkpoint.errors import CheckpointError
from checkpoint.policy_files import load_policy
from checkpoint.verdict import Verdict

ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, usage: str, about: str, *, agent: str, timeout: int) -> None:
        super().__init__(
            f"checkpoint {name}", f"%(prog)s {usage}", description=about, allow_abbrev=False
        )
        self.add_argument(
            "--policy",
            metavar="FILE",
            help="decide by this file, not by the server in CHECKPOINT_BASE_URL",
        )
        self.add_argument(
            "--agent",
            metavar="ID",
            help=f"the agent id (default: CHECKPOINT_AGENT_ID, else {agent})",
            default=os.environ.get("CHECKPOINT_AGENT_ID", "").strip() or agent,
        )
        self.add_argument(
            "--timeout",
            metavar="SECONDS",
            type=_seconds,
            default=timeout,
            help=f"how long to wait for an approval (default: {timeout})",
        )

    def error(self, message: str) -> NoReturn:
        raise Failure(f"{self.format_usage()}{self.prog}: {message}")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (seconds := float(text)) < math.inf:
            return seconds
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")


def split_command(words: list[str]) -> tuple[list[str], list[str]]:
    """Our own arguments, and the command after the first `--`, which is never interpreted."""
    at = words.index("--") if "--" in words else len(words)
    return words[:at], words[at + 1 :]


def open_client(options: argparse.Namespace, *, checks_once: bool) -> Client:
    """A client with rules to go by. A bare `Client()` has none, and would allow everything."""
    if options.policy is None:
        client = Client(agent_id=options.agent)
        if not client.hosted:
            raise Failure(
                "There is no policy to check against. Set CHECKPOINT_BASE_URL and "
                "CHECKPOINT_API_KEY to ask a server, or pass --policy FILE."
            )
        return client
    if options.policy in ("", "-"):
        raise Failure("--policy takes the name of a file.")
    policy = files.read(options.policy, load_policy)
    if checks_once and policy.limits and not os.environ.get("CHECKPOINT_AUDIT_FILE", "").strip():
        raise Failure(
            f"{options.policy} has running limits, which need the history of earlier checks. "
            "Set CHECKPOINT_AUDIT_FILE to a file that keeps it, or use a server."
        )
    return Client(policy, local=True, agent_id=options.agent)


def child_environment() -> dict[str, str]:
    """Ours, without the API key under any name.

    The server's address stays: an SDK in the child then fails for want of a key, where with
    neither it would check locally and allow everything.
    """
    key = os.environ.get("CHECKPOINT_API_KEY", "").strip()
    return {
        name: value
        for name, value in os.environ.items()
        if name != "CHECKPOINT_API_KEY" and not (key.startswith("cp_") and key in value)
    }


def explain(verdict: Verdict) -> str:
    """Why an action did not run, and what to do about it, for a person or a model."""
    if not verdict.escalated:
        return str(verdict)
    if verdict.escalation_id is None:
        advice = "Nobody can approve it, because there is no Checkpoint server to ask through."
    else:
        where = f" at {verdict.url}" if verdict.url else ""
        advice = (
            f"The request is still pending{where}. "
            "Once it is approved, exactly the same call is allowed once."
        )
    return f"{str(verdict).rstrip('.')}. {advice}"


def withdraw(verdict: Verdict, reason: str) -> None:
    try:
        verdict.cancel(reason)
    except CheckpointError as error:
        say(f"The request could not be withdrawn: {error}")


def say(text: str) -> None:
    with suppress(OSError, ValueError):
        print(f"checkpoint: {text}", file=sys.stderr, flush=True)


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def interrupt(number: int) -> NoReturn:
    raise Interrupted(number)


@contextmanager
def on_signals(handler: Callable[[int], Any], names: tuple[str, ...]) -> Iterator[None]:
    """Handle those that this system has. One that is ignored, as under `nohup`, stays so."""
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {
        number: signal.signal(number, lambda received, _: handler(received))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
