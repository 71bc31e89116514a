"""The store and its tools as an MCP server. Importing this needs the `mcp` extra."""

import asyncio
import hmac
import json
import socket
from hashlib import sha256
from typing import Any
from urllib.parse import unquote

import uvicorn
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from opencheckpoint import reading, structure
from opencheckpoint.errors import InvalidDocument, OpenCheckpointError
from opencheckpoint.findings import quoted
from opencheckpoint.mcp_tools import SCHEME, TOOLS, UNTRUSTED, Answer, findings, uri
from opencheckpoint.rendering import RESTORE_PROCEDURE
from opencheckpoint.store import Store, StoreError
from opencheckpoint.text import printable

MEDIA_TYPE = "application/vnd.opencheckpoint+json"
# Inside a JSON string one byte can take six, as "<" does from Go's encoder.
MAX_BODY_BYTES = 6 * reading.MAX_BYTES + 1_000_000
_SCHEMA = types.Resource(
    uri="opencheckpoint:schema",
    name="schema",
    description="The JSON Schema of a hand-off.",
    mime_type="application/schema+json",
)


def build(store: Store) -> Server[Any]:
    """The low-level server, since the high-level one would parse JSON text before we see it."""

    async def list_tools(_: Any, __: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(name) for name in TOOLS])

    async def call_tool(_: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {quoted(call.name)}.")
        try:
            answer = await asyncio.to_thread(TOOLS[call.name].call, store, call.arguments or {})
        except InvalidDocument as invalid:
            refusal = {"error": "The hand-off is not valid, so nothing was stored."}
            return _result(Answer(refusal | findings(invalid.report)), failed=True)
        except OpenCheckpointError as error:
            return _result(Answer({"error": str(error)}), failed=True)
        return _result(answer)

    async def list_resources(
        _: Any, page: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        cursor = page.cursor if page else None
        try:
            entries, following = await asyncio.to_thread(store.page, cursor)
        except OpenCheckpointError as error:
            raise _protocol_error(error) from error
        resources = [
            types.Resource(
                uri=uri(entry.id),
                name=printable(entry.id),
                title=printable(entry.title),
                description=UNTRUSTED,
                mime_type=MEDIA_TYPE,
            )
            for entry in entries
        ]
        resources += [] if cursor else [_SCHEMA]
        return types.ListResourcesResult(resources=resources, next_cursor=following)

    async def list_templates(_: Any, __: Any) -> types.ListResourceTemplatesResult:
        template = types.ResourceTemplate(
            uri_template=SCHEME + "{id}",
            name="hand-off",
            description=UNTRUSTED,
            mime_type=MEDIA_TYPE,
        )
        return types.ListResourceTemplatesResult(resource_templates=[template])

    async def read(_: Any, asked: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        if asked.uri == _SCHEMA.uri:
            text, media_type = json.dumps(structure.schema()), _SCHEMA.mime_type
        elif asked.uri.startswith(SCHEME):
            try:
                raw = await asyncio.to_thread(store.read, unquote(asked.uri.removeprefix(SCHEME)))
            except OpenCheckpointError as error:
                raise _protocol_error(error) from error
            text, media_type = raw.decode(), MEDIA_TYPE
        else:
            raise MCPError(types.INVALID_PARAMS, f"There is no resource {quoted(asked.uri)}.")
        content = types.TextResourceContents(uri=asked.uri, mime_type=media_type, text=text)
        return types.ReadResourceResult(contents=[content])

    return Server(
        "opencheckpoint",
        version="0.1.0",
        instructions=f"Hands unfinished work from one agent to another.\n\n{RESTORE_PROCEDURE}",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read,
    )


async def serve_stdio(store: Store) -> None:
    server = build(store)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def serve_http(store: Store, token: str, listener: socket.socket) -> None:
    # Without sessions a client outlives a restart, and plain JSON replies escape the limit that
    # clients put on one server-sent event. The token is what stops a page that rebinds a name to
    # this address, so Host stays free for a proxy to set.
    app = build(store).streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_BODY_BYTES,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    config = uvicorn.Config(
        _guarded(app, token), log_level="warning", ws="none", timeout_graceful_shutdown=5
    )
    uvicorn.Server(config).run([listener])


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    """Refuses before any of the body is read. Comparing digests hides the token's length too."""
    expected = sha256(token.encode()).digest()

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] != "lifespan":
            headers = dict(scope["headers"])
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            matches = hmac.compare_digest(sha256(given.strip()).digest(), expected)
            if not matches or scheme.lower() != b"bearer":
                why = "Send the server's token as 'Authorization: Bearer TOKEN'."
                answer = JSONResponse({"error": why}, 401, {"WWW-Authenticate": "Bearer"})
            elif b"origin" in headers:
                answer = JSONResponse({"error": "Web pages may not call this server."}, 403)
        await answer(scope, receive, send)

    return guard


def _described(name: str) -> types.Tool:
    tool = TOOLS[name]
    hints = types.ToolAnnotations(
        read_only_hint=not tool.writes, destructive_hint=False, open_world_hint=False
    )
    return types.Tool(
        name=name, description=tool.description, input_schema=tool.schema, annotations=hints
    )


def _result(answer: Answer, failed: bool = False) -> types.CallToolResult:
    facts = types.TextContent(type="text", text=json.dumps(answer.facts))
    if answer.document is None:
        return types.CallToolResult(
            content=[facts], structured_content=answer.facts, is_error=failed
        )
    # No structured content here: a client may show that in place of the blocks.
    return types.CallToolResult(
        content=[facts, types.TextContent(type="text", text=answer.document)]
    )


def _protocol_error(error: OpenCheckpointError) -> MCPError:
    code = types.INTERNAL_ERROR if isinstance(error, StoreError) else types.INVALID_PARAMS
    return MCPError(code, str(error))
