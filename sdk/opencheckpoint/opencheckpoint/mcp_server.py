"""The `opencheckpoint mcp` command."""

import argparse
import os
import re
import socket
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from opencheckpoint.errors import UsageError
from opencheckpoint.store import Store

_HOST, _PORT = "127.0.0.1", 8765


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--store",
        metavar="FILE",
        default=os.environ.get("OPENCHECKPOINT_STORE") or "~/.opencheckpoint/handoffs.sqlite3",
        help="where hand-offs are kept (default: OPENCHECKPOINT_STORE, or %(default)s)",
    )
    add("--http", action="store_true", help="serve streamable HTTP at /mcp instead of stdio")
    add("--host", help=f"the address to listen on (default: {_HOST})")
    add("--port", type=int, help=f"0 for any free one (default: {_PORT})")
    add(
        "--token-file",
        type=Path,
        metavar="FILE",
        help="holds the bearer token that HTTP requires (default: OPENCHECKPOINT_TOKEN's value)",
    )


def run(arguments: argparse.Namespace) -> int:
    if not arguments.http and (
        arguments.host or arguments.port is not None or arguments.token_file
    ):
        raise UsageError("--host, --port and --token-file go with --http.")
    token = _token(arguments.token_file) if arguments.http else None
    if find_spec("mcp") is None:
        raise UsageError("This needs the mcp extra: pip install './sdk/opencheckpoint[mcp]'")
    # Imported here, so that the other commands start quickly and work without the extra.
    import asyncio

    from opencheckpoint import mcp_protocol

    store = Store(arguments.store)
    with suppress(KeyboardInterrupt):
        if token is None:
            asyncio.run(mcp_protocol.serve_stdio(store))
        else:
            port = _PORT if arguments.port is None else arguments.port
            with _listen(arguments.host or _HOST, port) as listener:
                mcp_protocol.serve_http(store, token, listener)
    return 0


def _token(file: Path | None) -> str:
    if file is None:
        token = os.environ.get("OPENCHECKPOINT_TOKEN", "").strip()
        if not token:
            raise UsageError("HTTP needs a token. Set OPENCHECKPOINT_TOKEN or pass --token-file.")
    else:
        token = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not re.fullmatch(r"[!-~]{16,1024}", token):
        raise UsageError(
            "The token must be 16 to 1,024 ASCII characters without spaces."
            " `openssl rand -hex 32` makes one."
        )
    return token


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error}") from None
    name = f"[{host}]" if ":" in host else host
    print(f"Serving hand-offs at http://{name}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
    return listener
