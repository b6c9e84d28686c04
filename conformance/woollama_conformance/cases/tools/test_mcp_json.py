"""mcp.json as Claude Desktop, Claude Code, Cursor, VS Code and Cline write it."""

import json
import shlex
import signal
from itertools import combinations

from woollama_fixtures.toolbox import Tool, Toolbox

from ...target import Config
from .. import clause, configured, each, needs
from . import health_of, tools_of

TOOL_SWITCHES = {
    "excludeTools": ["wipe"],
    "disabledTools": ["wipe"],
    "includeTools": ["read"],
    "allowedTools": ["read"],
}

ALLOWING, DENYING = (
    ("includeTools", "allowedTools", "enabledTools", "tools"),
    ("excludeTools", "disabledTools"),
)
LETTERS = ["a", "A", "ab", "b", "c[1]", "c1"]


def without(key, tool):
    """Return the list with which this key switches off one tool alone."""
    return {key: [tool] if key in DENYING else [each for each in LETTERS if each != tool]}


# Each entry has the keys for one server, and the tools that it then offers, or None if it is switched off.
COMBINED = {
    **{
        f"{one}-{other}": (without(one, "a") | without(other, "b"), ["A", "ab", "c1", "c[1]"])
        for one, other in combinations(ALLOWING + DENYING, 2)
    },
    "denied-and-allowed": ({"includeTools": ["a*"], "excludeTools": ["*b"]}, ["a"]),
    "denied-twice": ({"disabledTools": ["a", "a", "c*"], "excludeTools": ["a"]}, ["A", "ab", "b"]),
    "none-allowed": ({"tools": ["*"], "allowedTools": []}, []),
    "none-denied": ({"disabledTools": [], "excludeTools": ["a*", "b", "A", "c1"]}, ["c[1]"]),
    "denied-outside": ({"transport": {"type": "http"}, "excludeTools": ["*1*", "a*"]}, ["A", "b"]),
    "off-outside": ({"transport": {"type": "http"}, "disabled": True}, None),
    "disabled-yet-enabled": ({"disabled": True, "enabled": True}, None),
    "neither-disabled-nor-enabled": ({"disabled": False, "enabled": False}, None),
    "on-one-list": ({"enabled": True}, None),
    "on-the-other-list": ({"disabled": False}, None),
    "on-both-lists": ({}, None),
}
OFF_LISTS = {
    "disabledMcpServers": ["on-both-lists", "on-one-list"],
    "disabledMcpjsonServers": ["on-the-other-list", "on-both-lists"],
}


def written_for_editors(sandbox):
    toolbox, tools = sandbox.fake(Toolbox), [Tool("read"), Tool("wipe")]
    entry = toolbox.serve("editor", tools)
    home = sandbox.mkdir("editor home")
    (home / "start").write_text(f'#!/bin/sh\nexec {shlex.join([entry["command"], *entry["args"]])} "$@"\n')
    (home / "start").chmod(0o755)
    (home / ".env").write_text("FROM_FILE=f\n")
    editor = {
        "type": "stdio",
        "command": "~/start",
        "args": ["${userHome}${/}notes"],
        "env": {"PORT": 8080, "TEAM": "${env:TEAM}", "LEVEL": "${input:level}"},
        "envFile": "${userHome}/.env",
    }
    cline = {"type": "streamableHttp", "disabled": False, "autoApprove": [], "timeout": 60}
    letters = toolbox.serve("letters", [Tool(name) for name in LETTERS], "http", replies="json")
    combined = {
        name: keys | ({"transport": keys["transport"] | letters} if "transport" in keys else letters)
        for name, (keys, _) in COMBINED.items()
    }
    document = {
        **OFF_LISTS,
        "inputs": [{"type": "promptString", "id": "level", "default": "info"}],
        "servers": {"editor": editor, **combined},
        "mcpServers": {
            "cline": toolbox.serve("cline", tools, "http") | cline,
            "off": toolbox.serve("off", tools) | {"enabled": False},
            **{key: toolbox.serve(key, tools, "http") | {key: names} for key, names in TOOL_SWITCHES.items()},
        },
    }
    text = "// My servers\n" + json.dumps(document, indent=2).removesuffix("}") + ", /* the end */ }"
    return Config(verbatim={"mcp.json": text}, env={"HOME": str(home), "TEAM": "blue"})


@clause("MCPJSON-1")
@configured(written_for_editors)
def test_an_editors_variables_are_filled_in(mcp, toolbox, sandbox):
    mcp.tool("editor.read")

    launch = toolbox.launches("editor")[0]

    expected = {"PORT": "8080", "TEAM": "blue", "LEVEL": "info", "FROM_FILE": "f"}
    assert {name: launch.env.get(name) for name in expected} == expected
    assert launch.arguments == [f"{sandbox.env['HOME']}/notes"]


@clause("MCPJSON-1")
@configured(written_for_editors)
def test_an_entry_with_a_clients_own_settings_is_used(mcp):
    assert mcp.call("cline.read", {"x": 1}).text == '{"x": 1}'


@clause("MCPJSON-2")
@configured(written_for_editors)
def test_a_server_that_is_not_enabled_is_not_started(router, mcp, toolbox):
    mcp.tool("editor.read")

    assert tools_of(router, "off") == []
    assert toolbox.launches("off") == []


@clause("MCPJSON-2")
@configured(written_for_editors)
@each("server", **{key: key for key in TOOL_SWITCHES})
def test_a_tool_that_is_switched_off_is_neither_listed_nor_run(router, mcp, toolbox, server):
    guessed = mcp.tool(f"{server}.read")["name"].replace("read", "wipe")

    reply = mcp.request("tools/call", {"name": guessed})

    assert tools_of(router, server) == ["read"]
    assert reply.ending == "failure"
    assert toolbox.calls == []


@clause("MCPJSON-2")
@configured(written_for_editors)
def test_all_switches_of_one_entry_or_file_count(router, mcp):
    def offered(name):
        if not health_of(router, name):
            return None
        mcp.until("the server to connect", lambda: health_of(router, name)["health"] == "connected")
        assert health_of(router, name)["tools"] == len(tools_of(router, name)), "only those are counted"
        return tools_of(router, name)

    assert {name: offered(name) for name in COMBINED} == {
        name: tools for name, (_, tools) in COMBINED.items()
    }


@clause("MCPJSON-3")
@each(
    "keys, named",
    a_sandbox=({"sandboxEnabled": True}, "sandboxEnabled"),
    a_prompt=({"env": {"KEY": "${input:secret}"}}, "input:secret"),
)
def test_what_cannot_be_given_fails_the_check(target, keys, named):
    target.write("mcp.json", json.dumps({"mcpServers": {"box": {"command": "true", **keys}}}))

    process = target.run("check-config")

    assert process.status != 0, "check-config fails"
    assert named in process.output


def program(**keys):
    return {"mcpServers": {"box": {"command": "true", **keys}}}


def address(**keys):
    return {"servers": {"box": {"url": "<url>", **keys}}}


@clause("MCPJSON-3")
@needs("extras.hardening")
@configured(written_for_editors)
@each(
    "document, named",
    oauth=(address(oauth={"clientId": "x"}), "oauth"),
    empty_oauth=(address(oauth={}), "oauth"),
    auth=(address(auth={"CLIENT_ID": "x"}), "auth"),
    headers_helper=(address(headersHelper="true"), "headersHelper"),
    websocket=(address(type="ws"), "ws"),
    websocket_in_an_older_key=(address(transportType="ws"), "ws"),
    unix_socket=({"servers": {"box": {"url": "unix://missing.sock"}}}, "url"),
    two_urls=(address(httpUrl="<url>/other"), "httpUrl"),
    command_and_url=(address(command="true"), "command"),
    blank_token=(address(headers={"A": "b", "Authorization": "Bearer ${NOT_SET:-}"}), "Authorization"),
    blank_header=(address(headers={"X-Key": ""}), "X-Key"),
    line_break_in_a_header=(address(headers={"X-Key": "a\nb"}), "X-Key"),
    unknown_key=(program(blockedTools=["wipe"]), "blockedTools"),
    unknown_top_level_key=(program() | {"deniedMcpServers": []}, "deniedMcpServers"),
    missing_env_file=(program(envFile="missing.env"), "missing.env"),
    no_project=(program(args=["${workspaceFolder}"]), "workspaceFolder"),
    editor_command=(program(args=["${command:pick}"]), "command:pick"),
    input_without_a_default=(program(args=["${input:a}"]) | {"inputs": [{"id": "a"}]}, "input:a"),
    inside_and_outside=(program(transport={"command": "false"}), "command"),
    refused_inside=({"servers": {"box": {"transport": {"url": "<url>", "oauth": {}}}}}, "oauth"),
    a_third_url=(address(httpUrl="<url>", serverUrl="<url>/other"), "serverUrl"),
    blank_token_in_capitals=(address(headers={"Authorization": "BASIC  "}), "Authorization"),
    odd_header_name=(address(headers={"A": "b", "X-Clé": "a"}), "X-Cl"),
    second_input_without_a_default=(
        program(args=["${input:a}${input:b}"]) | {"inputs": [{"id": "a", "default": "x"}, {"id": "b"}]},
        "input:b",
    ),
    one_name_in_two_spellings=(
        {"servers": {name: {"command": "true"} for name in ("blue", "${TEAM}")}},
        "TEAM",
    ),
    one_name_twice=(program() | address(), "box"),
    store_switched_off=(program(disabled=True) | {"conversationStore": "box"}, "conversationStore"),
)
def test_a_reload_refuses_what_cannot_be_given(router, mcp, sandbox, toolbox, document, named):
    mcp.tool("cline.read")
    sandbox.write("mcp.json", json.dumps(document).replace("<url>", toolbox.http["cline"].url))

    router.process.popen.send_signal(signal.SIGHUP)

    # A key that is only ignored is named in the log too, so the old servers must be seen to stay.
    sandbox.journal.wait_for("the log to name it", lambda: named in "".join(router.process.written_in_case()))
    assert tools_of(router, "cline") == ["read", "wipe"], "the old config stays"


@clause("MCPJSON-3")
def test_a_file_for_all_projects_does_not_make_the_home_folder_a_project(target):
    (file := target.mkdir("home/.cursor") / "mcp.json").write_text(
        json.dumps(program(args=["${workspaceFolder}"]))
    )
    (target.config_dir / "mcp.json").unlink()
    (target.config_dir / "mcp.json").symlink_to(file)

    process = target.run("check-config")

    assert process.status != 0, "check-config fails"
    assert "workspaceFolder" in process.output
