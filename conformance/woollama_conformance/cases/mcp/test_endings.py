"""Calls that end badly: cut short, failed half-way, or left behind by their session or their client."""

import json
import os
import re
import select
import shlex

from woollama_fixtures import STALL, Gate, Refusal, Thought, calls, refuses, says

from ...target import Config, recipe
from ...wire.mcp import HANDSHAKE
from .. import clause, configured, needs
from ..messages import HI
from . import block, both_transports, spawn_on_stdio
from .servers import with_recipes

PROGRESS = "notifications/progress"
STUCK = {"recipe": "plain", "messages": HI}


@clause("MCPEND-1")
@configured(with_recipes)
def test_a_cut_shows_where_a_client_with_a_schema_looks(mcp, provider):
    provider.script(says("The dose is 1"), says("The dose is 1", finish="length"))

    whole, cut = mcp.chat("plain").result, mcp.chat("plain").result

    assert whole.get("structuredContent") == {"result": "The dose is 1"}
    assert cut.get("isError") or cut.get("structuredContent") != whole["structuredContent"], "the cut shows"


@clause("MCPEND-2")
@configured(with_recipes)
def test_a_failure_after_a_tool_names_the_tool(mcp, provider, toolbox):
    provider.script(calls("box.count_to", {"n": 3}))
    provider.always(refuses(429, "Try again."))

    reply = mcp.chat("counter")

    assert reply.ending == "failure"
    assert toolbox.calls == [("count_to", {"n": 3})]
    assert "count_to" in reply.text


@clause("MCPEND-2")
@configured(with_recipes)
@both_transports
def test_a_failure_tells_of_all_tools_of_its_own_run_and_of_no_other(mcp, provider):
    failure = refuses(400, "E1")
    provider.script(failure, calls("box.count_to", {"n": 3}), calls("box.ping"), failure, failure)

    before, with_tools, after = (mcp.chat("counter").text for _ in range(3))

    assert [word for word in ("E1", "count_to", "ping") if word not in with_tools] == []
    assert after == before, "a run in which no tool ran may be tried again"


@clause("MCPX-32")
@configured(with_recipes)
def test_each_kind_of_cut_shows_in_both_forms_of_the_answer(mcp, provider):
    for finish, text in ("length", "par"), ("content_filter", "par"), ("length", ""):
        provider.script(says(text, finish=finish))

        if not (cut := mcp.chat("plain")).failed:
            forms = [cut.text, cut.result["structuredContent"]["result"]]
            assert [text in form and form != text for form in forms] == [True, True], "it has a note"


@clause("MCPEND-5")
@configured(with_recipes)
def test_a_refusal_reaches_the_caller_and_reasoning_does_not(mcp, provider):
    for start in [], ["Gladly."]:
        provider.script(says(Thought("T1"), *start, Refusal("R1")))

        text = mcp.chat("plain").text

        assert [word for word in ("T1", "Gladly.", "R1") if word in text] == [*start, "R1"]


@clause("MCPEND-6")
@configured(with_recipes)
@both_transports
def test_progress_shows_a_tool_while_it_runs_and_how_it_ended(mcp, provider, toolbox):
    def reports(result):
        provider.script(calls("box.count_to", {"n": 3}), calls("box.ping"), says("ok"))
        toolbox.script("box.ping", (gate := Gate(), result))
        since = len(mcp.inbox)
        reply = mcp.chat("counter", token=0, wait=False)
        mcp.wait_for("a report of the second tool", lambda: "ping" in str(mcp.received(PROGRESS, since)))
        gate.open()
        return [each.get("message") for each in reply.notifications(PROGRESS)]

    assert reports("a") != reports({"content": [block("a")], "isError": True})


@clause("CONFIG-17")
@configured(with_recipes)
@needs("mcp.http", "mcp.chat")
def test_a_calls_line_in_the_log_has_its_tool_and_its_ending(router, connect, provider, toolbox):
    mcp, result = connect(), {"content": [block("a")]}
    provider.script(calls("box.ping"), refuses(400, "E1"))
    toolbox.script("box.echo", result | {"isError": True})
    toolbox.script("box.total", result | {"isError": False})
    toolbox.script("box.order", "a")

    # The progress makes the first reply a stream.
    mcp.chat("counter", token=1)
    for tool in "echo", "total", "order":
        mcp.call(f"box.{tool}")

    def logged(words):
        return re.search(f"/mcp.*{words}.*\n", "".join(router.process.written_in_case()))

    for words in "(chat|counter).*tool-error", "echo.*tool-error", "total", "order":
        router.journal.wait_for(f"a line with {words}", lambda words=words: logged(words))
    assert not logged("(total|order).*tool-error"), "a call that succeeds is not logged as a failure"


@clause("MCPEND-3")
@configured(with_recipes)
def test_a_call_whose_session_ends_gets_no_500(connect, toolbox):
    mcp = connect()
    toolbox.script("box.ping", STALL)
    reply = mcp.call("box.ping", wait=False)
    toolbox.wait_for_calls(1)

    mcp.http("DELETE").wait()

    assert reply.http.status != 500


@clause("MCPEND-4")
def test_the_mcp_command_ends_on_sigterm_when_nobody_reads(target):
    target.configure(Config())
    process = target.spawn("mcp", talks=True)
    hello = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}

    # A response repeats its request's id, so this one is far more than a pipe holds.
    request = {"jsonrpc": "2.0", "id": "x" * 1_000_000, "method": "initialize", "params": hello}
    process.popen.stdin.write(json.dumps(request).encode() + b"\n")
    process.popen.stdin.flush()
    readable, _, _ = select.select([process.popen.stdout], [], [], target.launch.time_to_start)

    assert readable, "the router begins to respond"
    assert process.stop() == 0


@clause("MCPX-42")
def test_requests_that_are_piped_in_are_answered(target):
    process, mcp = spawn_on_stdio(target)
    mcp.open()
    process.expected_to_exit = True
    listing = mcp.send("prompts/list")

    # The last line has no line break.
    process.popen.stdin.write(b'{"jsonrpc": "2.0", "id": "last", "method": "ping"}')
    mcp.dialogue.sent({"id": "last", "method": "ping"})
    mcp.close()

    assert listing.ending == "success"
    mcp.wait_for("the last response", lambda: [each for each in mcp.inbox if each.get("id") == "last"])


@clause("MCPX-42")
@needs("mcp.chat")
def test_requests_from_a_file_are_answered_although_one_never_ends(target, provider):
    target.configure(Config(recipes={"plain": recipe()}))
    provider.always(says(STALL))
    hello = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "chat", "arguments": STUCK}},
        {"id": 3, "method": "ping", "params": {"_meta": {"padding": "x" * 200_000}}},
    ]
    file = target.folder / "requests.jsonl"
    file.write_text("".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in messages))
    command = [*shlex.split(target.launch.command), "mcp"]

    process = target.execute(
        ["/bin/sh", "-c", 'exec "$@" < "$0"', str(file), *command], {"WOOLLAMA_ADDRESS": "127.0.0.1:0"}
    )

    assert process.wait(target.launch.time_to_start + target.journal.timeout) == 0
    target.journal.wait_for("three responses", lambda: process.stdout.count("\n") >= 3)
    responses = {each.get("id"): each for each in map(json.loads, process.stdout.splitlines())}
    assert ["result" in responses.get(id, {}) for id in (1, 3)] == [True, True]
    assert 2 in responses, "the request that was given up has a response too"


@clause("MCPX-46")
def test_a_client_that_reads_late_is_held_back_and_loses_nothing(target):
    target.configure(Config())
    popen = target.spawn("mcp", talks=True).popen
    requests, responses = popen.stdin.fileno(), popen.stdout.fileno()
    # A response repeats its request's id, so the responses to these take more than the router may hold.
    ping = b'{"jsonrpc": "2.0", "method": "ping", "id": "%b"}\n' % (b"x" * (1 << 20))
    unsent, answered, size = memoryview(ping * 72), 0, 0
    os.set_blocking(requests, False)

    def write():
        try:
            return unsent[os.write(requests, unsent[: 1 << 16]) :]
        except BrokenPipeError:
            raise AssertionError("the router has closed its input") from None

    unsent = write()
    while unsent and not select.select([responses], [], [], 0)[0]:
        assert select.select([], [requests], [], target.launch.time_to_start)[1], "the router begins to read"
        unsent = write()
    while unsent and select.select([], [requests], [], 0.3)[1]:
        unsent = write()
    assert len(unsent) > 0, "the router stops reading"

    while answered < 72:
        readable, writable, _ = select.select(
            [responses], [requests] * bool(unsent), [], target.journal.timeout
        )
        data = os.read(responses, 1 << 16) if readable else b""
        assert data or (writable and not readable), "each request is answered once the client reads"
        unsent = write() if writable else unsent
        answered, size = answered + data.count(b"\n"), size + len(data)
    assert size >> 20 == 72, "each response has its request's id"
