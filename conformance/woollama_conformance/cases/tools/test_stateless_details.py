"""The tasks, headers and subscriptions of the revision 2026-07-28, from its clients to its servers."""

import base64

from woollama_fixtures.toolbox import Tool

from ...client.mcp import META
from ...wire.mcp import STATELESS
from .. import clause, configured, needs
from ..mcp import block
from ..mcp.servers import TODAY
from .tasks import EXTENSION, STARTED, state
from .test_stateless_servers import in_a_header, over_http, stateless_server

pytestmark = needs("extras.mcp", "mcp.stateless", "mcp.upstream.stateless", "mcp.http")

TASK = state("working")
ABOUT_A_TASK = ("tasks/get", "tasks/update", "tasks/cancel")


def start_a_task(connect, toolbox, tool):
    """Return a client with the tasks extension, and the parameters that name a task which it has started."""
    mcp = connect(STATELESS)
    mcp.declared = EXTENSION
    toolbox.script(tool, STARTED)
    started = mcp.call(tool).result
    assert (started.get("resultType"), started.get("status")) == ("task", "working")
    return mcp, {"taskId": started["taskId"]}


@clause("RELAY-16")
@over_http
def test_each_request_about_a_stateless_task_reaches_its_server(connect, toolbox):
    mcp, task = start_a_task(connect, toolbox, "box.t")
    assert toolbox.log[0].meta[META + "clientCapabilities"].get("extensions") == EXTENSION["extensions"]

    for method in ABOUT_A_TASK:
        toolbox.script(f"box.{method}", TASK | {"statusMessage": method})
        result = mcp.request(method, task).result

        assert (result.get("taskId"), result.get("statusMessage")) == (task["taskId"], method)
        *_, sent = (each for each in toolbox.http["box"].requests if each.headers.get("mcp-method") == method)
        assert (sent.json["params"]["taskId"], sent.headers.get("mcp-name")) == ("t1", "t1")


@clause("RELAY-16")
@configured(stateless_server)
def test_a_stateless_task_brings_its_result_in_its_state(connect, toolbox):
    mcp, task = start_a_task(connect, toolbox, "box.echo")
    # The server is itself a router, so its URI looks like one that names a server of this router.
    link = {"type": "resource_link", "name": "inner", "uri": "woollama://box/note://inner"}
    toolbox.script("box.tasks/get", state("completed", result={"content": [block("7"), link]}))

    text, linked = mcp.request("tasks/get", task).result["result"]["content"]
    mcp.read(linked["uri"])

    assert text == block("7")
    read = toolbox.servers["box"].requests("resources/read")[-1]["params"]["uri"]
    assert read == link["uri"], "the link leads back to the server's own resource"


@clause("MCPX-48")
@configured(stateless_server)
def test_a_stateless_task_is_only_for_clients_with_the_extension(connect, toolbox):
    mcp, task = start_a_task(connect, toolbox, "box.echo")
    toolbox.script("box.tasks/get", TASK, TASK, TASK)
    assert mcp.open().result["capabilities"].get("extensions") == EXTENSION["extensions"]
    assert connect().request("tasks/get", task).error_code == -32602, "a session does not know the task"
    assert mcp.request("tasks/get", {"taskId": "unknown"}).error_code == -32602

    for mcp.declared in {}, {"extensions": {"com.example/other": {}}}:
        reply = mcp.request("tasks/get", task)

        assert reply.error_code == -32021
        assert reply.response["error"].get("data") == {"requiredCapabilities": EXTENSION}


def encoded(text):
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="


def marked(kind, name):
    return {"type": kind, "x-mcp-header": name}


def taking(**properties):
    return {"type": "object", "properties": properties}


MARKS = taking(
    text=marked("string", "Text"),
    count=marked("integer", "Count"),
    flag=marked("boolean", "Flag"),
    inner=taking(deep=marked("string", "Deep")),
)
HEADERS = [
    ({"text": "a b", "count": 0, "flag": False}, {"text": "a b", "count": "0", "flag": "false"}),
    ({"text": "", "count": -7, "flag": True}, {"text": "", "count": "-7", "flag": "true"}),
    ({"inner": {"deep": "down"}, "deep": "up", "text": None}, {"deep": "down"}),
    *(({"text": text}, {"text": encoded(text)}) for text in ("é", "a\tb", " a", "a ", encoded("a"))),
]


@clause("RELAY-28")
@over_http
def test_each_kind_of_argument_has_its_form_in_a_header(connect, toolbox):
    toolbox.offer("box", Tool("marks", MARKS))
    mcp = connect(STATELESS)

    endings = [mcp.call("box.marks", arguments).ending for arguments, _ in HEADERS]

    assert endings == ["success"] * len(HEADERS)
    sent = [
        {
            name.removeprefix("mcp-param-"): value
            for name, value in call.link.headers.items()
            if "param" in name
        }
        for call in toolbox.log
    ]
    assert sent == [headers for _, headers in HEADERS]


MARK = marked("string", "Region")
INVALID_MARKS = {
    "number": taking(a=marked("number", "A")),
    "no_text": in_a_header(7),
    "empty": in_a_header(""),
    "not_ascii": in_a_header("Région"),
    "twice": taking(a=MARK, b=marked("string", "REGION")),
    "in_items": taking(a={"type": "array", "items": MARK}),
    "in_a_choice": taking(a={"anyOf": [{"type": "null"}, MARK]}),
    "in_a_definition": taking() | {"$defs": {"a": taking(b=MARK)}},
    **{
        f"under_{number}": taking() | {keyword: {"default": MARK}}
        for number, keyword in enumerate(("$defs", "definitions", "patternProperties", "dependentSchemas"))
    },
}
NO_MARKS = {
    "only_a_name": taking(**{"x-mcp-header": {"type": "string"}}),
    **{f"data_{keyword}": taking(a={keyword: MARK}) for keyword in ("const", "default")},
    **{f"data_{keyword}": taking(a={keyword: [MARK]}) for keyword in ("enum", "examples")},
}


@clause("RELAY-27")
@over_http
def test_a_mark_counts_wherever_a_schema_stands_and_nowhere_else(mcp, toolbox):
    schemas = INVALID_MARKS | NO_MARKS
    for name, schema in (schemas | {"last": taking()}).items():
        toolbox.offer("box", Tool(name, schema))

    mcp.tool("box.last")

    assert [name for name in schemas if mcp.find(f"box.{name}")] == list(NO_MARKS)


@clause("MCPX-20")
@over_http
def test_a_header_must_say_what_its_argument_says(connect, toolbox):
    mcp = connect(STATELESS)
    wrong = [
        ({"region": "a"}, "b"),
        ({"region": "a"}, None),
        ({"region": "a"}, ""),
        ({"region": "a"}, "=?base64?Y*Q==?="),
        ({}, "a"),
        ({}, "=?base64?*?="),
    ]

    codes = [
        mcp.call("box.regional", arguments, headers={"mcp-param-Region": header}).error_code
        for arguments, header in wrong
    ]

    assert codes == [-32020] * len(wrong)
    assert mcp.call("box.t", headers={"mcp-protocol-version": "2025-11-25"}).error_code == -32020
    assert toolbox.calls == [], "no tool runs"
    assert mcp.call("box.regional", {"region": "a"}, headers={"mcp-param-Region": encoded("a")}).text


@clause("RELAY-7")
@configured(stateless_server)
def test_each_message_names_the_clients_own_subscription(connect, toolbox):
    mcp = connect(STATELESS)
    wanted = {"resourceSubscriptions": [uri := mcp.uri("box.today")]}

    listening = mcp.send("subscriptions/listen", {"notifications": wanted}, id=0)
    agreed = mcp.wait_for_notification("notifications/subscriptions/acknowledged", 0)["params"]
    toolbox.servers["box"].announce_update(TODAY.uri)
    update = mcp.wait_for_notification("notifications/resources/updated", 0)["params"]
    mcp.cancel(listening)

    assert (agreed.get("notifications"), update.get("uri")) == (wanted, uri)
    assert [each.get("_meta", {}).get(META + "subscriptionId") for each in (agreed, update)] == [0, 0]


@clause("MCPX-6")
@configured(stateless_server)
def test_structured_content_is_wrapped_unless_it_is_an_object_or_null(connect, toolbox):
    mcp, values = connect(), [{"a": 1}, [1], "a", False, None]
    toolbox.script("box.echo", *({"content": [], "structuredContent": value} for value in values))

    received = [mcp.call("box.echo").result.get("structuredContent", "absent") for _ in values]

    assert received == [{"a": 1}, {"result": [1]}, {"result": "a"}, {"result": False}, "absent"]
