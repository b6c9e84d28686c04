"""How a router starts the stdio servers of mcp.json, and lists them at /v1/tools."""

import shlex

from woollama_fixtures import calls, says
from woollama_fixtures.toolbox import Tool, Toolbox

from ...target import KEY, Config, recipe
from .. import clause, configured
from . import health_of, tools_of

ARGUMENTS = ["a b", "", "$HOME", "*", 'it\'s "é"; true']


def stdio_servers(sandbox):
    toolbox = sandbox.fake(Toolbox)
    entry = toolbox.serve("spaced", [Tool("t"), Tool("secret")])
    launcher = sandbox.mkdir("my dir (x)") / "run it"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([entry["command"], *entry["args"]])} "$@"\n')
    launcher.chmod(0o755)
    return Config(
        servers={
            "box": toolbox.serve("box") | {"env": {"OWN": "a b=é", "LANG": "C"}},
            "spaced": {"command": str(launcher), "args": ARGUMENTS},
        },
        recipes={"counter": recipe(tools=["box.count_to"])},
        env={"UNRELATED": "private", "OPENAI_API_KEY": KEY},
    )


pytestmark = configured(stdio_servers)


def launch_of(mcp, toolbox, tool):
    mcp.tool(tool)
    return toolbox.launches(tool.partition(".")[0])[0]


@clause("TOOLS-1")
def test_each_tool_is_listed_once(router, mcp):
    mcp.tool("box.ping")

    assert tools_of(router, "box") == ["count_to", "echo", "ping", "secret"]


@clause("TOOLS-1")
def test_a_name_that_two_servers_use_is_listed_for_both(router, mcp):
    mcp.tool("spaced.t")
    mcp.tool("box.ping")

    assert [tools_of(router, server).count("secret") for server in ("box", "spaced")] == [1, 1]


@clause("TOOLS-2")
def test_a_command_and_its_arguments_pass_through_no_shell(mcp, toolbox):
    assert launch_of(mcp, toolbox, "spaced.t").arguments == ARGUMENTS


@clause("TOOLS-20")
def test_a_server_gets_its_own_env_and_no_other_servers(mcp, toolbox):
    own, other = (launch_of(mcp, toolbox, tool).env for tool in ("box.ping", "spaced.t"))

    assert own.get("OWN") == "a b=é"
    assert own.get("LANG") == "C"
    assert other.get("OWN") is None, "the other server does not get the variable"


@clause("TOOLS-3")
def test_a_server_inherits_home_and_path_but_no_secret(mcp, toolbox, sandbox):
    env = launch_of(mcp, toolbox, "box.ping").env

    assert [name for name, value in env.items() if value in (KEY, "private")] == [], "no secret is inherited"
    assert [name for name in ("HOME", "PATH") if env.get(name) != sandbox.env[name]] == [], (
        "HOME and PATH are inherited"
    )


@clause("TOOLS-6")
def test_one_process_serves_every_request(router, connect, provider, toolbox):
    provider.script(*[calls("box.count_to", {"n": 1}), says("ok")] * 2)

    for _ in range(2):
        connect().call("box.ping")
        router.chat("woollama/counter")

    assert len(toolbox.calls) == 4
    assert len(toolbox.launches("box")) == 1, "the server is started once"


@clause("TOOLS-11")
def test_a_sound_server_is_connected(router, mcp):
    mcp.tool("box.ping")

    health = health_of(router, "box")

    assert [health.get(key) for key in ("transport", "health", "tools")] == ["stdio", "connected", 4]
