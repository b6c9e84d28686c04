"""Sends the same messages to the fake MCP server and to real ones.

A real one may add fields, but must not differ otherwise.
"""

import sys

import pytest

from woollama_fixtures.toolbox import Progress, Prompt, Resource, Tool

from ..cases import clause, each
from ..cases.mcp.direct import connect_directly
from ..cases.mcp.servers import CAPABILITIES
from ..client import Client
from ..client.mcp import IDENTITY
from ..client.mcp_transports import McpOverHttp
from ..target import Process
from ..wire.mcp import HANDSHAKE, STATELESS
from . import example
from .servers import everything
from .shapes import shape

SLOW = "trigger-long-running-operation"
TOOLS = [Tool("echo"), Tool(SLOW, handler=lambda _: (Progress(1, 1), "done"))]
DOCUMENT = "demo://resource/static/document/features.md"
OFFERS = {
    "prompts": [Prompt("args-prompt", [{"name": "city", "required": True}]), Prompt("completable-prompt")],
    "resources": [
        Resource("features", DOCUMENT),
        Resource("text", "demo://resource/dynamic/text/{resourceId}"),
    ],
    "capabilities": CAPABILITIES,
    "instructions": "Ask twice.",
}
COMPLETE = {
    "ref": {"type": "ref/prompt", "name": "completable-prompt"},
    "argument": {"name": "department", "value": ""},
}
HELLO = {"command": sys.executable, "args": [example("mcp-hello")]}


def answers(sandbox, toolbox, real, revision, ask):
    for entry in (
        toolbox.serve("box", TOOLS, **(OFFERS if revision == HANDSHAKE else {"revision": revision})),
        real,
    ):
        with connect_directly(sandbox, entry, revision) as client:
            exchange = ask(client)
            progress = exchange.notifications("notifications/progress")
            yield {*shape(exchange.response), *shape(progress), f"error {exchange.error_code}"}


@clause("FAKE-2")
@each(
    "ask",
    initialize=lambda client: client.open(),
    discover=lambda client: client.send("server/discover"),
    ping=lambda client: client.request("ping"),
    tools=lambda client: client.request("tools/list"),
    a_call=lambda client: client.call("echo", {"message": "a"}),
    progress=lambda client: client.call(SLOW, {"duration": 0.1, "steps": 1}, token="t"),
    prompts=lambda client: client.request("prompts/list"),
    a_prompt=lambda client: client.prompt("args-prompt", {"city": "Oslo"}),
    a_missing_argument=lambda client: client.prompt("args-prompt"),
    resources=lambda client: client.request("resources/list"),
    templates=lambda client: client.request("resources/templates/list"),
    a_resource=lambda client: client.read(DOCUMENT),
    a_completion=lambda client: client.request("completion/complete", COMPLETE),
    a_log_level=lambda client: client.request("logging/setLevel", {"level": "error"}),
    an_unknown_task=lambda client: client.request("tasks/get", {"taskId": "none"}),
    an_unknown_method=lambda client: client.request("no/such"),
)
def test_the_fake_says_nothing_that_the_typescript_sdk_does_not(target, toolbox, ask):
    fake, real = answers(target, toolbox, everything(), HANDSHAKE, ask)

    assert fake - real == set(), "the fake says nothing that the real server does not"
    assert len(fake) > 2, "the fake answers"


@clause("FAKE-2")
@each(
    "ask",
    discover=lambda client: client.open(),
    tools=lambda client: client.request("tools/list"),
    a_call=lambda client: client.request("tools/call", {"name": client.listed("tools")[0]["name"]}),
    ping=lambda client: client.request("ping"),
)
def test_the_stateless_fake_says_nothing_that_the_python_sdk_does_not(target, toolbox, ask):
    fake, real = answers(target, toolbox, HELLO, STATELESS, ask)

    assert fake - real == set(), "the fake says nothing that the real server does not"
    assert len(fake) > 2, "the fake answers"


@clause("FAKE-2")
@each("asked", old="2024-11-05", unknown="1999-01-01")
def test_the_same_revision_is_agreed(target, toolbox, asked):
    def agreed(entry):
        with connect_directly(target, entry) as client:
            hello = {"protocolVersion": asked, "capabilities": {}, "clientInfo": IDENTITY}
            return client.send("initialize", hello).result["protocolVersion"]

    assert agreed(toolbox.serve("box")) == agreed(everything())


@pytest.fixture
def hello_over_http(target):
    host, port = (address := target.free_address()).split(":")
    code = f"import runpy; runpy.run_path({example('mcp-hello')!r})['server']"
    code += f".run('streamable-http', host={host!r}, port={port})"
    server = Process([sys.executable, "-c", code], target.env, str(target.folder), target.journal)
    target.cleanup.callback(server.end)
    return target.connect(server, address)


def session(server):
    client = McpOverHttp(HANDSHAKE, server, set())
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    steps = {
        "no session": lambda: client.http("POST", ping),
        "initialize": lambda: client.open().http,
        "a notification": lambda: client.notify("notifications/cancelled", {"requestId": 0}),
        "a request": lambda: client.http("POST", ping),
        "a stream": lambda: client.http("GET"),
        "the end": lambda: client.http("DELETE"),
        "after the end": lambda: client.http("POST", ping),
    }
    for name, step in steps.items():
        reply = step()
        yield name, reply.status, reply.headers.get("content-type", "").startswith("text/event-stream")


@clause("FAKE-2")
def test_a_session_over_http_goes_as_with_the_python_sdk(target, toolbox, hello_over_http):
    fake = Client(toolbox.serve("box", transport="http")["url"].removesuffix("/mcp"), target.journal, [])

    assert list(session(fake)) == list(session(hello_over_http))
