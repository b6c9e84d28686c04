"""The official reference server behind the router must equal the same server spoken to directly."""

import json
import re

import pytest

from woollama_fixtures import calls, says

from ..cases import clause, configured, each, needing, needs
from ..cases.mcp import start_task, without_uris
from ..cases.mcp.conftest import channel, connect, mcp
from ..cases.mcp.direct import connect_directly
from ..cases.mcp.servers import ANSWERS, ELICIT, answering
from ..cases.recipes import tool_results
from ..target import Config, recipe
from .servers import everything

__all__ = ["channel", "connect", "mcp"]

RESULT = "content", "structuredContent"


def fields_of(reply, *keys):
    return {key: without_uris(reply.result.get(key)) for key in keys}


def without(entry, *keys):
    return {key: value for key, value in entry.items() if key not in keys}


def same_as(mcp, entry, kind):
    """Return the router's listing of a prompt, resource or template that the server lists as `entry`."""
    mcp.tool("everything.echo")
    found = [each for each in mcp.listed(kind) if each.get("description") == entry["description"]]
    assert len(found) == 1, f"{entry['name']} is listed once"
    return found[0]


def with_everything(sandbox):
    return Config(
        servers={"everything": everything()}, recipes={"adder": recipe(tools=["everything.get-sum"])}
    )


pytestmark = configured(with_everything)


@pytest.fixture
def direct(sandbox):
    with connect_directly(sandbox, everything()) as client:
        yield client


@clause("MCP-7")
def test_every_tool_is_listed_as_its_server_lists_it(mcp, direct):
    def essentials(tool):
        return tool["description"], tool["inputSchema"]["properties"], tool.get("outputSchema")

    # A gateway that relays no tasks rightly leaves out a tool that requires one.
    tools = [tool for tool in direct.listed("tools") if tool.get("execution") != {"taskSupport": "required"}]

    assert [essentials(mcp.tool(f"everything.{tool['name']}")) for tool in tools] == [*map(essentials, tools)]
    assert len(tools) > 10


@clause("MCP-10")
@each(
    "tool, arguments",
    text=("echo", {"message": "é日🙂"}),
    an_image=("get-tiny-image", {}),
    annotations=("get-annotated-message", {"messageType": "error", "includeImage": True}),
    links=("get-resource-links", {"count": 2}),
    structured=("get-structured-content", {"location": "Chicago"}),
    a_sum=("get-sum", {"a": 0.1, "b": 0.2}),
    bad_arguments=("get-sum", {"a": "one"}),
    a_file=("gzip-file-as-resource", {"name": "a.gz", "data": "data:,a", "outputType": "resource"}),
    an_error=("get-resource-reference", {"resourceId": 0}),
)
def test_a_result_is_the_one_that_the_server_gives_directly(mcp, direct, tool, arguments):
    relayed, original = mcp.call(f"everything.{tool}", arguments), direct.call(tool, arguments)

    assert fields_of(relayed, *RESULT) == fields_of(original, *RESULT)
    assert relayed.ending == original.ending


@clause("MCPX-3")
def test_progress_is_relayed(mcp):
    reply = mcp.call("everything.trigger-long-running-operation", {"duration": 0.3, "steps": 3}, token="t")

    assert [report["progress"] for report in reply.notifications("notifications/progress")] == [1, 2, 3]


@clause("LOOP-6")
def test_a_recipe_runs_its_tool(router, provider, mcp):
    mcp.tool("everything.get-sum")
    provider.script(calls("everything.get-sum", {"a": 40, "b": 2}), says("ok"))

    assert router.chat("woollama/adder").text == "ok"
    assert "42" in tool_results(provider)[0][1]


@clause("RELAY-13")
def test_its_instructions_are_relayed(mcp, direct):
    assert direct.open().result["instructions"].strip() in mcp.open().result.get("instructions", "")


@clause("RELAY-1")
def test_every_prompt_is_listed_as_its_server_lists_it(mcp, direct):
    prompts = direct.listed("prompts")

    for prompt in prompts:
        assert without(same_as(mcp, prompt, "prompts"), "name") == without(prompt, "name")
    assert len(prompts) > 3


@clause("RELAY-2")
@each("prompt, arguments", simple=("simple-prompt", {}), with_arguments=("args-prompt", {"city": "Zoé"}))
def test_a_prompt_is_the_one_that_the_server_gives_directly(mcp, direct, prompt, arguments):
    relayed, original = mcp.prompt(f"everything.{prompt}", arguments), direct.prompt(prompt, arguments)

    assert fields_of(relayed, "messages") == fields_of(original, "messages")


@clause("RELAY-3")
@each("kind", resources="resources", templates="resourceTemplates")
def test_every_resource_is_listed_as_its_server_lists_it(mcp, direct, kind):
    entries, renamed = direct.listed(kind), ("name", "uri", "uriTemplate")

    for entry in entries:
        assert without(same_as(mcp, entry, kind), *renamed) == without(entry, *renamed)
    assert len(entries) > 1


@clause("RELAY-4")
def test_every_resource_reads_as_it_does_directly(mcp, direct):
    for entry in direct.listed("resources"):
        relayed = mcp.read(same_as(mcp, entry, "resources")["uri"])

        assert fields_of(relayed, "contents") == fields_of(direct.read(entry["uri"]), "contents")


@clause("RELAY-5")
def test_its_links_can_be_followed(mcp):
    content = mcp.call("everything.get-resource-links", {"count": 2}).result["content"]

    read = [mcp.read(each["uri"]).result["contents"] for each in content if each["type"] == "resource_link"]

    assert [len(contents) for contents in read] == [1, 1]


@clause("RELAY-7")
def test_its_updates_reach_a_subscriber(connect, direct):
    client = connect()
    client.subscribe(uri := same_as(client, direct.listed("resources")[0], "resources")["uri"])

    client.call("everything.toggle-subscriber-updates")

    assert client.wait_for_notification("notifications/resources/updated", 0)["params"]["uri"] == uri
    client.call("everything.toggle-subscriber-updates")


@clause("RELAY-9")
def test_a_completion_is_the_one_that_the_server_gives_directly(mcp, direct):
    def completion(client, prompt):
        reference = {"type": "ref/prompt", "name": client.entry(prompt, "prompts")["name"]}
        asked = {"argument": {"name": "name", "value": ""}, "context": {"arguments": {"department": "Sales"}}}
        return client.request("completion/complete", {"ref": reference, **asked}).result["completion"]

    original = completion(direct, "completable-prompt")

    assert completion(mcp, "everything.completable-prompt") == original
    assert original["values"] != []


@clause("RELAY-10")
def test_its_log_messages_are_relayed(connect):
    (client := connect()).listen()
    client.request("logging/setLevel", {"level": "debug"})

    client.call("everything.toggle-simulated-logging")

    assert "message" in client.wait_for_notification("notifications/message", 0)["params"]["data"]
    client.call("everything.toggle-simulated-logging")


@clause("RELAY-16")
def test_a_task_ends_as_it_does_directly(connect, direct):
    clients = {"everything.simulate-research-query": connect(), "simulate-research-query": direct}
    tasks = [(client, start_task(client, tool, {"topic": "é"})) for tool, client in clients.items()]

    relayed, original = (client.request("tasks/result", task) for client, task in tasks)

    assert fields_of(relayed, *RESULT) == fields_of(original, *RESULT)


@clause("RELAY-19")
@each(
    "method, tool, arguments",
    elicitation=needing((ELICIT, "trigger-elicitation-request", {}), "mcp.elicitation"),
    sampling=needing(("sampling/createMessage", "trigger-sampling-request", {"prompt": "é"}), "mcp.sampling"),
    roots=needing(("roots/list", "get-roots-list", {}), "mcp.roots"),
)
def test_a_question_is_asked_and_answered_as_it_is_directly(connect, direct, method, tool, arguments):
    (client := connect(answers=answering(method))).listen()
    direct.answers = answering(method)
    # The server adds these tools only after the handshake.
    direct.until(f"{tool} to be listed", lambda: direct.find(tool))

    relayed, original = client.call(f"everything.{tool}", arguments), direct.call(tool, arguments)

    assert fields_of(relayed, *RESULT) == fields_of(original, *RESULT)
    assert without(client.received(method)[-1], "_meta") == without(direct.received(method)[-1], "_meta")


def without_times(value):
    """The server writes the time of day into each resource that it makes from a template."""
    return re.sub(r"created at [^\"]*", "", json.dumps(without_uris(value), sort_keys=True))


@clause("RELAY-2")
def test_a_prompt_embeds_the_resource_that_it_does_directly(mcp, direct):
    arguments = {"resourceType": "Text", "resourceId": "7"}

    relayed = mcp.prompt("everything.resource-prompt", arguments).result["messages"]
    original = direct.prompt("resource-prompt", arguments).result["messages"]

    assert without_times(relayed) == without_times(original)


@clause("RELAY-9")
def test_a_template_is_completed_and_read_as_it_is_directly(mcp, direct):
    def used(client, template):
        reference = {"type": "ref/resource", "uri": template["uriTemplate"]}
        asked = {"ref": reference, "argument": {"name": "resourceId", "value": "7"}}
        [value] = client.request("completion/complete", asked).result["completion"]["values"]
        return without_times(client.read(reference["uri"].replace("{resourceId}", value)).result["contents"])

    template = direct.listed("resourceTemplates")[0]

    assert used(mcp, same_as(mcp, template, "resourceTemplates")) == used(direct, template)


@clause("RELAY-39")
def test_a_resource_that_a_tool_has_made_is_announced_listed_and_read(connect, direct):
    (client := connect()).listen()
    arguments = {"name": "made.gz", "data": "data:,made"}
    [original] = direct.call("gzip-file-as-resource", arguments).result["content"]

    [link] = client.call("everything.gzip-file-as-resource", arguments).result["content"]

    client.wait_for_notification("notifications/resources/list_changed", 0)
    client.until(
        "it to be listed", lambda: any(e["name"].endswith("made.gz") for e in client.listed("resources"))
    )
    assert fields_of(client.read(link["uri"]), "contents") == fields_of(
        direct.read(original["uri"]), "contents"
    )


@clause("RELAY-15")
@needs("mcp.elicitation")
def test_a_url_is_asked_for_as_it_is_directly(connect, direct):
    def asked(client, tool):
        client.declared = {"elicitation": {"url": {}}}
        client.answers = {ELICIT: {"result": {"action": "accept"}}}
        client.until(f"{tool} to be listed", lambda: client.find(tool))
        arguments = {"url": "https://example.invalid/", "elicitationId": "e", "errorPath": True}
        error = client.call(tool, arguments).response["error"]
        wanted = [without(each, "elicitationId") for each in error["data"]["elicitations"]]
        # The retry asks by a request.
        return error["code"], wanted, fields_of(client.call(tool, arguments), *RESULT)

    tool = "trigger-url-elicitation"

    assert asked(connect(), f"everything.{tool}") == asked(direct, tool)


@clause("RELAY-19")
@needs("mcp.tasks", "mcp.elicitation")
def test_a_task_asks_its_question_as_it_does_directly(connect, direct):
    clients = {"everything.simulate-research-query": connect(), "simulate-research-query": direct}
    tasks = []
    for tool, client in clients.items():
        client.answers = {ELICIT: {"result": {"action": "accept", "content": {"interpretation": "snake"}}}}
        client.listen()
        task = start_task(client, tool, {"topic": "python", "ambiguous": True})
        tasks.append(client.request("tasks/result", task, wait=False))

    relayed, original = (fields_of(task.wait(), *RESULT) for task in tasks)

    assert relayed == original
    assert "snake" in original["content"][0]["text"]


@clause("RELAY-16")
def test_a_task_is_listed_and_cancelled_as_it_is_directly(connect, direct):
    def states(client, tool):
        task = start_task(client, tool, {"topic": "é"})
        listed = [
            each["status"]
            for each in client.request("tasks/list").result["tasks"]
            if task.items() <= each.items()
        ]
        return listed, [
            client.request(method, task).result["status"] for method in ("tasks/cancel", "tasks/get")
        ]

    tool = "simulate-research-query"

    assert states(connect(), f"everything.{tool}") == states(direct, tool)


def taking_tasks(client, method):
    """Make a client answer a question plainly, or as a task if it is asked to."""
    capability, _, name = method.partition("/")
    client.declared = {capability: {}, "tasks": {"requests": {capability: {name: {}}}}}
    times = dict.fromkeys(("createdAt", "lastUpdatedAt"), "2026-01-01T00:00:00Z")
    task = {"taskId": "t", "status": "completed", "ttl": None, **times}

    def answer_to(question):
        if "task" in question["params"]:
            return {"result": {"task": task}}
        return {"result": task if question["method"] == "tasks/get" else ANSWERS[method]}

    client.answer_to = answer_to
    return client


@clause("RELAY-19")
@needs("mcp.tasks", "extras.mcp")
@each(
    "method, tool, arguments",
    elicitation=(ELICIT, "trigger-elicitation-request-async", {}),
    sampling=("sampling/createMessage", "trigger-sampling-request-async", {"prompt": "é"}),
)
def test_a_question_that_is_a_task_is_answered_as_it_is_directly(connect, direct, method, tool, arguments):
    def outcome(client, tool):
        taking_tasks(client, method).until(f"{tool} to be listed", lambda: client.find(tool))
        text = client.call(tool, arguments).text
        # Between the status and the answer, the server tells of the task's id and of its polls.
        answer = json.loads(text[text.index("{") :])
        return text.split()[0], without(answer, "_meta"), without(client.received(method)[0], "_meta", "task")

    original = outcome(direct, tool)

    assert outcome(connect(), f"everything.{tool}") == original
    assert original[:2] == ("[COMPLETED]", ANSWERS[method])


@clause("MCP-7")
@needs("mcp.tasks", "mcp.elicitation", "mcp.sampling", "mcp.roots", "extras.mcp")
def test_a_client_that_can_do_all_finds_every_tool_with_all_its_fields(connect, direct):
    client, requests = connect(), {"elicitation": {"create": {}}, "sampling": {"createMessage": {}}}
    declared = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}
    client.declared = direct.declared = declared | {"tasks": {"requests": requests}}
    direct.until("the last tool to be listed", lambda: direct.find("trigger-elicitation-request-async"))

    for tool in direct.listed("tools"):
        assert without(client.tool(f"everything.{tool['name']}"), "name") == without(tool, "name")
