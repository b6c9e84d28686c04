"""Several servers behind one gateway, which use the same names, URIs and task ids."""

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import DIE

from .. import clause, configured, each, needing, needs
from . import start_task
from .servers import LINK, LOOKALIKES, TODAY, TOOLS, instructions_of, several_servers

pytestmark = [configured(several_servers), needs("mcp.aggregate")]

TWINS = ["box", "shed"]


@clause("MCP-33")
def test_every_tool_is_listed_under_its_own_name(mcp):
    tools = [f"{server}.{tool.name}" for server in TWINS for tool in TOOLS]

    for tool in tools + [f"shed.{name}" for name in LOOKALIKES]:
        assert f"The scripted tool {tool}" in mcp.tool(tool).get("description", "")

    names = [entry["name"] for entry in mcp.listed("tools")]
    assert sorted({name for name in names if names.count(name) > 1}) == [], "no name is listed twice"


@clause("MCP-35")
def test_tools_of_one_name_run_on_their_own_servers(mcp, toolbox):
    mcp.call("shed.echo", {"x": 1})
    mcp.call("box.echo", {"x": 2})

    assert toolbox.calls_to("shed") == [("echo", {"x": 1})]
    assert toolbox.calls_to("box") == [("echo", {"x": 2})]


@clause("MCP-35")
def test_awkward_names_lead_to_their_own_tools(mcp, toolbox):
    for name in LOOKALIKES:
        mcp.call(f"shed.{name}")

    assert toolbox.calls_to("shed") == [(name, {}) for name in LOOKALIKES]


@clause("RELAY-2")
def test_prompts_of_one_name_come_from_their_own_servers(mcp):
    for server in TWINS:
        [message] = mcp.prompt(f"{server}.greet", {"who": "Zoé"}).result["messages"]

        assert message["content"]["text"] == f'{server}.greet with {{"who": "Zoé"}}'


@clause("RELAY-4")
def test_resources_of_one_uri_come_from_their_own_servers(mcp):
    for server in TWINS:
        [read] = mcp.read(mcp.uri(f"{server}.today")).result["contents"]

        assert read.get("text") == f"{server} has {TODAY.uri}"


@clause("RELAY-4")
def test_templates_of_one_uri_lead_to_their_own_servers(mcp):
    for server in TWINS:
        uri = mcp.entry(f"{server}.day", "resourceTemplates")["uriTemplate"].replace("{day}", "monday")

        assert mcp.read(uri).result["contents"][0].get("text") == f"{server} has note://days/monday"


@clause("RELAY-45")
def test_renamed_contents_have_the_uri_that_was_read(mcp):
    for server in TWINS:
        uri = mcp.uri(f"{server}.today")

        assert [read["uri"] for read in mcp.read(uri).result["contents"]] == [uri]


@clause("RELAY-5")
def test_links_of_one_uri_lead_to_their_own_servers(mcp, toolbox):
    links = {}
    for server in TWINS:
        toolbox.script(f"{server}.ping", {"content": [LINK]})
        [links[server]] = mcp.call(f"{server}.ping").result["content"]

    for server, link in links.items():
        assert mcp.read(link["uri"]).result["contents"][0].get("text") == f"{server} has {LINK['uri']}"


@clause("RELAY-9")
@needs("mcp.prompts")
def test_completions_come_from_the_prompts_own_server(mcp):
    for server in TWINS:
        reference = {"type": "ref/prompt", "name": mcp.entry(f"{server}.greet", "prompts")["name"]}

        reply = mcp.request(
            "completion/complete", {"ref": reference, "argument": {"name": "who", "value": "Z"}}
        )

        assert reply.result["completion"]["values"] == [server, "who=Z"]


@clause("RELAY-13")
def test_the_instructions_of_all_servers_reach_the_client(mcp, connect):
    for server in TWINS:
        mcp.tool(f"{server}.ping")

    instructions = connect().open().result.get("instructions", "")

    for server in TWINS:
        assert instructions_of(server) in instructions


@clause("RELAY-16")
def test_tasks_of_one_id_stay_apart(connect):
    mcp = connect()

    tasks = [start_task(mcp, f"{server}.may_wait", {"on": server}) for server in TWINS]

    assert [mcp.request("tasks/result", task).text for task in tasks] == ['{"on": "box"}', '{"on": "shed"}']


@clause("TOOLS-5")
def test_tools_on_later_pages_are_listed_and_run(mcp, toolbox):
    mcp.tool("paged.t1")

    assert [name for name in ("t2", "t3") if not mcp.find(f"paged.{name}")] == [], "no tool is missing"
    assert mcp.call("paged.t3").ending == "success"
    assert toolbox.calls == [("t3", {})]


@clause("RELAY-1")
def test_prompts_on_later_pages_are_listed(mcp):
    mcp.entry("paged.greet", "prompts")

    assert mcp.find("paged.dialogue", "prompts") is not None, "the prompt on the last page is listed"


@clause("RELAY-3")
def test_resources_on_later_pages_are_listed(mcp):
    mcp.uri("paged.today")

    assert mcp.find("paged.logo", "resources") is not None, "the resource on the last page is listed"


@clause("RELAY-33")
@each("kind", prompts=needing("prompts", "mcp.prompts"), resources=needing("resources", "mcp.resources"))
def test_a_server_is_not_asked_for_what_it_has_not_declared(mcp, toolbox, kind):
    mcp.tool("old.t")

    assert mcp.listed(kind) != [], "the entries of the other servers are listed"

    # How often it was asked depends on the earlier cases, so that stays out of the reason.
    asked = {each["method"] for each in toolbox.servers["old"].requests(f"{kind}/list")}
    assert sorted(asked) == [], "the server is not asked for the list"


@clause("TOOLS-18")
def test_a_server_of_the_first_revision_is_used(mcp):
    assert mcp.call("old.t", {"x": 1}).text == '{"x": 1}'


@clause("TOOLS-7")
@needs("mcp.clients")
@each("other", on_the_same_server="box.echo", on_another="old.t")
def test_a_slow_call_holds_up_no_other(mcp, connect, toolbox, other):
    toolbox.script("box.ping", gate := Gate())
    slow = mcp.call("box.ping", wait=False)
    toolbox.wait_for_calls(1)

    quick = connect().call(other, {"x": 1})
    gate.open()

    assert quick.text == '{"x": 1}'
    assert slow.text == "pong"


@clause("TOOLS-8")
def test_a_call_fails_when_its_server_dies(mcp, toolbox):
    toolbox.script("dies.t", DIE)

    assert mcp.call("dies.t").ending == "failure"
    assert mcp.call("box.ping").text == "pong"
    assert toolbox.calls == [("t", {}), ("ping", {})], "each tool runs once"


@clause("TOOLS-9")
def test_a_server_that_dies_in_a_call_is_started_again(mcp, toolbox):
    toolbox.script("dies-again.t", DIE)
    mcp.call("dies-again.t")

    mcp.until("the server to answer again", lambda: not mcp.call("dies-again.t").failed)


@clause("TOOLS-9")
def test_a_server_that_dies_while_idle_is_started_again(mcp, toolbox):
    mcp.tool("dies-idle.t")

    toolbox.kill("dies-idle")

    mcp.until("the server to answer again", lambda: not mcp.call("dies-idle.t").failed)
