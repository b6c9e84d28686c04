"""A client whose requests resemble each other, or whose later request lacks what an earlier one had."""

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import Log, Progress

from ...client.mcp import META
from ...client.mcp_transports import event_ids
from ...wire.mcp import BATCHING
from .. import clause, configured, each, needs
from . import Channel, both_transports, overlapping, stateless
from .servers import ELICIT, one_server, question
from .test_resumption import contents, resumed_from

pytestmark = [configured(one_server), needs("extras.mcp", "mcp.http")]

PROGRESS, LOG = "notifications/progress", "notifications/message"


def finish(mcp, toolbox, gate):
    """Let the server answer its cancelled calls. Until then, a gateway counts them as running."""
    gate.open()
    mcp.wait_for("the end of the calls", lambda: all(call.finished for call in toolbox.log))


@clause("MCPX-3")
@both_transports
def test_a_token_may_be_used_again_after_its_call(mcp, toolbox):
    for token, steps in ("again", [5, 6]), ("again", [1]), (None, []), ("again", [1]):
        toolbox.script("box.ping", tuple(map(Progress, steps or [7])))

        reports = mcp.call("box.ping", token=token).notifications(PROGRESS)

        assert [each["progress"] for each in reports] == steps


@clause("MCPX-4")
@needs("mcp.progress")
@each("cancelled", the_number=0, the_text=1)
def test_a_number_and_its_text_are_two_ids_and_two_tokens(connect, toolbox, cancelled):
    mcp, gate, replies = connect(), Gate(), []
    for count, id in enumerate([7, "7"], 1):
        toolbox.script("box.ping", (gate, Progress(count)))
        replies.append(mcp.call("box.ping", token=id, id=id, wait=False))
        toolbox.wait_for_calls(1)
    calls = overlapping(toolbox)

    mcp.cancel(replies.pop(cancelled))
    if cancelled < len(calls):
        toolbox.wait_for_cancellation(calls[cancelled])
    gate.open()

    [kept] = replies
    assert kept.text == "pong"
    finish(mcp, toolbox, gate)
    assert [each["progressToken"] for each in mcp.received(PROGRESS)] == [kept.id]


@clause("MCPX-61")
@needs("mcp.elicitation", "mcp.translation")
@stateless
def test_a_stateless_request_inherits_nothing_from_the_one_before(mcp, toolbox):
    rich = {META + "logLevel": "debug", META + "clientCapabilities": {"elicitation": {}}}
    toolbox.script("box.ping", Log("error", 1), Log("error", 2))

    replies = [mcp.call("box.ping", meta=meta) for meta in (rich, {})]

    assert [len(reply.notifications(LOG)) for reply in replies] == [1, 0]
    assert not mcp.call("box.ask", question(ELICIT)).needs_input, "the earlier capabilities have lapsed"
    leaked = [key for call in toolbox.log for key in call.meta if key.startswith(META)]
    assert leaked == [], "a server with a session gets none of the stateless revision's `_meta`"


@clause("MCPX-63")
def test_a_log_level_may_fall_again_and_holds_for_a_call_that_is_open(connect, toolbox):
    mcp = connect()
    mcp.request("logging/setLevel", {"level": "error"})
    toolbox.script("box.ping", (gate := Gate(), Log("info", "a")))
    reply = mcp.call("box.ping", wait=False)
    toolbox.wait_for_calls(1)

    mcp.request("logging/setLevel", {"level": "info"})
    assert mcp.request("logging/setLevel", {"level": "loud"}).ending == "failure"
    gate.open()

    assert [each["data"] for each in reply.notifications(LOG)] == ["a"]


@clause("RELAY-46")
def test_a_stream_may_be_resumed_again_and_again(connect, toolbox):
    client = connect()
    toolbox.script("box.ping", (*map(Progress, (1, 2, 3)), gate := Gate()))
    stream = client.call("box.ping", token=1, wait=False).http
    client.wait_for("three steps", lambda: len(client.received(PROGRESS)) == 3)
    first = event_ids(stream)[-3]

    for _ in range(2):
        stream.disconnect()
        stream = resumed_from(client, first)
        stream.wait_until("the lost steps", lambda stream=stream: len(event_ids(stream)) >= 2)
    gate.open()

    assert contents(stream) == [2, 3, "pong"]
    assert contents(resumed_from(client, first)) == [2, 3, "pong"], "they are kept after the end too"


@clause("MCPX-59")
def test_a_disconnect_cancels_each_call_of_a_batch_that_has_no_stream(connect, toolbox):
    mcp, gate = connect(BATCHING), Gate()
    call = ("tools/call", {"name": mcp.tool("box.ping")["name"]})
    toolbox.script("box.ping", gate, gate)
    mcp.accept = "application/json"
    replies = mcp.send_batch(("ping", {}), call, call)
    toolbox.wait_for_calls(1)
    calls = overlapping(toolbox)

    replies[0].http.disconnect()

    for each_call in calls:
        toolbox.wait_for_cancellation(each_call)
    finish(mcp, toolbox, gate)


@clause("MCPX-59")
@needs("mcp.resumption")
def test_a_silent_call_can_be_resumed_only_in_the_revision_that_gets_an_id_first(connect, toolbox):
    clients, gate, replies = [connect("2025-06-18"), connect()], Gate(), []
    toolbox.script("box.ping", gate, gate)
    for mcp in clients:
        replies.append(mcp.call("box.ping", wait=False).http)
        toolbox.wait_for_calls(1)
    older, newer = replies
    older.wait_until("the stream to open", lambda: older.received)
    newer.wait_until("an event id", lambda: event_ids(newer))
    assert event_ids(older) == []

    rest = clients[1].resume(newer)
    older.disconnect()

    toolbox.wait_for_cancellation(toolbox.log[0])
    finish(clients[1], toolbox, gate)
    assert contents(rest) == ["pong"]


@clause("MCPX-59")
@needs("mcp.sse")
@each("channel", sse=Channel(("sse",), "2024-11-05"))
def test_the_calls_of_the_older_transport_end_with_its_stream(connect, toolbox):
    mcp = connect()
    toolbox.script("box.ping", gate := Gate())
    mcp.call("box.ping", wait=False)
    [call] = toolbox.wait_for_calls(1)

    mcp.stream.disconnect()

    toolbox.wait_for_cancellation(call)
    finish(mcp, toolbox, gate)
