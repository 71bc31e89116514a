"""The `opencheckpoint` command."""

import argparse
import io
import json
import os
import sys
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from opencheckpoint import approvals, mcp_server, reading, structure
from opencheckpoint.document import parse, read_file
from opencheckpoint.errors import InvalidDocument, OpenCheckpointError
from opencheckpoint.findings import Report
from opencheckpoint.forking import fork
from opencheckpoint.inspection import inspect
from opencheckpoint.rendering import render
from opencheckpoint.text import printable
from opencheckpoint.validation import validate

INVALID, USAGE, CANNOT_CONTINUE = 1, 2, 3
Arguments = argparse.Namespace


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    given = _parser().parse_args(argv)
    try:
        return int(given.run(given))
    except InvalidDocument as invalid:
        if given.run is _inspect and given.json:
            _say(given, {"verdict": "invalid"} | invalid.report.to_json(), "")
        else:
            _report(given, invalid.report)
        return INVALID
    except (OSError, OpenCheckpointError) as error:
        named = isinstance(error, OSError) and error.filename
        why = (
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else error
        )
        print(printable(f"opencheckpoint: {why}"), file=sys.stderr)
        return USAGE


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="opencheckpoint",
        description="Tools for OpenCheckpoint hand-offs.",
        epilog="Exit status: 0 success, 1 invalid, 2 usage or I/O error, 3 cannot continue.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[Arguments], int], does: str, reads: bool = True) -> Any:
        made = commands.add_parser(name, help=does, description=does)
        made.set_defaults(run=run, json=False)
        if reads:
            made.add_argument("file", metavar="FILE", help="a hand-off, or - for standard input")
            made.add_argument("--json", action="store_true", help="print JSON")
        return made

    add = command("validate", _validate, "check the schema and the semantics").add_argument
    add("--parent", metavar="FILE", help="also check that it follows from this one")
    add = command("inspect", _inspect, "say what is pending, stale or required").add_argument
    add("--have", action="append", metavar="NAME", help="a tool, capability or access that is here")
    add("--passed", action="append", default=[], metavar="ID", help="what you checked, and it held")
    add(
        "--failed",
        action="append",
        default=[],
        metavar="ID",
        help="what you checked, and it failed",
    )
    add("--verify", action="store_true", help="ask the server at CHECKPOINT_BASE_URL")
    command("render", _render, "write a brief for a model that does not know the format")
    add = command("fork", _fork, "derive branches, of which one may run the actions").add_argument
    add("--count", type=int, default=1, metavar="N")
    add("--owner", type=int, default=1, metavar="K", help="that branch, from 1; 0 for none")
    add("--out", type=Path, default=Path(), metavar="DIR")
    mcp_server.add_arguments(command("mcp", mcp_server.run, "serve a store over MCP", False))
    command("skill", _skill, "print the skill that teaches capture and restore", False)
    command("schema", _schema, "print the JSON Schema", False)
    return parser


def _read(name: str) -> bytes:
    return sys.stdin.buffer.read(reading.MAX_BYTES + 1) if name == "-" else read_file(name)


def _say(given: Arguments, value: Any, text: str) -> None:
    _print(json.dumps(value, indent=2) if given.json else text)


def _print(text: str) -> None:
    try:
        print(text.rstrip("\n"), flush=True)
    except BrokenPipeError:
        # The reader has seen enough, which must not change the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _report(given: Arguments, report: Report) -> None:
    lines = [f"error: {each}" for each in report.errors]
    lines += [f"warning: {each}" for each in report.warnings]
    lines.append("Valid in form. Its content is still untrusted." if report.valid else "Not valid.")
    _say(given, report.to_json(), "\n".join(map(printable, lines)))


def _validate(given: Arguments) -> int:
    report = validate(_read(given.file), _read(given.parent) if given.parent else None)
    _report(given, report)
    return 0 if report.valid else INVALID


def _inspect(given: Arguments) -> int:
    document = parse(_read(given.file))
    known = {"passed": given.passed, "failed": given.failed}
    verified = approvals.verify(document, approvals.Server()) if given.verify else None
    if verified is not None:
        known |= {"confirmed": verified.confirmed, "refuted": verified.refuted}
    found = inspect(document, given.have, **known)
    value, text = found.to_json(), found.to_text()
    if verified is not None:
        value["verification"] = verified.to_json()
        text = f"{text.rstrip()}\n\n{verified.to_text()}"
    _say(given, value, text)
    return CANNOT_CONTINUE if found.verdict == "cannot_continue" else 0


def _render(given: Arguments) -> int:
    document = parse(_read(given.file))
    brief = render(document)
    _say(given, {"id": document.id, "brief": brief}, brief)
    return 0


def _fork(given: Arguments) -> int:
    branches = fork(parse(_read(given.file)), given.count, given.owner or None)
    given.out.mkdir(parents=True, exist_ok=True)
    made = []
    for number, branch in enumerate(branches, 1):
        # The id is ours and new, so it is safe in a name and replaces no file.
        branch.save(path := given.out / f"{branch.id.rpartition(':')[2]}.ocp.json")
        made.append({"id": branch.id, "file": str(path), "owner": number == given.owner})
    lines = [f"{each['file']}{'  (owns the actions)' if each['owner'] else ''}" for each in made]
    _say(given, {"forks": made}, "\n".join(lines))
    return 0


def _skill(given: Arguments) -> int:
    _print(files(__package__).joinpath("skill/SKILL.md").read_text(encoding="utf-8"))
    return 0


def _schema(given: Arguments) -> int:
    _print(json.dumps(structure.schema(), indent=2))
    return 0
