"""The `checkpoint` command. Each group is a module with `configure(parser)`, imported on use."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from checkpoint import __version__
from checkpoint.cli.exits import Exit, Failure
from checkpoint.errors import CheckpointError

GROUPS = {
    "policy": ("checkpoint.cli.policy", "Lint, test, pull and push policy files."),
    "audit": ("checkpoint.cli.audit", "Verify an exported log, and witness a live one."),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe cannot hold every rule's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="checkpoint", description="Ask before an agent acts.")
    parser.add_argument("--version", action="version", version=f"checkpoint {__version__}")
    groups = parser.add_subparsers(required=True, metavar="GROUP")
    for name, (module, summary) in GROUPS.items():
        group = groups.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            import_module(module).configure(group)
    options = parser.parse_args(words)
    try:
        return int(options.run(options))
    except CheckpointError as error:
        print(error, file=sys.stderr)
        return int(error.code if isinstance(error, Failure) else Exit.BAD_INPUT)
    except KeyboardInterrupt:
        return 130
