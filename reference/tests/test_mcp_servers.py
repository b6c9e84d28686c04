"""What needs running servers, and cannot be seen from outside the router or would take too long there."""

import asyncio
import socket
import sys

import pytest

from woollama_reference.config import Server, Settings
from woollama_reference.downstream import ToolServers, servers
from woollama_reference.surfaces.mcp import outbox, route

# `pid` answers at once. `hold` is answered when the file that it names exists.
SESSION_SERVER = """
import json, os, sys, time
for line in sys.stdin:
    m = json.loads(line)
    if "id" not in m: continue
    while m["params"].get("name") == "hold" and not os.path.exists(m["params"]["arguments"]["file"]):
        time.sleep(0.01)
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "pid"}, {"name": "hold"}]},
        "tools/call": {"content": [{"type": "text", "text": str(os.getpid())}]},
    }[m["method"]]
    print(json.dumps({"jsonrpc": "2.0", "id": m["id"], "result": result}), flush=True)
"""
# A stateless server whose one tool only runs as a task.
TASK_SERVER = """
import json, sys
runs, states = 0, iter(["working", "completed"])
for line in sys.stdin:
    m = json.loads(line)
    method, reply = m["method"], {"error": {"code": -32601, "message": "no"}}
    if method == "server/discover": reply = {"result": {"capabilities": {"tools": {}}}}
    elif method == "tools/list": reply = {"result": {"tools": [{"name": "slow"}]}}
    elif method in ("tools/call", "tasks/get") and "modelcontextprotocol/tasks" not in line:
        needed = {"requiredCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}}}
        reply = {"error": {"code": -32021, "message": "no", "data": needed}}
    elif method == "tools/call":
        runs += 1
        reply = {"result": {"resultType": "task", "taskId": "t", "status": "working"}}
    elif method == "tasks/get":
        result = {"content": [{"type": "text", "text": f"run {runs}"}]}
        reply = {"result": {"status": next(states), "pollIntervalMs": 1, "result": result}}
    print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **reply}), flush=True)
"""
SETTINGS = Settings.from_env({})


def server(script=SESSION_SERVER, **keys):
    return Server(command=sys.executable, args=("-IS", "-c", script), **keys)


def test_a_reload_restarts_only_what_changed_and_drops_no_call(tmp_path):
    async def play():
        async with ToolServers(dict.fromkeys(["same", "changed", "removed"], server()), SETTINGS) as tools:
            before = {name: (await tools.call(f"{name}.pid", {})).text for name in tools.servers}
            release = {"file": str(tmp_path / "release")}
            held = [
                asyncio.create_task(tools.call(f"{name}.hold", release)) for name in ("changed", "removed")
            ]
            await asyncio.sleep(0)

            await tools.reload({"same": server(), "changed": server(denied=("hold",))})

            assert (await tools.call("same.pid", {})).text == before["same"]
            successor = (await tools.call("changed.pid", {})).text
            assert successor.isdigit()
            assert successor != before["changed"]
            assert "switched off" in (await tools.call("changed.hold", release)).text
            assert (await tools.call("removed.pid", {})).is_error
            (tmp_path / "release").touch()
            assert [(await call).text for call in held] == [before["changed"], before["removed"]]

    asyncio.run(play())


def test_servers_take_turns_to_start(monkeypatch):
    monkeypatch.setattr(servers, "STARTS_AT_ONCE", 1)

    async def play():
        async with ToolServers({"stuck": server("input(); input()"), "next": server()}, SETTINGS) as tools:
            await tools.started(0.5)
            assert tools.servers["next"].health == "connecting"
            await tools.reload({"next": server()})
            assert (await tools.call("next.pid", {})).text.isdigit()

    asyncio.run(play())


def test_a_stateless_servers_task_is_run_once_for_a_caller_without_tasks():
    async def play():
        async with ToolServers({"box": server(TASK_SERVER)}, SETTINGS) as tools:
            return await tools.call("box.slow", {})

    assert asyncio.run(play()).text == "run 1"


def test_a_socks_proxy_is_refused_and_is_sent_nothing():
    async def play(port):
        settings = Settings.from_env({"ALL_PROXY": f"socks5://127.0.0.1:{port}"})
        async with ToolServers({"far": Server(url="http://server.invalid/mcp")}, settings) as tools:
            return await tools.call("far.t", {})

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        assert "only an HTTP proxy works" in asyncio.run(play(proxy.getsockname()[1])).text
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_a_new_session_replaces_the_idle_one_that_was_used_longest_ago(monkeypatch):
    monkeypatch.setattr(route, "MOST_SESSIONS", 3)
    mcp = route.McpRoute(None, ToolServers({}, SETTINGS))
    (listening, client), (used, _), (idle, _) = (mcp._add_session() for _ in range(3))
    client.stream = print
    mcp._session_of({"mcp-session-id": used})

    mcp._add_session()

    assert mcp._session_of({"mcp-session-id": listening}) is client
    assert mcp._session_of({"mcp-session-id": used})
    with pytest.raises(route.RpcError, match="has ended"):
        mcp._session_of({"mcp-session-id": idle})


def test_a_slow_reply_becomes_a_stream_that_pings(monkeypatch):
    monkeypatch.setattr(outbox, "PING_SECONDS", 0)
    sent, reply = [], outbox.Outbox(on_abort=pytest.fail)

    async def send(message):
        sent.append(message)
        if "body" in message:
            reply.respond({"id": 1})

    asyncio.run(reply({}, None, send))

    start, ping, last = sent
    assert dict(start["headers"])[b"content-type"] == b"text/event-stream"
    assert ping["body"] == b": ping\n\n"
    assert last == {"type": "http.response.body", "body": b'event: message\ndata: {"id":1}\n\n'}
