"""Streams of Streamable HTTP whose connection breaks, and which are resumed with Last-Event-ID."""

from contextlib import suppress

from woollama_fixtures import Gate
from woollama_fixtures.journal import Overdue
from woollama_fixtures.toolbox import Interrupt, Progress, Tool, Toolbox

from ...client.mcp_transports import event_ids
from ...target import Config, portable
from .. import clause, configured
from .servers import TOOLS

PROGRESS = "notifications/progress"


@portable
def a_server_at_a_url(sandbox):
    return Config(servers={"box": sandbox.fake(Toolbox).serve("box", [*TOOLS, Tool("other")], "http")})


pytestmark = configured(a_server_at_a_url)


def start_a_call(client, toolbox):
    """Start a call that reports two steps and then waits. Return it with the gate that lets it go on."""
    gate, since = Gate(), len(client.inbox)
    toolbox.script("box.echo", (Progress(1), Progress(2), gate, Progress(3), "box.echo"))
    call = client.call("box.echo", token="echo", wait=False)
    client.wait_for("two steps", lambda: len(client.received(PROGRESS, since)) == 2)
    return call, gate


def contents(stream):
    """Return the steps and the text of the result that a stream holds."""
    messages = [event.json for event in stream.events if event.data]
    return [
        each["params"]["progress"] if "method" in each else each["result"]["content"][0]["text"]
        for each in messages
    ]


@clause("RELAY-46")
def test_a_call_goes_on_while_its_client_is_away(connect, toolbox, sandbox):
    client = connect()
    call, gate = start_a_call(client, toolbox)
    call.http.disconnect()
    client.request("ping")
    gate.open()
    sandbox.journal.wait_for("the end of the call", lambda: toolbox.log[0].finished)

    assert contents(client.resume(call.http)) == [3, "box.echo"]


@clause("RELAY-46")
def test_events_that_a_connection_has_lost_come_again(connect, toolbox):
    client = connect()
    call, gate = start_a_call(client, toolbox)

    rest = client.resume(call.http, after=-2)
    rest.wait_until("the lost step", lambda: event_ids(rest))
    gate.open()

    assert contents(rest) == [2, 3, "box.echo"]


@clause("RELAY-46")
def test_a_stream_can_be_resumed_before_the_gateway_has_noticed_the_break(connect, toolbox):
    client = connect()
    call, gate = start_a_call(client, toolbox)

    rest = client.http("GET", headers={"last-event-id": event_ids(call.http)[-2]})
    rest.wait_until("the lost step", lambda: event_ids(rest))
    gate.open()

    assert contents(rest) == [2, 3, "box.echo"]


@clause("RELAY-46")
def test_a_response_that_was_lost_comes_again(connect, toolbox):
    client = connect()
    call, gate = start_a_call(client, toolbox)
    gate.open()
    call.http.wait()

    assert contents(client.resume(call.http, after=-3)) == [3, "box.echo"]


@clause("RELAY-47")
def test_a_resumed_stream_has_nothing_of_another_call(connect, toolbox):
    client = connect()
    call, gate = start_a_call(client, toolbox)
    toolbox.script("box.other", (Progress(11), Progress(12), "box.other"))
    other = client.call("box.other", token="other", wait=False)
    # A gateway may let in one call at a time. Then the other call's events come after this call's.
    with suppress(Overdue):
        toolbox.journal.wait_for("the other call", lambda: other.http.ended, 2)
    gate.open()
    other.wait()
    call.http.wait()

    assert contents(client.resume(call.http, after=-4)) == [2, 3, "box.echo"]


@clause("RELAY-47")
def test_another_session_cannot_resume_a_stream(connect, toolbox):
    client, stranger = connect(), connect()
    call, gate = start_a_call(client, toolbox)
    gate.open()
    call.http.wait()
    stranger.open()

    stolen = stranger.http("GET", headers={"last-event-id": event_ids(call.http)[-3]})
    assert stolen.status < 500, "the request is refused, or opens the stranger's own stream"
    stranger.request("ping")

    assert b"box.echo" not in stolen.received, "the stranger gets nothing of the call"


@clause("RELAY-48")
def test_a_stream_that_a_server_ends_early_is_resumed(mcp, toolbox):
    toolbox.script("box.echo", (Interrupt(), Interrupt(), "late"))

    assert mcp.call("box.echo").text == "late"
    assert len(toolbox.calls) == 1, "the tool runs once"


def resumed_from(client, event_id):
    return client.http("GET", headers={"last-event-id": event_id})


@clause("MCPX-49")
def test_a_stream_is_not_resumed_from_an_event_that_it_never_had(connect, toolbox):
    client = connect()
    call, gate = start_a_call(client, toolbox)
    unknown = event_ids(call.http)[-1] + "0"

    while_running = resumed_from(client, unknown).status
    gate.open()
    last = event_ids(call.http.wait())[-1]

    assert while_running == 400
    assert [resumed_from(client, id).status for id in (unknown, "none", last)] == [400, 400, 204]


@clause("MCPX-49")
def test_a_sessions_own_stream_begins_anew_once_it_was_replaced(connect):
    (client := connect()).listen()
    replaced = client.stream
    replaced.wait_until("an event id", lambda: event_ids(replaced))
    client.listen()

    anew = resumed_from(client, event_ids(replaced.wait())[0])
    anew.wait_until("an event id", lambda: event_ids(anew))

    assert anew.status == 200
    assert client.http("HEAD").status == 405, "a HEAD neither opens a stream nor ends the session"
    assert client.request("ping").ending == "success"
