"""Which stream a message takes, and when each stream ends."""

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import Log, Progress, Prompt, Tool

from ...client.mcp import META
from ...client.mcp_transports import event_ids
from .. import clause, configured, each, needs
from . import stateless
from .servers import ELICIT, TODAY, answering, one_server, question
from .test_second_requests import finish

pytestmark = [configured(one_server), needs("extras.mcp", "mcp.http")]

UPDATED, ACKNOWLEDGED = "notifications/resources/updated", "notifications/subscriptions/acknowledged"


def methods_in(stream):
    return [event.json.get("method") for event in stream.events if event.data]


@clause("MCPEND-7")
@needs("mcp.progress", "mcp.resumption")
def test_a_stream_ends_with_its_request_or_its_session(connect, toolbox):
    (mcp := connect()).listen()
    gate = Gate()
    toolbox.script("box.ping", (Progress(1), gate), gate)
    cancelled = mcp.call("box.ping", token=1, wait=False)
    mcp.wait_for_notification("notifications/progress", 0)

    mcp.cancel(cancelled)

    assert methods_in(cancelled.http.wait()) == ["notifications/progress"], "no response follows"
    assert mcp.resume(cancelled.http).status == 204, "the client is told not to come back"
    left = mcp.call("box.ping", wait=False)
    toolbox.wait_for_calls(2)
    mcp.close()
    assert left.ending == "failure"
    mcp.stream.wait()
    finish(mcp, toolbox, gate)


@clause("RELAY-46")
@needs("mcp.resources", "mcp.subscriptions")
def test_a_sessions_own_stream_brings_what_came_while_it_was_broken(connect, toolbox):
    mcp, server = connect(), toolbox.servers["box"]
    uris = [mcp.uri("box.today"), mcp.uri("box.tomorrow")]
    mcp.subscribe(uris[0])
    mcp.request("resources/subscribe", {"uri": uris[1]})
    server.announce_update(TODAY.uri)
    mcp.wait_for_notification(UPDATED, 0)
    mcp.stream.disconnect()
    server.announce_update("note://box/tomorrow")
    mcp.call("box.ping")  # The router has read the update by the time of this result.

    mcp.resume(mcp.stream)
    server.announce_update(TODAY.uri)

    mcp.wait_for("three updates", lambda: len(mcp.received(UPDATED)) >= 3)
    assert [each["uri"] for each in mcp.received(UPDATED)] == [*uris, uris[0]]


@clause("MCPFIT-3")
@needs("mcp.resources", "mcp.subscriptions")
@each("revision", with_a_first_id="2025-11-25", without="2025-06-18")
def test_a_session_and_its_subscription_outlast_its_own_stream(connect, toolbox, revision):
    mcp = connect(revision)
    mcp.subscribe(mcp.uri("box.today"))
    mcp.stream.disconnect()
    assert mcp.call("box.ping").text == "pong"
    mcp.listen()
    replaced = mcp.stream
    mcp.listen()
    replaced.wait()

    toolbox.servers["box"].announce_update(TODAY.uri)

    mcp.wait_for_notification(UPDATED, 0)
    mcp.close()
    assert methods_in(mcp.stream.wait()).count(UPDATED) == 1
    assert set(event_ids(replaced)) & set(event_ids(mcp.stream)) == set(), "no event id is used twice"


@clause("MCPFIT-3")
@needs("mcp.elicitation", "mcp.logging", "mcp.progress")
def test_a_client_that_takes_only_json_hears_the_rest_on_its_own_stream(connect, toolbox):
    mcp = connect(answers=answering(ELICIT))
    mcp.accept = "application/json"
    assert mcp.call("box.ask", question(ELICIT)).ending == "failure", "no stream can take the question"
    mcp.listen()
    toolbox.script("box.ping", (Progress(1), Log("error", "a")))

    replies = [mcp.call("box.ping", token=1), mcp.call("box.ask", question(ELICIT))]

    assert [(each.ending, each.http.streamed) for each in replies] == [("success", False)] * 2
    assert [each["data"] for each in mcp.received("notifications/message")] == ["a"]
    assert mcp.received("notifications/progress") == [], "progress could come after the response"


def heard_by(mcp, listening, since=0):
    """Return the methods of the messages that belong to one `subscriptions/listen`."""
    mcp.pull()
    metas = [(each.get("method"), each.get("params", {}).get("_meta", {})) for each in mcp.inbox[since:]]
    return [method for method, meta in metas if meta.get(META + "subscriptionId") == listening.id]


@clause("MCPFIT-3")
@needs("mcp.changes", "mcp.prompts")
@stateless
def test_each_listener_hears_of_its_own_lists_until_it_is_cancelled(mcp, toolbox, channel):
    name = f"heard_{channel.transports[0]}"
    tools, prompts = (f"notifications/{kind}/list_changed" for kind in ("tools", "prompts"))
    mcp.entry("box.greet", "prompts")
    wanted = [{"toolsListChanged": True, "promptsListChanged": each} for each in (True, True, False)]
    listeners = [mcp.send("subscriptions/listen", {"notifications": each}) for each in wanted]
    mcp.wait_for("three acknowledgements", lambda: all(heard_by(mcp, each) for each in listeners))
    mcp.cancel(listeners[0])
    if listeners[0].http:
        listeners[0].http.wait()
    mcp.call("box.ping")
    since = len(mcp.inbox)

    def heard():
        return [set(heard_by(mcp, each, since)) & {tools, prompts} for each in listeners]

    for kind, entry in ("prompts", Prompt(name)), ("tools", Tool(name)):
        toolbox.offer("box", entry)
        mcp.entry(f"box.{name}", kind)
    mcp.wait_for("each change", lambda: heard()[1] == {tools, prompts} and tools in heard()[2])
    for listening in listeners[1:]:
        mcp.cancel(listening)

    assert heard() == [set(), {tools, prompts}, {tools}]


@clause("MCPFIT-3")
@needs("mcp.resources", "mcp.subscriptions")
@stateless
def test_no_update_comes_before_the_acknowledgement(mcp, toolbox, channel):
    server, template = toolbox.servers["box"], mcp.entry("box.day", "resourceTemplates")["uriTemplate"]
    days = [f"{channel.transports[0]}{number}" for number in (1, 2)]
    uris = [template.replace("{day}", day) for day in days]
    toolbox.script("box.resources/subscribe", (), slow := Gate())

    listening = mcp.send("subscriptions/listen", {"notifications": {"resourceSubscriptions": uris}})
    mcp.wait_for("both subscriptions", lambda: not server.scripts["resources/subscribe"])
    mcp.call("box.ping")
    for day in days:
        server.announce_update(f"note://days/{day}")
    mcp.call("box.ping")  # The router has read the update by the time of this result.
    slow.open()

    mcp.wait_for("the acknowledgement", lambda: ACKNOWLEDGED in heard_by(mcp, listening))
    mcp.cancel(listening)
    assert heard_by(mcp, listening)[0] == ACKNOWLEDGED
