"""A server's prompts and resources through the gateway, with their completions and subscriptions."""

from .. import clause, configured, each, needs
from . import both_revisions, without_uris
from .servers import DIALOGUE, GREET_ARGUMENTS, LINK, TODAY, one_server, several_servers

pytestmark = configured(one_server)

UPDATED = "notifications/resources/updated"


@clause("RELAY-1")
@both_revisions
def test_a_prompt_is_listed_with_its_arguments(mcp):
    listed = mcp.entry("box.greet", "prompts")

    assert "The scripted prompt box.greet" in listed.get("description", "")
    assert [{"required": False} | argument for argument in listed.get("arguments", [])] == GREET_ARGUMENTS


@clause("RELAY-2")
@both_revisions
def test_a_prompts_arguments_reach_its_server(mcp):
    [message] = mcp.prompt("box.greet", {"who": "Zoé", "tone": ""}).result["messages"]

    assert message["content"]["text"] == 'box.greet with {"tone": "", "who": "Zoé"}'


@clause("RELAY-2")
def test_a_prompts_messages_keep_their_roles_and_content(mcp):
    assert without_uris(mcp.prompt("box.dialogue").result["messages"]) == without_uris(DIALOGUE)


@clause("RELAY-2")
def test_a_prompt_that_its_server_refuses_fails(mcp):
    assert mcp.prompt("box.greet", {"tone": "warmly"}).ending == "failure"


@clause("RELAY-3")
@both_revisions
@each(
    "name, kind, media_type",
    resource=("box.logo", "resources", "image/png"),
    template=("box.day", "resourceTemplates", "text/plain"),
)
def test_a_resource_is_listed(mcp, name, kind, media_type):
    listed = mcp.entry(name, kind)

    assert f"The scripted resource {name}" in listed.get("description", "")
    assert listed.get("mimeType") == media_type


@clause("RELAY-4")
@both_revisions
@each(
    "name, contents",
    text=("box.today", {"mimeType": "text/plain", "text": f"box has {TODAY.uri}"}),
    binary=("box.logo", {"mimeType": "image/png", "blob": "QUJD"}),
)
def test_a_resource_is_read(mcp, name, contents):
    [read] = mcp.read(mcp.uri(name)).result["contents"]

    assert {key: read.get(key) for key in contents} == contents


@clause("RELAY-45")
def test_contents_have_the_uri_that_was_read(mcp):
    uri = mcp.uri("box.today")

    assert [read["uri"] for read in mcp.read(uri).result["contents"]] == [uri]


@clause("RELAY-4")
@each("day", plain="monday", escaped="a%20b%2Fc")
def test_a_template_is_filled_in_and_read(mcp, day):
    uri = mcp.entry("box.day", "resourceTemplates")["uriTemplate"].replace("{day}", day)

    [read] = mcp.read(uri).result["contents"]

    assert read.get("text") == f"box has note://days/{day}"


@clause("RELAY-5")
@both_revisions
def test_a_link_in_a_result_can_be_followed(mcp, toolbox):
    toolbox.script("box.ping", {"content": [LINK]})
    [link] = mcp.call("box.ping").result["content"]

    [read] = mcp.read(link["uri"]).result["contents"]

    assert read.get("text") == f"box has {LINK['uri']}"


@clause("RELAY-6")
def test_an_unknown_resource_is_an_error(mcp):
    uri = mcp.uri("box.today")
    assert mcp.read(uri).ending == "success"

    assert mcp.read(f"{uri}-never").ending == "failure"


@clause("RELAY-9")
@both_revisions
@needs("mcp.prompts")
def test_a_prompts_argument_is_completed(mcp):
    reference = {"type": "ref/prompt", "name": mcp.entry("box.greet", "prompts")["name"]}
    asked = {"argument": {"name": "tone", "value": "wa"}, "context": {"arguments": {"who": "Zoé"}}}

    completion = mcp.request("completion/complete", {"ref": reference, **asked}).result["completion"]

    assert completion == {"values": ["box", "tone=wa", '{"who": "Zoé"}'], "total": 10, "hasMore": True}


@clause("RELAY-9")
@needs("mcp.resources")
def test_a_templates_variable_is_completed(mcp):
    reference = {"type": "ref/resource", "uri": mcp.entry("box.day", "resourceTemplates")["uriTemplate"]}

    reply = mcp.request("completion/complete", {"ref": reference, "argument": {"name": "day", "value": ""}})

    assert reply.result["completion"]["values"] == ["box", "day="]


def subscribed(mcp, toolbox, name):
    uri = mcp.uri(f"box.{name}")
    mcp.subscribe(uri)
    server = toolbox.servers["box"]
    mcp.wait_for("the subscription to reach the server", lambda: server.is_watched(f"note://box/{name}"))
    return uri


def updates(mcp, last):
    """Return the URIs of all updates, once that of `last` has come."""
    mcp.wait_for("an update", lambda: last in [each.get("uri") for each in mcp.received(UPDATED)])
    return [each.get("uri") for each in mcp.received(UPDATED)]


@clause("RELAY-7")
@both_revisions
def test_a_subscriber_is_told_of_an_update(connect, toolbox):
    uri = subscribed(mcp := connect(), toolbox, "today")

    toolbox.servers["box"].announce_update(TODAY.uri)

    assert updates(mcp, uri) == [uri]


@clause("RELAY-7")
@configured(several_servers)
@needs("mcp.aggregate")
@both_revisions
@each("name", first="box", second="shed")
def test_an_update_names_the_right_one_of_two_resources_with_one_uri(connect, toolbox, name):
    mcp, server = connect(), toolbox.servers[name]
    mcp.subscribe(uri := mcp.uri(f"{name}.today"))

    # The server may still have an earlier client's subscription, so it repeats the update.
    def told():
        server.announce_update(TODAY.uri)
        return mcp.received(UPDATED)

    assert mcp.until("an update", told)[0].get("uri") == uri


@clause("RELAY-7")
@needs("mcp.clients")
def test_a_subscription_outlasts_that_of_another_client(connect, toolbox):
    staying, leaving = connect(), connect()
    uri = subscribed(staying, toolbox, "today")
    leaving.request("resources/unsubscribe", {"uri": subscribed(leaving, toolbox, "today")})
    leaving.call("box.ping")

    toolbox.servers["box"].announce_update(TODAY.uri)

    assert updates(staying, uri) == [uri]


@clause("RELAY-8")
def test_updates_end_with_the_subscription(connect, toolbox):
    mcp = connect()
    today, tomorrow = (subscribed(mcp, toolbox, name) for name in ("today", "tomorrow"))

    mcp.request("resources/unsubscribe", {"uri": today})
    for name in "today", "tomorrow":
        toolbox.servers["box"].announce_update(f"note://box/{name}")

    assert updates(mcp, tomorrow) == [tomorrow]


@clause("RELAY-8")
@needs("mcp.clients")
def test_an_update_goes_to_no_other_client(connect, toolbox):
    subscribed(connect(), toolbox, "today")
    tomorrow = subscribed(other := connect(), toolbox, "tomorrow")

    for name in "today", "tomorrow":
        toolbox.servers["box"].announce_update(f"note://box/{name}")

    assert updates(other, tomorrow) == [tomorrow]
