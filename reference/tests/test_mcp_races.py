"""Messages that cross. These tests choose an order that a black box could only meet by chance."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from woollama_reference.config import Server, Settings
from woollama_reference.downstream import Caller, ToolServers, connection, owners, session
from woollama_reference.errors import InferenceError
from woollama_reference.mcp_protocol.messages import parse
from woollama_reference.mcp_protocol.revisions import RESOURCES
from woollama_reference.surfaces.mcp import outbox, route
from woollama_reference.surfaces.mcp.client import Client, Request
from woollama_reference.surfaces.mcp.listeners import Listener

SETTINGS = Settings.from_env({})
RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "resources": {}}},
    "tools/list": {"tools": [{"name": "t"}]},
    "resources/list": {"resources": [{"name": "note", "uri": "note://a"}]},
}


class Far:
    """A server in this process. It answers at once, unless a method is in `held`."""

    def __init__(self):
        self.results, self.held, self.received = dict(RESULTS), set(), []

    def send(self, data, id, headers):
        self.received.append(message := json.loads(data))
        if id and message["method"] not in self.held:
            result = self.results.get(message["method"], {})
            reply = {"error": {"code": -32601, "message": "no"}} if result is None else {"result": result}
            asyncio.get_running_loop().call_soon(self.says, {"id": id, **reply})

    def cancel(self, id):
        return False

    def says(self, message):
        self.connection.receive(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def asked(self, *methods):
        return [message for message in self.received if message.get("method") in methods]


@pytest.fixture
def far(monkeypatch):
    """The servers `first` and `second`, which `tool_servers` connects to."""
    servers = {"first": Far(), "second": Far()}

    @asynccontextmanager
    async def connect(name, config, environ, connection):
        servers[name].connection = connection
        yield servers[name]

    monkeypatch.setattr(session, "over_stdio", connect)
    return servers


def tool_servers(*names):
    return ToolServers(dict.fromkeys(names, Server("x")), SETTINGS)


async def all_that_is_ready():
    for _ in range(50):
        await asyncio.sleep(0)


def test_a_subscription_does_not_overtake_the_end_of_the_one_before(far):
    async def play():
        async with tool_servers("first") as tools:
            leaving, joining, server = Listener(print), Listener(print), tools.servers["first"]
            await leaving.subscribe("note://a", server, "note://a", Caller())
            leaving.close()
            await joining.subscribe("note://a", server, "note://a", Caller())
            await all_that_is_ready()

    asyncio.run(play())

    asked = far["first"].asked("resources/subscribe", "resources/unsubscribe")
    assert [each["method"].split("/")[1] for each in asked] == ["subscribe", "unsubscribe", "subscribe"]


def test_a_subscription_is_renewed_at_a_server_that_already_holds_a_clients_roots(far):
    class WithRoots(Caller):
        capabilities = {"roots": {}}  # noqa: RUF012 (never changed)

        async def ask(self, method, params):
            return {"roots": []}

    async def play():
        async with tool_servers("first") as tools:
            server, caller = tools.servers["first"], WithRoots()
            await server.relay("resources/read", {"uri": "note://a"}, caller)
            far["first"].says({"id": "own", "method": "roots/list"})
            await all_that_is_ready()
            assert server.current.connection.roots_from is caller
            await server.current.subscribe("note://a")  # A renewal is made for no client.

    asyncio.run(play())

    assert len(far["first"].asked("resources/subscribe")) == 1
    assert far["first"].asked("notifications/roots/list_changed") == []


def test_an_update_has_each_name_under_which_the_client_is_still_subscribed(far):
    heard = []

    async def play():
        async with tool_servers("first") as tools:
            listener = Listener(lambda data: heard.append(json.loads(data)["params"]["uri"]))
            for public in "woollama://first/note://a", "woollama://first/note://ab", "note://ab":
                uri = public.removeprefix("woollama://first/")
                await listener.subscribe(public, tools.servers["first"], uri, Caller())
            listener.unsubscribe("woollama://first/note://ab")
            far["first"].says({"method": "notifications/resources/updated", "params": {"uri": "note://ab"}})

    asyncio.run(play())

    assert heard == ["note://ab"]


def test_a_uri_stays_with_a_server_that_has_restarted_and_not_yet_listed(far):
    async def play():
        async with tool_servers("first", "second") as tools:
            await tools.refreshed(RESOURCES)
            far["first"].held.add("resources/list")
            far["first"].connection.end("it exited")
            await all_that_is_ready()
            assert len(far["first"].asked("initialize")) == 2
            return tools.uris.resolve("note://a")[0].name

    assert asyncio.run(play()) == "first"


def test_a_slow_first_list_does_not_replace_a_later_one(far):
    async def play():
        (server := far["first"]).held.add("tools/list")
        async with tool_servers("first") as tools:
            await all_that_is_ready()
            server.held.clear()
            server.results["tools/list"] = {"tools": [{"name": "new"}]}
            server.says({"method": "notifications/tools/list_changed"})
            await all_that_is_ready()
            server.says({"id": server.asked("tools/list")[0]["id"], "result": RESULTS["tools/list"]})
            await all_that_is_ready()
            return list(tools.servers["first"].tools)

    assert asyncio.run(play()) == ["new"]


def test_a_reload_keeps_a_call_that_waits_for_its_client_between_two_requests(far):
    server = far["first"]
    server.results |= {
        "initialize": None,
        "server/discover": RESULTS["initialize"],
        "subscriptions/listen": None,
        "tools/call": {"resultType": "input_required", "inputRequests": {"q": {"method": "roots/list"}}},
    }

    async def play():
        async with tool_servers("first") as tools:

            async def ask(method, params):
                await tools.reload({})
                await all_that_is_ready()
                server.results["tools/call"] = {"content": []}
                return {"roots": []}

            user = Caller()
            user.capabilities, user.ask = {"roots": {}}, ask
            return await tools.servers["first"].relay("tools/call", {"name": "t"}, user)

    assert bytes(asyncio.run(play())["content"]) == b"[]"


def test_a_call_goes_to_the_next_session_if_this_one_ends_while_its_roots_are_replaced(far):
    async def play():
        (server := far["first"]).held.add("ping")
        server.results["tools/call"] = {"content": []}
        async with tool_servers("first") as tools:
            connection = (await tools.servers["first"].session()).connection
            connection.roots_from = owners.UNKNOWN
            call = asyncio.create_task(tools.call("first.t", {}))
            await all_that_is_ready()
            connection.end("it exited")
            connection.close()
            return (await call).is_error, len(server.asked("tools/call"))

    assert asyncio.run(play()) == (False, 1)


class Slow(Caller):
    """A client that gives its roots only when the test lets it."""

    capabilities = {"roots": {}}  # noqa: RUF012

    def __init__(self):
        self.client, self.may_answer = self, asyncio.Event()

    async def ask(self, method, params):
        await self.may_answer.wait()
        return {"roots": [{"uri": "file:///private"}]}


async def replacing_roots(tools, server, caller):
    """Start to replace a server's roots, and return once the caller has been asked and the ping answered."""
    connection = (await tools.servers["first"].session()).connection
    connection.roots_from = owners.UNKNOWN
    replacing = asyncio.create_task(connection.replace_roots(caller, None))
    await asyncio.sleep(0)
    server.says({"id": "roots", "method": "roots/list"})
    await all_that_is_ready()
    return replacing


def test_the_late_roots_of_a_cancelled_call_never_reach_the_server(far):
    async def play():
        async with tool_servers("first") as tools:
            (await replacing_roots(tools, far["first"], caller := Slow())).cancel()
            await all_that_is_ready()
            caller.may_answer.set()
            await all_that_is_ready()

    asyncio.run(play())

    [answer] = [each for each in far["first"].received if each.get("id") == "roots"]
    assert "error" in answer


def test_a_client_that_never_gives_its_roots_holds_up_a_server_only_briefly(far, monkeypatch):
    async def play():
        async with tool_servers("first") as tools, asyncio.timeout(10):
            await (await replacing_roots(tools, far["first"], Slow()))

    monkeypatch.setattr(connection, "ROOTS_SECONDS", 0.01)
    asyncio.run(play())

    assert far["first"].received[-1]["result"] == {"roots": []}


def test_progress_takes_the_sessions_stream_only_once_its_request_has_become_a_task():
    client, heard = Client(None), []
    client.stream = heard.append
    call = parse(b'{"method": "tools/call", "params": {"_meta": {"progressToken": "t"}}}')
    request = client.requests[1] = Request(client, 1, call, send=None, respond=lambda _: None)

    request.notify("notifications/progress", {"progress": 1})
    request._finish({"result": {"task": {}}})
    request.notify("notifications/progress", {"progress": 2})

    assert [json.loads(each)["params"]["progress"] for each in heard] == [2]


def test_the_end_of_a_replaced_stream_leaves_the_new_one_open():
    async def play():
        mcp = route.McpRoute(None, tool_servers())
        _, client = mcp._add_session()
        old = asyncio.create_task(mcp._open_stream(client)({"ended": "gone"}, None, asyncio.Queue().put))
        await all_that_is_ready()
        new = mcp._open_stream(client)
        old.cancel()
        await asyncio.wait([old])
        return new.is_done

    assert asyncio.run(play()) is False


def test_a_slow_reader_on_the_older_transport_gets_each_response_or_is_refused(monkeypatch):
    monkeypatch.setattr(outbox, "MAX_UNSENT_BYTES", 1)

    async def play():
        mcp = route.McpRoute(None, tool_servers())
        id, client = mcp._add_session()
        stream = mcp._open_stream(client, ends_session=id)
        request = route.Request({"type": "http", "query_string": f"session_id={id}".encode()})
        for number in 1, 2:
            await mcp._post_old(request, b'{"jsonrpc": "2.0", "id": %d, "method": "ping"}' % number)
        await all_that_is_ready()
        with pytest.raises(InferenceError, match="has not read"):
            await mcp._post_old(request, b'{"jsonrpc": "2.0", "id": 3, "method": "ping"}')
        return stream._take()

    assert asyncio.run(play()).count(b'"result"') == 2
