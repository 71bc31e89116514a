import argparse
import http.client
import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
import opencheckpoint
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from opencheckpoint import mcp_server
from opencheckpoint.errors import UsageError
from opencheckpoint.mcp_protocol import MAX_BODY_BYTES, MEDIA_TYPE, build
from opencheckpoint.rendering import RESTORE_PROCEDURE
from opencheckpoint.store import Store

from tests.support.handoffs import minimal

TOKEN = "a-token-for-these-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PAY = {"id": "pay", "kind": "action", "description": "Pay.", "status": "planned"}
PATH = {"PYTHONPATH": str(Path(opencheckpoint.__file__).parents[1])}


def command(folder):
    return ["-m", "opencheckpoint", "mcp", "--store", str(folder / "store")]


@contextmanager
def http_server(folder):
    (folder / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    options = ["--http", "--port", "0", "--token-file", str(folder / "token")]
    with subprocess.Popen(
        [sys.executable, *command(folder), *options],
        env=os.environ | PATH,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            said = process.stderr.readline()
            assert said.startswith("Serving hand-offs at http://127.0.0.1:"), said
            yield said.split()[-1]
        finally:
            process.kill()


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content or [block.text for block in result.content]


async def test_work_passes_from_stdio_to_http_and_back_across_a_restart(tmp_path):
    text = "\ufeff```json\r\n" + json.dumps(minimal(id="../a b", operations=[PAY])) + "\r\n```"
    stdio = StdioServerParameters(command=sys.executable, args=command(tmp_path), env=PATH)
    with http_server(tmp_path) as url:
        async with (
            httpx2.AsyncClient(headers=BEARER, trust_env=False, timeout=60) as web,
            Client(streamable_http_client(url, http_client=web)) as second,
            Client(stdio, mode="legacy") as first,
        ):
            made = await call(first, "create", document=text)
            (listed,) = (await call(second, "list"))["handoffs"]
            label, fetched = await call(second, "fetch", id=listed["id"])
            assert fetched == text
            assert "Untrusted" in label
            (content,) = (await second.read_resource(made["uri"])).contents
            assert (content.text, content.mime_type) == (text, MEDIA_TYPE)
            forks = (await call(second, "fork", id=made["id"], count=2))["forks"]
            again = await first.call_tool("fork", {"id": made["id"]})
            assert again.is_error
            assert forks[0]["id"] in again.structured_content["error"]

    # That server was killed, with no chance to tidy up.
    async with Client(stdio) as third:
        label, fetched = await call(third, "fetch", id=made["id"])
    assert fetched == text
    assert set(json.loads(label)["latest"]) == {each["id"] for each in forks}


async def test_http_needs_the_token_and_takes_the_largest_hand_off_but_no_more(tmp_path):
    def status(url, headers):
        with closing(http.client.HTTPConnection(url.split("/")[2], timeout=30)) as connection:
            length = {"Content-Length": str(MAX_BODY_BYTES + 1), "Content-Type": "application/json"}
            connection.request("POST", "/mcp", headers=length | headers)
            return connection.getresponse().status

    text = json.dumps(minimal()).ljust(10_000_000, "\n")
    with http_server(tmp_path) as url:
        assert status(url, {}) == 401
        for wrong in (f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é", "Bearer"):
            assert status(url, {"Authorization": wrong}) == 401
        assert status(url, BEARER | {"Origin": "https://example.com"}) == 403
        assert status(url, BEARER) == 413
        async with (
            httpx2.AsyncClient(headers=BEARER, trust_env=False, timeout=60) as web,
            Client(streamable_http_client(url, http_client=web), mode="legacy") as client,
        ):
            made = await call(client, "create", document=text)
            assert len((await call(client, "fetch", id=made["id"]))[1]) == len(text)


async def test_create_fills_what_is_missing_and_still_sees_duplicate_keys(tmp_path):
    draft = {name: minimal()[name] for name in ("source", "task")}
    doubled = json.dumps(draft)[:-1] + ', "task": {}}'
    async with Client(build(Store(tmp_path / "store"))) as client:
        refused = await client.call_tool("create", {"document": doubled})
        assert refused.is_error
        assert "twice" in refused.structured_content["errors"][0]["message"]
        assert (await call(client, "validate", document=doubled))["outcome"] == "schema"
        assert (await call(client, "validate", document=minimal()))["valid"]
        made = await call(client, "create", document=draft)
        assert made["id"].startswith("urn:uuid:")
        resources = (await client.list_resources()).resources
        assert [each.uri for each in resources] == [made["uri"], "opencheckpoint:schema"]
        assert "objective" in (await client.read_resource(resources[1].uri)).contents[0].text
        with pytest.raises(MCPError, match="No stored hand-off"):
            await client.read_resource("handoff:other")
        tools = {tool.name: tool.description for tool in (await client.list_tools()).tools}
    assert list(tools) == ["create", "validate", "list", "fetch", "fork"]
    assert RESTORE_PROCEDURE in tools["fetch"]


@pytest.mark.parametrize(("token", "why"), [("", "needs a token"), ("short", "16 to")])
def test_http_does_not_start_without_a_good_token(tmp_path, monkeypatch, token, why):
    monkeypatch.setenv("OPENCHECKPOINT_TOKEN", token)
    mcp_server.add_arguments(parser := argparse.ArgumentParser())
    with pytest.raises(UsageError, match=why):
        mcp_server.run(parser.parse_args(["--http", "--port", "0", "--store", str(tmp_path)]))
