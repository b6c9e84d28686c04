"""The official reference server behind the router, and the official conformance runner in front of it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from woollama_fixtures import calls, says
from woollama_fixtures.toolbox import Progress, Tool, Toolbox

from ..cases import clause, configured, each
from ..cases.mcp import IMAGE, block
from ..cases.recipes import tool_results
from ..client.mcp_transports import McpOverHttp
from ..target import Config, recipe
from ..wire.mcp import HANDSHAKE, STATELESS
from . import MCP_PACKAGES, NODE
from .servers import connect, everything

RESULT = "content", "structuredContent"


def with_everything(sandbox):
    return Config(
        servers={"everything": everything()}, recipes={"adder": recipe(tools=["everything.get-sum"])}
    )


@pytest.fixture
def mcp(sandbox, router):
    return McpOverHttp(HANDSHAKE, router, sandbox.noticed)


@pytest.fixture
def direct(sandbox):
    with connect(sandbox, everything()) as client:
        yield client


@clause("MCP-7")
@configured(with_everything)
def test_every_tool_is_listed_as_its_server_lists_it(mcp, direct):
    def essentials(tool):
        return tool["description"], tool["inputSchema"]["properties"], tool.get("outputSchema")

    tools = direct.listed("tools")

    assert [essentials(mcp.tool(f"everything.{tool['name']}")) for tool in tools] == [*map(essentials, tools)]
    assert len(tools) > 10


@clause("MCP-10")
@configured(with_everything)
@each(
    "tool, arguments",
    text=("echo", {"message": "é日🙂"}),
    an_image=("get-tiny-image", {}),
    annotations=("get-annotated-message", {"messageType": "error", "includeImage": True}),
    links=("get-resource-links", {"count": 2}),
    structured=("get-structured-content", {"location": "Chicago"}),
    an_error=("get-resource-reference", {"resourceId": 0}),
)
def test_a_result_is_the_one_that_the_server_gives_directly(mcp, direct, tool, arguments):
    relayed, original = mcp.call(f"everything.{tool}", arguments), direct.call(tool, arguments)

    assert [relayed.result.get(key) for key in RESULT] == [original.result.get(key) for key in RESULT]
    assert relayed.ending == original.ending


@clause("MCPX-3")
@configured(with_everything)
def test_progress_is_relayed(mcp):
    reply = mcp.call("everything.trigger-long-running-operation", {"duration": 0.3, "steps": 3}, token="t")

    assert [report["progress"] for report in reply.notifications("notifications/progress")] == [1, 2, 3]


@clause("LOOP-6")
@configured(with_everything)
def test_a_recipe_runs_its_tool(router, provider, mcp):
    mcp.tool("everything.get-sum")
    provider.script(calls("everything.get-sum", {"a": 40, "b": 2}), says("ok"))

    assert router.chat("woollama/adder").text == "ok"
    assert "42" in tool_results(provider)[0][1]


def giving(name, *content, **result):
    return Tool(name, handler=lambda _: {"content": list(content), **result})


NOTE = {"type": "resource", "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "a"}}
EVERY_KEYWORD = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "allOf": [{"anyOf": [{"required": ["address"]}, {"maxProperties": 0}]}],
    "if": {"required": ["address"]},
    "then": {"minProperties": 1},
    "else": {"maxProperties": 0},
    "additionalProperties": False,
}
IN_A_HEADER = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
FIXTURES = [
    giving("test_simple_text", block("a")),
    giving("test_image_content", IMAGE),
    giving("test_audio_content", {"type": "audio", "data": "QUJD", "mimeType": "audio/wav"}),
    giving("test_embedded_resource", NOTE),
    giving("test_multiple_content_types", block("a"), IMAGE, NOTE),
    giving("test_error_handling", block("no"), isError=True),
    Tool("test_tool_with_progress", handler=lambda _: (*(Progress(n, 100) for n in (0, 50, 100)), "done")),
    Tool("json_schema_2020_12_tool", EVERY_KEYWORD),
    Tool("test_custom_headers", IN_A_HEADER),
    Tool("test_logging_tool"),
    Tool("test_streaming_elicitation"),
]


def with_the_runners_fixtures(sandbox):
    prompts = {
        "test_simple_prompt": recipe(),
        "test_prompt_with_arguments": recipe(system="{{arg1}} {{arg2}}"),
    }
    return Config(servers={"box": sandbox.fake(Toolbox).serve("box", FIXTURES)}, recipes=prompts)


def runner_for(sandbox, mcp):
    """A copy of the runner that calls its tools by the router's names, since an aggregator renames them."""
    original, copy = Path(os.environ[MCP_PACKAGES]) / "conformance", sandbox.folder / "runner/conformance"
    if not copy.exists():
        names = {tool.name: mcp.tool(f"box.{tool.name}")["name"] for tool in FIXTURES}
        shutil.copytree(original, copy, symlinks=True)
        (copy.parent / "node_modules").symlink_to(original.parents[1])
        source = (copy / "dist/index.js").read_text()
        renamed = re.sub(rf"`({'|'.join(names)})`", lambda name: json.dumps(names[name[1]]), source)
        (copy / "dist/index.js").write_text(renamed)
    return copy / "dist/index.js"


def scenarios(id, revision, *names):
    return [pytest.param(name, revision, marks=clause(id), id=f"{name}-{revision}") for name in names]


CONTENT = [
    f"tools-call-{of}" for of in ("simple-text", "image", "audio", "embedded-resource", "mixed-content")
]
# An aggregator of tools need serve no resources, and has no tool that demands a capability of its client.
NOT_OWED = r"-resources-|missing-capability|undeclared-capability"
IN_BOTH_ERAS = {
    "MCP-7": ["tools-list", "json-schema-2020-12"],
    "MCP-10": CONTENT,
    "MCP-11": ["tools-call-error"],
    "MCP-15": ["prompts-list", "prompts-get-simple"],
    "MCP-16": ["prompts-get-with-args"],
    "MCP-17": ["server-sse-multiple-streams"],
    "MCP-19": ["dns-rebinding-protection"],
    "MCPX-3": ["tools-call-with-progress"],
}


@configured(with_the_runners_fixtures)
@pytest.mark.parametrize(
    ("scenario", "revision"),
    [
        *scenarios("MCP-3", HANDSHAKE, "server-initialize"),
        *scenarios("MCP-5", HANDSHAKE, "ping"),
        *scenarios("MCP-18", HANDSHAKE, "server-session-lifecycle"),
        *(case for id, names in IN_BOTH_ERAS.items() for case in scenarios(id, HANDSHAKE, *names)),
        *(case for names in IN_BOTH_ERAS.values() for case in scenarios("MCPX-1", STATELESS, *names)),
        *scenarios("MCPX-1", STATELESS, "server-stateless", "caching"),
        *scenarios("MCPX-2", STATELESS, "http-header-validation", "http-custom-header-server-validation"),
    ],
)
def test_the_official_runner_passes(sandbox, router, toolbox, mcp, scenario, revision):
    results = sandbox.mkdir(f"{scenario}-{revision}")
    command = [os.environ[NODE], runner_for(sandbox, mcp), "server", "--url", f"{router.url}/mcp"]
    command += ["--scenario", scenario, "--spec-version", revision, "--output-dir", results]

    done = subprocess.run(command, env=sandbox.env, cwd=results, capture_output=True)

    sandbox.journal.note("runner", "client", done.stdout + done.stderr)
    checks = [check for file in results.rglob("checks.json") for check in json.loads(file.read_bytes())]
    checks = [check for check in checks if not re.search(NOT_OWED, check["id"])]
    assert {c["id"]: c.get("errorMessage") for c in checks if c["status"] == "FAILURE"} == {}
    # A router without sessions skips the scenario on them.
    assert {check["status"] for check in checks} & {"SUCCESS", "SKIPPED"} != set()
    # The runner takes any text for an answer, even that of "no such tool".
    assert not scenario.startswith("tools-call") or len(toolbox.calls) == 1
