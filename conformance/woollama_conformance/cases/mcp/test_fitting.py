"""What the router fits to each client: the entries of lists, and what differs between revisions."""

from woollama_fixtures.toolbox import RpcError

from ...client.mcp import LIST_METHODS
from ...wire.mcp import STATELESS
from .. import clause, each, needs
from ..tools.lookalikes import MARKS
from .servers import answering, instructions_of, question

pytestmark = MARKS

ROOTS, ROOTS_CHANGED = "roots/list", "notifications/roots/list_changed"
HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
FLAWS = [{"title": 7}, {"description": ["a"]}, {"icons": ["a"]}, {"name": None}]
ODDITIES = [{"title": None, "description": None, "icons": None}, {"title": "", "example": [None]}]
ENTRIES = {
    "tools": (
        [
            *({"annotations": {key: "yes"}} for key in HINTS),
            *({"inputSchema": each} for each in ([], {"type": "array"}, {"properties": {"a": "string"}})),
            *({key: "a"} for key in ("outputSchema", "execution", "annotations")),
            {"inputSchema": {"required": [7]}},
            {"annotations": {"title": 7}},
        ],
        [{"inputSchema": {}}, {"inputSchema": {"properties": {"a": True}}}, {"outputSchema": None}],
    ),
    "prompts": (
        [{"arguments": each} for each in ("a", [{"required": True}], [{"name": "a", "required": "maybe"}])],
        [{"arguments": None}],
    ),
    "resources": ([{"uri": None}, {"uri": 7}, {"mimeType": 7}], [{"mimeType": None, "size": 0}]),
    "resourceTemplates": ([{"uriTemplate": None}, {"uriTemplate": 7}, {"mimeType": 7}], [{"mimeType": None}]),
}
"""For each list, members that make clients refuse it, and members that are only unusual."""


def entry(kind, name, members):
    own = {"tools": {"inputSchema": {"type": "object"}}, "resources": {"uri": f"odd://{name}"}}
    own["resourceTemplates"] = {"uriTemplate": f"odd://{name}/{{n}}"}
    return {"name": name, "_meta": {"example.org/name": name}} | own.get(kind, {}) | members


def holds(value, part):
    """Tell whether a value has all the members of a part, at any depth."""
    if isinstance(value, dict) and isinstance(part, dict):
        return all(holds(value.get(key), each) for key, each in part.items())
    return value == part


@clause("MCPFIT-1")
@each("kind", **{kind: kind for kind in ENTRIES})
def test_a_flaw_in_an_entry_reaches_no_client_and_an_oddity_costs_nothing(mcp, toolbox, kind):
    server, capability = toolbox.servers["edited"], kind.replace("Template", "")
    flaws = {f"flawed{at}": each for at, each in enumerate(FLAWS + ENTRIES[kind][0])}
    oddities = {f"odd{at}": each for at, each in enumerate(ODDITIES + ENTRIES[kind][1])}
    page = {kind: [None, "a", *(entry(kind, *each) for each in (flaws | oddities).items())]}
    mcp.call("edited.ping")
    mcp.listed(kind)

    def listed():
        named = {each.get("_meta", {}).get("example.org/name"): each for each in mcp.listed(kind)}
        return {name: each for name, each in named.items() if name}

    toolbox.script(f"edited.{LIST_METHODS[kind]}", *[page] * 5)
    server.announce_change(capability)
    try:
        shown = mcp.until("the new list", listed)
    finally:
        server.scripts.clear()
        server.announce_change(capability)
        mcp.until("the usual list", lambda: not listed())

    assert [name for name in oddities if name not in shown] == [], "each unusual entry is listed"
    assert [name for name, each in shown.items() if None in each.values()] == [], "no member is null"
    # The router may repair an entry, or leave it out.
    unrepaired = [name for name in flaws if name in shown and holds(shown[name], flaws[name])]
    assert unrepaired == [], "no flaw is passed on"


@clause("MCPFIT-2")
@needs("mcp.stateless", "mcp.tasks", "mcp.subscriptions", "mcp.instructions")
def test_each_revision_is_told_of_all_that_it_can_use(mcp, connect):
    mcp.call("near.ping")

    for revision in "2024-11-05", "2025-06-18", "2025-11-25", STATELESS:
        opening = connect(revision).open().result

        assert opening["capabilities"]["resources"].get("subscribe") is True
        assert ("tasks" in opening["capabilities"]) == (revision == "2025-11-25")
        assert instructions_of("near") in opening.get("instructions", "")


@clause("MCPFIT-2")
@needs("mcp.stateless")
def test_a_read_has_the_error_code_and_the_caching_of_its_clients_revision(connect, toolbox):
    older, newer = connect(), connect(STATELESS)
    toolbox.script("near.resources/read", *[RpcError(-32002, "Gone.", {"a": 0})] * 2)

    errors = [mcp.read(mcp.uri("near.today")).response.get("error", {}) for mcp in (older, newer)]
    unknown = [mcp.read("unknown://x").error_code for mcp in (older, newer)]
    without_a_rule = newer.read(newer.uri("near.today")).result
    with_a_rule = older.read(older.uri("modern.today")).result

    assert [each.get("code") for each in errors] == unknown == [-32002, -32602]
    assert [each.get("data") for each in errors] == [{"a": 0}] * 2
    assert (without_a_rule.get("ttlMs"), without_a_rule.get("cacheScope")) == (0, "private")
    assert with_a_rule.keys() & {"resultType", "ttlMs", "cacheScope"} == set()


@clause("MCPX-57")
@needs("mcp.roots")
def test_a_change_of_roots_reaches_each_server_that_holds_them_and_no_other(connect, toolbox):
    one, other = (connect(answers=answering(ROOTS)) for _ in range(2))
    holders = {"near": one, "far": other, "edited": one}
    for name, mcp in holders.items():
        mcp.call(f"{name}.ask", question(ROOTS))
    before = {name: len(toolbox.servers[name].requests(ROOTS_CHANGED)) for name in holders}

    for mcp in one, other:
        mcp.notify(ROOTS_CHANGED)

    for name, mcp in holders.items():
        toolbox.wait_for_requests(name, ROOTS_CHANGED, before[name] + 1)
        mcp.call(f"{name}.ping")
        assert len(toolbox.servers[name].requests(ROOTS_CHANGED)) - before[name] == 1, "it is told once"
