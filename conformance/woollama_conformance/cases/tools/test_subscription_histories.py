"""Subscriptions that are made twice, overlap, end and begin again, at each kind of server."""

from woollama_fixtures import CLOSE, Gate, Response
from woollama_fixtures.toolbox import RpcError
from woollama_fixtures.toolbox.session import message

from ...wire.mcp import STATELESS
from .. import clause, each, needs
from ..mcp.servers import TODAY
from .lookalikes import FOLDER, MARKS, each_server, each_server_with_a_session, restart

pytestmark = [*MARKS, needs("mcp.subscriptions")]

UPDATED = "notifications/resources/updated"
LOGO, TOMORROW = "file:///logo.png", "note://box/tomorrow"


class Watcher:
    """A client that always watches the logo, whose update shows that all earlier ones have come."""

    def __init__(self, mcp, toolbox, name):
        self.mcp, self._server = mcp, toolbox.servers[name]
        mcp.listen()
        self.subscribe("logo")

    def uri(self, resource):
        return self.mcp.uri(f"{self._server.name}.{resource}")

    def subscribe(self, resource, **options):
        return self.mcp.request("resources/subscribe", {"uri": self.uri(resource)}, **options)

    def unsubscribe(self, resource):
        return self.mcp.request("resources/unsubscribe", {"uri": self.uri(resource)})

    def hears_of(self, uri, watched=None):
        """Announce an update to those who watch a URI, and return the URIs that this client is told."""
        since, logo = len(self.mcp.inbox), self.uri("logo")
        announce(self._server, uri, watched or uri)
        announce(self._server, LOGO, LOGO)

        def told():
            return [each["uri"] for each in self.mcp.received(UPDATED, since)]

        self.mcp.wait_for("an update", lambda: logo in told())
        return [each for each in told() if each != logo]


def announce(server, uri, watched):
    for session in server.sessions:
        if watched in session.subscribed:
            session.send(message(method=UPDATED, params={"uri": uri}))


def wait_for_update(mcp, server, uri, public):
    """Repeat an update until it arrives, since the router may still be replacing its own subscription."""
    since = len(mcp.inbox)

    def told():
        server.announce_update(uri)
        mcp.request("ping" if mcp.revision != STATELESS else "server/discover")
        return public in [each["uri"] for each in mcp.received(UPDATED, since)]

    mcp.until("an update", told)


@clause("RELAY-7")
@each_server
def test_a_subscription_may_begin_again_after_its_end(connect, toolbox, name):
    mcp = connect()
    mcp.subscribe(uri := mcp.uri(f"{name}.today"))

    for _ in range(2):
        mcp.request("resources/unsubscribe", {"uri": uri})
        assert mcp.request("resources/subscribe", {"uri": uri}).ending == "success"

        wait_for_update(mcp, toolbox.servers[name], TODAY.uri, uri)


@clause("RELAY-7")
@each_server_with_a_session
def test_a_new_subscription_does_not_overtake_the_end_of_the_old_one(connect, toolbox, name):
    watcher, server = Watcher(connect(), toolbox, name), toolbox.servers[name]
    watcher.subscribe("folder")
    toolbox.script(f"{name}.resources/unsubscribe", slow := Gate())
    ending = watcher.mcp.request("resources/unsubscribe", {"uri": watcher.uri("folder")}, wait=False)
    watcher.mcp.wait_for("the end to reach the server", lambda: not server.scripts["resources/unsubscribe"])

    again = watcher.subscribe("folder", wait=False)
    watcher.mcp.call(f"{name}.ping")
    slow.open()

    assert [ending.ending, again.ending] == ["success"] * 2
    watcher.mcp.call(f"{name}.ping")
    assert watcher.hears_of(FOLDER.uri) == [watcher.uri("folder")]


@clause("RELAY-8")
def test_a_subscription_that_is_made_twice_is_one(connect, toolbox):
    watcher, other = (Watcher(connect(), toolbox, "near") for _ in range(2))
    for each_watcher in watcher, watcher, other:
        each_watcher.subscribe("today")
    assert watcher.hears_of(TODAY.uri) == [watcher.uri("today")]

    watcher.unsubscribe("today")
    assert watcher.hears_of(TODAY.uri) == []

    watcher.unsubscribe("today")
    wait_for_update(other.mcp, toolbox.servers["near"], TODAY.uri, other.uri("today"))


@clause("RELAY-7")
def test_a_refusal_to_one_client_ends_no_subscription_of_another(connect, toolbox):
    watcher, other = (Watcher(connect(), toolbox, "near") for _ in range(2))
    watcher.subscribe("today")
    toolbox.script("near.resources/subscribe", RpcError(-32603, "E1"))

    other.subscribe("today")
    other.mcp.call("near.ping")

    assert watcher.hears_of(TODAY.uri) == [watcher.uri("today")]


@clause("MCPX-55")
@each_server_with_a_session
def test_an_update_of_a_part_is_told_once_to_those_who_watch_the_whole(connect, toolbox, name):
    watcher = Watcher(connect(), toolbox, name)
    today = watcher.uri("today")
    watcher.subscribe("today")
    assert watcher.hears_of(f"{TODAY.uri}/part", TODAY.uri) == [f"{today}/part"]
    assert watcher.hears_of(f"{TODAY.uri}2", TODAY.uri) == [], "a longer name is no part"

    watcher.subscribe("folder")

    assert watcher.hears_of(TODAY.uri) == [today]
    assert watcher.hears_of(TOMORROW, FOLDER.uri) == [watcher.uri("tomorrow")]


@clause("RELAY-8")
def test_an_update_of_one_server_is_not_taken_for_that_of_another(connect, toolbox):
    watcher = Watcher(mcp := connect(), toolbox, "near")
    watcher.subscribe("today")
    mcp.request("resources/subscribe", {"uri": mcp.uri("far.today")})

    assert watcher.hears_of(TODAY.uri) == [watcher.uri("today")]

    watcher.unsubscribe("today")
    wait_for_update(mcp, toolbox.servers["far"], TODAY.uri, mcp.uri("far.today"))


@clause("MCPX-55")
@needs("mcp.stateless")
@each_server
def test_a_server_is_watched_until_the_last_subscriber_has_left(connect, toolbox, name):
    server, uri = toolbox.servers[name], "note://days/last"
    ends = {
        "unsubscribing": lambda mcp, public: mcp.request("resources/unsubscribe", {"uri": public}),
        "closing": lambda mcp, _: mcp.close(),
        "disconnecting": lambda mcp, _: mcp.disconnect(),
    }
    for way, end in ends.items():
        leaving, last = connect(), connect(STATELESS) if way == "disconnecting" else connect()
        public = leaving.entry(f"{name}.day", "resourceTemplates")["uriTemplate"].replace("{day}", "last")
        leaving.subscribe(public)
        last.subscribe(public)
        leaving.close()
        wait_for_update(last, server, uri, public)

        end(last, public)

        leaving.until("the end of the server's subscription", lambda: not server.is_watched(uri))


@clause("MCPX-52")
@each("name", stdio="near", http="far", stateless="modern")
def test_each_subscription_that_still_stands_is_renewed_each_time(connect, toolbox, name):
    watcher, server = Watcher(mcp := connect(), toolbox, name), toolbox.servers[name]
    watcher.subscribe("today")
    watcher.subscribe("tomorrow")

    for _ in range(2):
        restart(mcp, toolbox, name)

        wait_for_update(mcp, server, TODAY.uri, watcher.uri("today"))
        wait_for_update(mcp, server, LOGO, watcher.uri("logo"))
        watcher.unsubscribe("tomorrow")

    assert TOMORROW not in server.sessions[-1].subscribed, "a subscription that has ended is not renewed"


@clause("MCPX-55")
@each("name", handshake="far", stateless="remote")
def test_a_subscription_outlasts_a_broken_connection(connect, toolbox, name):
    mcp, server = connect(), toolbox.servers[name]

    def streams():
        watches = [watch.outbox for watch in server.subscriptions if TODAY.uri in str(watch.wanted)]
        return watches + [outbox for _, outbox in toolbox.http[name].sessions.values()]

    restart(mcp, toolbox, name)  # A new session begins with the shortest waits between its attempts.
    mcp.subscribe(uri := mcp.uri(f"{name}.today"))
    wait_for_update(mcp, server, TODAY.uri, uri)

    for stream in streams():
        stream.put(CLOSE)

    # An update of a part cannot be taken for one that was sent before the break.
    def is_told():
        for stream in streams():
            stream.put(message(method=UPDATED, params={"uri": f"{TODAY.uri}/part"}))
        return f"{uri}/part" in [each["uri"] for each in mcp.received(UPDATED)]

    mcp.until("an update", is_told)


@clause("MCPX-55")
def test_a_subscription_that_never_reached_its_server_fails_and_is_not_kept(connect, toolbox, intercept):
    watcher = Watcher(connect(), toolbox, "far")
    intercept("far", "resources/subscribe", Response(status=500))

    assert watcher.subscribe("tomorrow").ending == "failure"

    restart(watcher.mcp, toolbox, "far")
    wait_for_update(watcher.mcp, toolbox.servers["far"], LOGO, watcher.uri("logo"))
    assert TOMORROW not in toolbox.log[-1].session.subscribed, "the subscription is not renewed"
