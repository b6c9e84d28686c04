"""Lists and URIs that change a second time, change unseen, or say one thing twice."""

from contextlib import contextmanager

from woollama_fixtures import Gate, says
from woollama_fixtures.toolbox import Prompt, Resource, RpcError, Tool

from ...client.mcp import LIST_METHODS
from ...wire.mcp import STATELESS
from .. import clause, each, needs
from ..mcp import block, start_task
from ..mcp.servers import TODAY, UNLISTED
from .lookalikes import MARKS, each_server, restart

pytestmark = MARKS

ENTRIES = {
    "tools": Tool,
    "prompts": Prompt,
    "resources": lambda name: Resource(name, f"page://{name}"),
    "resourceTemplates": lambda name: Resource(name, f"page://{name}/{{n}}"),
}
each_kind = each("kind", **{kind: kind for kind in ENTRIES})


def capability_of(kind):
    return kind.replace("Template", "")


def withdraw(server, kind, name):
    capability = capability_of(kind)
    setattr(server, capability, [each for each in getattr(server, capability) if each.name != name])
    server.announce_change(capability)


@clause("RELAY-39")
@each_kind
@each("name", handshake="near", stateless="modern")
def test_an_entry_may_come_back_after_it_was_withdrawn(connect, toolbox, name, kind):
    (mcp := connect()).listen()
    entry, changed = ENTRIES[kind](f"back_{kind}"), f"notifications/{capability_of(kind)}/list_changed"
    mcp.call(f"{name}.ping")

    for is_there in True, False, True:
        since = len(mcp.inbox)
        toolbox.offer(name, entry) if is_there else withdraw(toolbox.servers[name], kind, entry.name)

        mcp.wait_for_notification(changed, since)
        mcp.until("the new list", lambda want=is_there: bool(mcp.find(f"{name}.{entry.name}", kind)) == want)


@clause("RELAY-39")
@each("kind", tools="tools", prompts="prompts")
def test_a_change_while_the_list_is_being_fetched_is_not_lost(mcp, toolbox, kind):
    server, method = toolbox.servers["near"], LIST_METHODS[kind]
    mcp.entry("near.greet", "prompts")
    mcp.call("near.ping")
    outdated = {kind: [each.listing("near") for each in getattr(server, kind)]}
    toolbox.script(f"near.{method}", (slow := Gate(), outdated))
    server.announce_change(kind)
    mcp.wait_for("a request for the list", lambda: not server.scripts[method])

    toolbox.offer("near", ENTRIES[kind]("meanwhile"))
    mcp.call("near.ping")  # The router has read the announcement by the time of this result.
    slow.open()

    mcp.entry("near.meanwhile", kind)


@clause("MCPX-56")
@each("name", handshake="far", stateless="remote")
def test_a_change_while_no_stream_was_open_is_caught_up_on(connect, toolbox, name):
    (mcp := connect()).listen()
    server = toolbox.servers[name]
    toolbox.offer(name, Prompt("seen"))
    mcp.entry(f"{name}.seen", "prompts")
    since = len(mcp.inbox)

    server.tools, server.prompts = [*server.tools, Tool("unseen")], [*server.prompts, Prompt("unseen")]
    toolbox.http[name].end_streams()

    for kind in "tools", "prompts":
        mcp.wait_for_notification(f"notifications/{kind}/list_changed", since)
        mcp.entry(f"{name}.unseen", kind)


@clause("MCP-33")
def test_a_tool_that_its_server_lists_twice_is_listed_once(mcp, toolbox):
    server = toolbox.servers["near"]
    server.tools = [Tool("twice"), *server.tools, Tool("twice")]
    toolbox.offer("near", Tool("after_twice"))
    mcp.tool("near.after_twice")

    names = [each["name"] for each in mcp.listed("tools")]

    assert len(names) == len(set(names)), "no name is listed twice"


@clause("MCPX-56")
def test_a_server_that_comes_back_with_less_is_shown_with_less(connect, toolbox):
    mcp, server = connect(), toolbox.servers["edited"]
    mcp.entry("edited.greet", "prompts")
    mcp.uri("edited.today")
    before = server.capabilities, server.instructions
    server.capabilities, server.instructions = {"tools": {}}, None
    try:
        restart(mcp, toolbox, "edited")

        assert [mcp.find("edited.greet", "prompts"), mcp.find("edited.today", "resources")] == [None, None]
        assert mcp.find("edited.must_wait") is None, "a tool that needs tasks has gone with them"
        assert before[1] not in connect().open().result.get("instructions", "")
    finally:
        server.capabilities, server.instructions = before
        restart(mcp, toolbox, "edited")
    mcp.entry("edited.greet", "prompts")


@clause("MCPX-60")
@needs("mcp.tasks", "mcp.stateless")
def test_each_revision_gets_its_own_list_whichever_asked_before(connect, toolbox):
    clients = [connect(), connect("2025-06-18"), connect(STATELESS)]
    fields = {"execution": {"taskSupport": "optional"}, "outputSchema": {"type": "array"}}

    for tool in "one", "another":
        toolbox.offer("near", Tool(f"{tool}_shape", fields=fields))

        listed = [client.tool(f"near.{tool}_shape") for client in clients]

        assert [[key for key in fields if key in each] for each in listed] == [
            ["execution"],
            [],
            ["outputSchema"],
        ]


def links_in(value):
    if isinstance(value, dict):
        return [value["uri"]] if "uri" in value else links_in(list(value.values()))
    return [uri for each in value for uri in links_in(each)] if isinstance(value, list) else []


@clause("RELAY-5")
@each_server
@each("place", tool="tools/call", error="isError", prompt="prompts/get", resource="resources/read")
def test_each_uri_in_a_result_leads_back_to_its_server(mcp, toolbox, name, place):
    uris = [TODAY.uri, UNLISTED.uri, "note://days/monday", UNLISTED.uri]
    contents = [{"uri": uri, "text": "a"} for uri in uris]
    blocks = [block("a"), *({"type": "resource", "resource": each} for each in contents)]
    blocks += [{"type": "resource_link", "name": "a", "uri": uri} for uri in uris]
    for other in "near", "far", name:
        mcp.entry(f"{other}.day", "resourceTemplates")
    if place == "prompts/get":
        toolbox.script(
            f"{name}.{place}", {"messages": [{"role": "user", "content": each} for each in blocks]}
        )
        reply = mcp.prompt(f"{name}.dialogue")
    elif place == "resources/read":
        toolbox.script(f"{name}.{place}", {"contents": contents * 2})
        reply = mcp.read(mcp.uri(f"{name}.folder"))
    else:
        toolbox.script(f"{name}.ping", {"content": blocks, "isError": place == "isError"})
        reply = mcp.call(f"{name}.ping")

    links = links_in(reply.result)
    texts = {uri: mcp.read(uri).result["contents"][0].get("text") for uri in set(links)}

    assert [texts[uri] for uri in links] == [f"{name} has {uri}" for uri in uris * 2]


@clause("RELAY-5")
@needs("mcp.tasks")
def test_a_link_in_the_result_of_a_task_leads_back_to_its_server(connect, toolbox):
    mcp = connect()
    mcp.uri("near.today")
    task = start_task(mcp, "far.may_wait", {})
    toolbox.script(
        "far.tasks/result", {"content": [{"type": "resource_link", "name": "a", "uri": TODAY.uri}]}
    )

    [link] = links_in(mcp.request("tasks/result", task).result)

    assert mcp.read(link).result["contents"][0].get("text") == f"far has {TODAY.uri}"


@clause("MCPX-56")
def test_a_list_that_its_server_refuses_costs_no_other_list(mcp, toolbox):
    mcp.entry("near.day", "resourceTemplates")
    toolbox.script("near.resources/templates/list", RpcError(-32601, "Method not found"))
    toolbox.script("near.prompts/list", *[RpcError(-32603, "E1")] * 100)

    restart(mcp, toolbox, "near")

    assert mcp.read(mcp.uri("near.today")).ending == "success"
    toolbox.servers["near"].scripts["prompts/list"].clear()
    mcp.until("the prompts to be asked for again", lambda: mcp.find("near.greet", "prompts"))
    toolbox.servers["near"].announce_change("resources")
    mcp.until("the templates to be listed again", lambda: mcp.find("near.day", "resourceTemplates"))


@clause("RELAY-39")
def test_a_list_whose_second_page_fails_is_not_cut_short(mcp, toolbox):
    mcp.entry("near.greet", "prompts")
    server, pages = toolbox.servers["near"], [{"prompts": [], "nextCursor": "1"}, RpcError(-32603, "E1")]
    toolbox.script("near.prompts/list", *pages)

    server.announce_change("prompts")

    mcp.wait_for("a request for each page", lambda: not server.scripts["prompts/list"])
    mcp.call("near.ping")
    assert mcp.find("near.greet", "prompts") is not None, "the earlier list is kept"


@contextmanager
def declaring(mcp, toolbox, name, **capabilities):
    """Restart a server with other capabilities, and with its own afterwards."""
    server = toolbox.servers[name]
    own, server.capabilities = server.capabilities, server.capabilities | capabilities
    try:
        restart(mcp, toolbox, name)
        yield
    finally:
        server.capabilities = own
        restart(mcp, toolbox, name)


@clause("SERVER-3")
def test_what_a_server_adds_without_notice_is_found(mcp, toolbox):
    server = toolbox.servers["far"]
    with declaring(mcp, toolbox, "far", prompts={}, resources={"listChanged": False}):
        for kind in "prompts", "resources", "resourceTemplates":
            mcp.listed(kind)
            entries, entry = getattr(server, capability_of(kind)), ENTRIES[kind](f"quiet_{kind}")
            setattr(server, capability_of(kind), [*entries, entry])

            mcp.entry(f"far.{entry.name}", kind)

        for listed, uri in ("plain://new", "plain://new"), ("filled://{n}", "filled://1"):
            server.resources = [*server.resources, Resource("unread", listed)]

            mcp.until("a read before any listing", lambda uri=uri: not mcp.read(uri).failed)


@clause("SERVER-4")
def test_a_recipe_follows_the_changes_of_its_tool(router, mcp, provider, toolbox):
    server = toolbox.servers["near"]
    provider.always(says("ok"))
    mcp.tool("near.ping")

    for edition in "first", "second":
        schema = {"type": "object", "properties": {edition: {"type": "string"}}}
        toolbox.offer("near", Tool("shifting", schema, fields={"description": edition}), "shifting")
        mcp.until("the new tool", lambda edition=edition: edition in str(mcp.find("near.shifting")))

        assert router.chat("woollama/shifting").text == "ok"
        shown = provider.requests[-1].json["tools"][0]["function"]
        assert (shown.get("description"), shown.get("parameters")) == (edition, schema)

    withdraw(server, "tools", "shifting")
    mcp.until("the tool to go", lambda: not mcp.find("near.shifting"))
    assert "near.shifting" in router.chat("woollama/shifting").error["message"]
