"""The MCP server's side of the protocol, with the official SDK's client and with bare lines."""

import json
import signal
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.support.agents.user import User
from tests.support.entries import user
from tests.support.mcp_server import COMMAND, McpServer


@pytest.fixture(scope="module")
def server(daemon):
    with McpServer(daemon.env, daemon.home, "--project", "protocol") as server:
        yield server


@pytest.mark.parametrize("mode", ["auto", "legacy", "2026-07-28"])
async def test_the_official_client_lists_and_calls_the_tools(daemon, chat, tmp_path, mode):
    chat.create(cwd=str(tmp_path))
    chat.append(user("The ferry leaves at nine."))
    env = daemon.env | {"CLAUDE_PROJECT_DIR": str(tmp_path)}
    program = StdioServerParameters(command=COMMAND[0], args=list(COMMAND[1:]), env=env, cwd="/")
    async with Client(program, mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        read = await client.call_tool("read_history", {"session": chat.name})
        refused = await client.call_tool("read_history", {})
    assert {name: tool.annotations.read_only_hint for name, tool in tools.items()} == {
        "search_history": True,
        "read_history": True,
        "blame": True,
        "project_brief": True,
        "list_memories": True,
        "remember": False,
        "forget": False,
    }
    assert tools["read_history"].input_schema["required"] == ["session"]
    assert "The ferry leaves at nine." in read.content[0].text
    assert (read.is_error, refused.is_error) == (False, True)


@pytest.mark.parametrize(("asked", "agreed"), [("2024-11-05",) * 2, ("2999-01-01", "2025-11-25")])
def test_a_known_version_is_agreed_and_another_gets_the_newest(server, asked, agreed):
    server.send("initialize", protocolVersion=asked)
    assert server.receive()["result"]["protocolVersion"] == agreed


def test_a_request_of_an_unknown_version_is_told_the_known_ones(server):
    server.send("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2999-01-01"})
    error = server.receive()["error"]
    assert (error["code"], error["data"]["supported"][0]) == (-32022, "2026-07-28")


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"{oops", -32700),
        (b'"\xff"', -32700),
        (b"[" * 100_000, -32700),
        (b"[]", -32600),
        (b"7", -32600),
        (b'{"id":1}', -32600),
        (b'{"id":1,"method":"ping","params":[1]}', -32600),
        (b" " * 3_000_000 + b"{}", -32600),
        (b'{"id":1,"method":"resources/list"}', -32601),
        (b'{"id":1,"method":"tools/call","params":{"name":["x"]}}', -32602),
        (b'{"id":1,"method":"tools/call","params":{"name":"remember","arguments":3}}', -32602),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_message_gets_its_error_and_the_server_goes_on(server, line, code):
    server.write(line)
    assert server.receive()["error"]["code"] == code
    asked = server.send("ping")
    assert server.receive() == {"jsonrpc": "2.0", "id": asked, "result": {}}


def test_notifications_get_no_reply_also_in_a_batch(server):
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    server.write(json.dumps(notice).encode() + b"\r\n")
    server.write(json.dumps([notice, {"id": "p", "method": "ping"}]).encode())
    assert server.receive() == [{"jsonrpc": "2.0", "id": "p", "result": {}}]


def test_listing_the_tools_loads_little_and_a_last_call_is_answered(daemon):
    def loaded_for(**request):
        command = [sys.executable, "-X", "importtime", *COMMAND[1:]]
        line = json.dumps({"id": 1, **request})
        done = subprocess.run(command, input=line, env=daemon.env, capture_output=True, text=True)
        assert "result" in json.loads(done.stdout)
        return {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}

    assert not {"click", "asyncio", "sessionmemd.masking"} & loaded_for(method="tools/list")
    assert "sessionmemd.masking" in loaded_for(method="tools/call", params={"name": "remember"})


def test_a_hung_daemon_fails_the_call_and_holds_up_nothing_else(own_daemon):
    own_daemon.process.send_signal(signal.SIGSTOP)
    with McpServer(own_daemon.env, own_daemon.home, "--project", "shop") as server:
        server.send("tools/call", name="search_history", arguments={"query": "ferry"})
        ping = server.send("ping")
        assert server.receive()["id"] == ping
        result = server.receive()["result"]
        assert result["isError"]
        assert "did not answer in time" in result["content"][0]["text"]
        own_daemon.process.send_signal(signal.SIGCONT)
        assert "Nothing matches" in server.call("search_history", query="ferry")


def test_racing_servers_start_one_daemon_and_leave_nothing_else():
    with User() as someone:
        servers = [McpServer(someone.env, someone.bin) for _ in range(3)]
        for server in servers:
            server.send("tools/call", name="search_history")
        for server in servers:
            with server:
                assert not server.receive()["result"]["isError"]
        with someone.client() as client:
            assert someone.processes() == [client.status().pid]


def test_a_daemon_that_cannot_start_is_explained():
    with User() as someone:
        someone.write(".config/sessionmemd/config.toml", "[notes]\nworkers = 0\n")
        with McpServer(someone.env, someone.bin) as server:
            assert "notes.workers" in server.refusal("search_history", query="ferry")
