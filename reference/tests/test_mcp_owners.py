"""A server's question or log message reaches the client that caused it, or nobody."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_reference.config import Settings
from woollama_reference.downstream import Caller, owners
from woollama_reference.downstream.connection import Connection
from woollama_reference.downstream.session import Session
from woollama_reference.mcp_protocol.messages import RpcError


class User(Caller):
    def __init__(self, **capabilities):
        self.client, self.capabilities, self.heard = self, capabilities, []

    def notify(self, method, params):
        self.heard.append(json.loads(bytes(params["data"])))

    async def ask(self, method, params):
        return {"roots": [{"uri": "file:///mine"}]}


class Server:
    """The far end of a connection."""

    def __init__(self):
        self.received = []
        self.connection = Connection(lambda *_: None, lambda _: None)
        self.connection.transport = self

    def send(self, data, id, headers):
        self.received.append(json.loads(data))

    def cancel(self, id):
        return False

    async def says(self, **message):
        self.connection.receive(json.dumps({"jsonrpc": "2.0", **message}).encode())
        await asyncio.sleep(0)

    async def is_called_by(self, user):
        call = asyncio.create_task(self.connection.request("tools/call", {}, user))
        await asyncio.sleep(0)
        return self.received[-1]["id"], call


steps = st.lists(st.tuples(st.sampled_from(["call", "call", "log", "cancel", "answer"]), st.integers(0, 2)))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(steps)
def test_a_log_message_reaches_its_client_if_that_can_be_told_and_never_another(steps):
    async def play():
        server, users, working = Server(), [User(), User(), User()], []
        for step, n in steps:
            if step == "call":
                working.append((users[n], *await server.is_called_by(users[n])))
            elif working:
                user, id, call = entry = working[n % len(working)]
                if step == "cancel":  # This server goes on with a cancelled call.
                    call.cancel()
                    await asyncio.sleep(0)
                elif step == "answer":
                    working.remove(entry)
                    await server.says(id=id, result={})
                else:
                    await server.says(method="notifications/message", params={"data": id})
                    alone = all(other is user for other, *_ in working)
                    waits = any(not call.done() for *_, call in working)
                    assert [each for each in users if each.heard] == ([user] if alone and waits else [])
                    user.heard.clear()

    asyncio.run(play())


def test_a_cancelled_call_stops_counting_after_a_while(monkeypatch):
    monkeypatch.setattr(owners, "ABANDONED_SECONDS", -1)
    evidence, first, second = owners.Owners(), User(), User()
    evidence.begin(1, first)
    evidence.abandon(1)
    evidence.begin(2, second)

    assert evidence.infer() is second


def test_a_server_is_made_to_drop_one_clients_roots_for_a_client_without_any():
    async def play():
        server = Server()
        id, _ = await server.is_called_by(User(roots={}))
        await server.says(id="first", method="roots/list")
        await server.says(id=id, result={})
        replacing = asyncio.create_task(server.connection.replace_roots(User(), None))
        await asyncio.sleep(0)
        ping = server.received[-1]["id"]
        await server.says(id="second", method="roots/list")
        await server.says(id=ping, result={})
        await replacing
        return {message["id"]: message["result"] for message in server.received if "result" in message}

    assert asyncio.run(play()) == {"first": {"roots": [{"uri": "file:///mine"}]}, "second": {"roots": []}}


def test_any_reply_to_a_call_ends_that_call():
    async def play(reply):
        server = Server()
        id, call = await server.is_called_by(User())
        await server.says(id=id, **reply)
        return call.done() and call.exception()

    for reply in {}, {"result": "a"}, {"error": 1}, {"result": None}, {"result": {"a": "\ud83d"}}:
        assert asyncio.run(play(reply)), reply


def test_no_call_overtakes_the_replacement_of_another_clients_roots():
    async def play():
        server, holder, other = Server(), User(roots={}), User()
        holder.revision = other.revision = "2025-11-25"
        session = Session(SimpleNamespace(name="files", tools={}), None, Settings.from_env({}))
        session.connection = server.connection
        await server.is_called_by(holder)
        await server.says(id="first", method="roots/list")
        calls = [asyncio.create_task(session.relay("tools/call", {"name": "t"}, other)) for _ in range(2)]
        await asyncio.sleep(0)
        assert [message["method"] for message in server.received[2:]] == [
            "notifications/roots/list_changed",
            "ping",
        ]
        # The holder's call is still running, so nothing shows whose roots the server asks for.
        await server.says(id="second", method="roots/list")
        assert server.received[-1]["result"] == {"roots": []}
        for call in calls:
            call.cancel()

    asyncio.run(play())


def test_a_client_gets_its_roots_back_after_they_were_dropped_for_another():
    async def play():
        server, holder, other = Server(), User(roots={}), User()
        server.connection.roots_from = holder
        replacing = asyncio.create_task(server.connection.replace_roots(other, None))
        await asyncio.sleep(0)
        ping = server.received[-1]["id"]
        await server.says(id="question", method="roots/list")
        await server.says(id=ping, result={})
        await replacing
        return [server.connection.may_hold_other_roots(user) for user in (holder, other)]

    assert asyncio.run(play()) == [True, False]


def test_a_replacement_of_roots_that_was_cancelled_is_made_again():
    async def play():
        server, holder, other = Server(), User(roots={}), User(roots={})
        server.connection.roots_from = holder
        replacing = asyncio.create_task(server.connection.replace_roots(other, None))
        await asyncio.sleep(0)
        replacing.cancel()
        await asyncio.wait([replacing])
        return [server.connection.may_hold_other_roots(user) for user in (holder, other)]

    assert asyncio.run(play()) == [True, True]


class SlowUser(User):
    """Answers a question once `answer` has its result."""

    def __init__(self):
        super().__init__(sampling={})
        self.answer = asyncio.Future()

    async def ask(self, method, params):
        self.heard.append(sorted(params))
        return await self.answer


async def ask_as_a_task(server):
    """Return a function that sends a request about the new task, and gives the response."""

    async def request(method, params):
        await server.says(id=method, method=method, params=params)
        for _ in range(10):
            await asyncio.sleep(0)
        return server.received[-1]

    created = await request("sampling/createMessage", {"task": {"ttl": 1000}, "maxTokens": 1})
    return lambda method: request(method, {"taskId": created["result"]["task"]["taskId"]})


def test_a_question_that_is_a_task_reaches_the_client_as_a_plain_one():
    async def play():
        server, user = Server(), SlowUser()
        await server.is_called_by(user)
        about_it = await ask_as_a_task(server)
        await server.is_called_by(User())  # From now on, a poll has no owner.
        state = (await about_it("tasks/get"))["result"]
        assert (state["status"], user.heard) == ("working", [["maxTokens"]])

        user.answer.set_result({"model": "m"})

        related = {"io.modelcontextprotocol/related-task": {"taskId": state["taskId"]}}
        assert (await about_it("tasks/result"))["result"] == {"model": "m", "_meta": related}
        assert (await about_it("tasks/get"))["result"]["status"] == "completed"
        assert (await about_it("tasks/cancel"))["error"]["code"] == -32602

    asyncio.run(play())


@pytest.mark.parametrize("ending", ["the client refuses", "the client cancels", "the server cancels"])
def test_a_question_that_is_a_task_ends_without_an_answer(ending):
    async def play():
        server, user = Server(), SlowUser()
        _, call = await server.is_called_by(user)
        about_it = await ask_as_a_task(server)
        if ending == "the client refuses":
            user.answer.set_exception(RpcError(-1, "no"))
        elif ending == "the client cancels":
            call.cancel()
            await asyncio.wait([call])
        else:
            assert (await about_it("tasks/cancel"))["result"]["status"] == "cancelled"
        error = (await about_it("tasks/result"))["error"]
        return error["code"], (await about_it("tasks/get"))["result"]["status"], user.answer.cancelled()

    expected = (-1, "failed", False) if ending == "the client refuses" else (-32603, "cancelled", True)
    assert asyncio.run(play()) == expected
