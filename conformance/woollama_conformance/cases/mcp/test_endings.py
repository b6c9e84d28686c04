"""Calls that end badly: cut short, failed half-way, or left behind by their session or their client."""

import json
import os
import select

from woollama_fixtures import STALL, calls, refuses, says

from ...target import Config
from ...wire.mcp import HANDSHAKE
from .. import clause, configured
from . import spawn_on_stdio
from .servers import with_recipes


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
