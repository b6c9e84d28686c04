"""The official conformance runner in front of the router, and a scripted server with its fixtures behind."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from woollama_fixtures.toolbox import Toolbox

from ..cases import clause, configured, needs
from ..cases.mcp.conftest import channel, connect, mcp
from ..cases.mcp.servers import CAPABILITIES, STATELESS_CAPABILITIES, serve
from ..target import Config, portable, recipe
from ..wire.mcp import HANDSHAKE, STATELESS
from . import MCP_PACKAGES, NODE
from .mcp_fixtures import (
    PROMPTS,
    RESOURCES,
    STATELESS_PROMPTS,
    STATELESS_TOOLS,
    TOOLS,
    TOOLS_WITH_A_HANDSHAKE,
)

__all__ = ["channel", "connect", "mcp"]

pytestmark = needs("mcp.http")


def with_tools_and_recipes(sandbox):
    prompts = {
        "test_simple_prompt": recipe(),
        "test_prompt_with_arguments": recipe(system="{{arg1}} {{arg2}}"),
    }
    return Config(servers={"box": sandbox.fake(Toolbox).serve("box", TOOLS)}, recipes=prompts)


@portable
def with_a_handshake_server(sandbox):
    offers = {"prompts": PROMPTS, "resources": RESOURCES, "capabilities": CAPABILITIES}
    return Config(servers={"box": serve(sandbox, "box", [*TOOLS, *TOOLS_WITH_A_HANDSHAKE], **offers)})


@portable
def with_a_stateless_server(sandbox):
    offers = {
        "prompts": [*PROMPTS, *STATELESS_PROMPTS],
        "resources": RESOURCES,
        "capabilities": STATELESS_CAPABILITIES,
    }
    return Config(
        servers={"box": serve(sandbox, "box", [*TOOLS, *STATELESS_TOOLS], revision=STATELESS, **offers)}
    )


def runner_for(sandbox, mcp):
    """Return a copy of the runner that asks for its fixtures by the names that the router gives them."""
    original, copy = Path(os.environ[MCP_PACKAGES]) / "conformance", sandbox.folder / "runner/conformance"
    if not copy.exists():
        server = sandbox.fake(Toolbox).servers["box"]
        names = {tool.name: mcp.tool(f"box.{tool.name}")["name"] for tool in server.tools}
        # What the router does not list keeps its name, and fails only the scenarios that ask for it.
        if "prompts" in (declared := mcp.open().result["capabilities"]):
            for prompt in server.prompts:
                names[prompt.name] = (mcp.find(f"box.{prompt.name}", "prompts") or {}).get(
                    "name", prompt.name
                )
        for resource in server.resources if "resources" in declared else ():
            kind, key = ("resourceTemplates", "uriTemplate") if resource.is_template else ("resources", "uri")
            uri = (mcp.find(f"box.{resource.name}", kind) or {}).get(key, resource.uri)
            names[resource.uri.replace("{id}", "123")] = uri.replace("{id}", "123")
        shutil.copytree(original, copy, symlinks=True)
        (copy.parent / "node_modules").symlink_to(original.parents[1])
        source = (copy / "dist/index.js").read_text()
        renamed = re.sub(rf"(?<!\\)`({'|'.join(names)})`", lambda name: f"`{names[name[1]]}`", source)
        (copy / "dist/index.js").write_text(renamed)
    return copy / "dist/index.js"


def check_scenario(sandbox, router, mcp, scenario, revision, not_owed=()):
    """Run one scenario, and return its checks. `not_owed` has parts of the ids of those that do not count."""
    results = sandbox.mkdir(f"{scenario}-{revision}")
    command = [os.environ[NODE], runner_for(sandbox, mcp), "server", "--url", router.url + router.mcp_path]
    command += ["--scenario", scenario, "--spec-version", revision, "--output-dir", results]
    if scenario.startswith("tasks-"):
        command.append("--force")  # An extension belongs to no revision, so the runner must be asked for it.

    done = subprocess.run(command, env=sandbox.env, cwd=results, capture_output=True)

    sandbox.journal.note("runner", "client", done.stdout + done.stderr)
    checks = [check for file in results.rglob("checks.json") for check in json.loads(file.read_bytes())]
    checks = [check for check in checks if not any(part in check["id"] for part in not_owed)]
    failures = {check["id"]: check.get("errorMessage") for check in checks if check["status"] == "FAILURE"}
    assert failures == {}, "no check fails"
    # A router without sessions skips the scenario on them.
    assert {check["status"] for check in checks} & {"SUCCESS", "SKIPPED"} != set(), "a check is run"
    # The runner takes any text for an answer, even that of "no such tool".
    if scenario.startswith("tools-call"):
        assert len(sandbox.fake(Toolbox).calls) == 1, "the tool runs once"
    return {check["id"]: check["status"] for check in checks}


def scenarios(id, revision, *names, features=()):
    marks = [clause(id), needs(*features, *(["mcp.stateless"] if revision == STATELESS else []))]
    return [pytest.param(name, revision, marks=marks, id=f"{name}-{revision}") for name in names]


CONTENT = [
    f"tools-call-{of}" for of in ("simple-text", "image", "audio", "embedded-resource", "mixed-content")
]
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


@configured(with_tools_and_recipes)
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
def test_the_official_runner_passes(sandbox, router, mcp, scenario, revision):
    # This server has no resources, and no tool that demands a capability. The stateless one below has both.
    not_owed = "-resources-", "missing-capability", "undeclared-capability"

    check_scenario(sandbox, router, mcp, scenario, revision, not_owed)


RELAYED_IN_BOTH_ERAS = {
    "RELAY-1": ["prompts-list"],
    "RELAY-2": [f"prompts-get-{kind}" for kind in ("simple", "with-args", "embedded-resource", "with-image")],
    "RELAY-3": ["resources-list"],
    "RELAY-4": ["resources-read-text", "resources-read-binary", "resources-templates-read"],
    "RELAY-9": ["completion-complete"],
}
ELICITATION = "tools-call-elicitation", "elicitation-sep1034-defaults", "elicitation-sep1330-enums"


def input_required(*kinds, features=("mcp.elicitation",)):
    names = [f"input-required-result-{kind}" for kind in kinds]
    return scenarios("RELAY-23", STATELESS, *names, features=features)


@configured(with_a_handshake_server)
@pytest.mark.parametrize(
    ("scenario", "revision"),
    [
        *(case for id, names in RELAYED_IN_BOTH_ERAS.items() for case in scenarios(id, HANDSHAKE, *names)),
        *scenarios("RELAY-7", HANDSHAKE, "resources-subscribe", "resources-unsubscribe"),
        *scenarios("RELAY-10", HANDSHAKE, "logging-set-level", "tools-call-with-logging"),
        *scenarios("RELAY-19", HANDSHAKE, "tools-call-sampling", features=["mcp.sampling"]),
        *scenarios("RELAY-19", HANDSHAKE, *ELICITATION, features=["mcp.elicitation"]),
    ],
)
def test_the_official_runner_passes_on_what_is_relayed(sandbox, router, mcp, scenario, revision):
    check_scenario(sandbox, router, mcp, scenario, revision)


@clause("RELAY-46")
@configured(with_a_handshake_server)
def test_the_official_runner_can_poll_a_stream(sandbox, router, mcp):
    checks = check_scenario(sandbox, router, mcp, "server-sse-polling", HANDSHAKE)

    # The scenario only warns of what is missing, and a reply in JSON would skip all of it.
    owed = ["server-sse-priming-event", "server-sse-retry-field"]
    assert {name: checks.get(name) for name in owed} == dict.fromkeys(owed, "SUCCESS")
    assert [name for name, status in checks.items() if status == "WARNING"] == [], "no check warns"


@configured(with_a_stateless_server)
@needs("mcp.upstream.stateless", "mcp.translation")
@pytest.mark.parametrize(
    ("scenario", "revision"),
    [
        *(case for id, names in RELAYED_IN_BOTH_ERAS.items() for case in scenarios(id, STATELESS, *names)),
        *scenarios("RELAY-6", STATELESS, "sep-2164-resource-not-found"),
        *scenarios("MCPX-6", STATELESS, "server-stateless", "caching", features=["mcp.resources"]),
        *input_required("basic-elicitation", "request-state", "multi-round", "missing-input-response"),
        *input_required("result-type", "unsupported-methods", "tampered-state"),
        *input_required("ignore-extra-params", "validate-input"),
        *input_required("non-tool-request", features=["mcp.elicitation", "mcp.prompts"]),
        *input_required("basic-sampling", "capability-check", features=["mcp.sampling"]),
        *input_required("basic-list-roots", features=["mcp.roots"]),
        *input_required("multiple-input-requests", features=["mcp.elicitation", "mcp.sampling", "mcp.roots"]),
    ],
)
def test_the_official_runner_passes_on_a_stateless_server(sandbox, router, mcp, scenario, revision):
    check_scenario(sandbox, router, mcp, scenario, revision)
