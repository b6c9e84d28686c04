"""Cases on when a router starts and stops its servers. Each case has a router of its own."""

import signal
from contextlib import suppress

import psutil

from woollama_fixtures import Gate, calls, says
from woollama_fixtures.journal import Overdue

from ...client.mcp_transports import McpOverHttp
from ...target import Config, recipe
from ...wire.mcp import HANDSHAKE
from .. import clause, needs
from ..mcp import spawn_on_stdio

pytestmark = needs("woollama.config")


def wrapped(entry):
    """Start a server through a wrapper, as `npx` and `uvx` do.

    The server is then not the router's direct child.
    """
    return {"command": "/bin/sh", "args": ["-c", '"$@"; true', "sh", entry["command"], *entry["args"]]}


def survivors(mcp, toolbox):
    def running(server):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(toolbox.launches(server)[0].pid).status() != psutil.STATUS_ZOMBIE
        return False

    with suppress(Overdue):
        mcp.until("the servers to end", lambda: not any(map(running, toolbox.servers)))
    return list(filter(running, toolbox.servers))


def with_stubborn_servers(target, toolbox):
    servers = {name: toolbox.serve(name, stubborn=True) for name in ("child", "grandchild")}
    router = target.start(Config(servers=servers | {"grandchild": wrapped(servers["grandchild"])}))
    mcp = McpOverHttp(HANDSHAKE, router, target.noticed, target.launch.time_to_start)
    for name in servers:
        mcp.tool(f"{name}.ping")
    return router, mcp


@clause("TOOLS-17")
def test_no_server_outlives_sigterm(target, toolbox):
    router, mcp = with_stubborn_servers(target, toolbox)

    router.process.send_signal(signal.SIGTERM)
    router.process.wait(target.launch.time_to_start)

    assert survivors(mcp, toolbox) == [], "no server is left running"


@clause("MCPX-9")
def test_no_server_outlives_sigkill(target, toolbox):
    router, mcp = with_stubborn_servers(target, toolbox)

    router.process.stop(signal.SIGKILL)

    assert survivors(mcp, toolbox) == [], "no server is left running"


@clause("MCP-21")
def test_the_mcp_command_serves_until_its_input_ends(target, toolbox):
    target.configure(Config(servers={"box": toolbox.serve("box")}))
    process, mcp = spawn_on_stdio(target, WOOLLAMA_TOKEN="unused")
    assert mcp.call("box.ping").text == "pong"
    assert not target.address_file.exists(), "no address file is written"
    assert not target.socket_file.exists(), "no socket is made"

    process.expected_to_exit = True
    mcp.close()

    assert process.wait() == 0, "the exit status is 0"
    assert survivors(mcp, toolbox) == [], "no server is left running"


@clause("MCPX-29")
def test_the_mcp_command_ends_on_sigterm_with_its_input_open(target):
    process, mcp = spawn_on_stdio(target)
    mcp.request("ping")

    assert process.stop() == 0


@clause("MCPX-8")
def test_a_slow_server_delays_only_what_needs_it(target, provider, toolbox):
    slow = Gate()
    servers = {"slow": toolbox.serve("slow", on={"initialize": [slow]}), "quick": toolbox.serve("quick")}
    target.configure(
        Config(servers=servers, recipes={name: recipe(tools=[f"{name}.ping"]) for name in servers})
    )
    # If a router waits for its servers before it serves, the slow server runs into this timeout.
    router = target.start(env={"WOOLLAMA_MCP_CONNECT_TIMEOUT_SECS": f"{target.launch.timeout:.0f}"})
    provider.script(calls("quick.ping"), says("first"), calls("slow.ping"), says("second"))

    waiting = router.chat("woollama/slow", wait=False)
    assert router.chat("woollama/quick").text == "first"
    slow.open()

    assert waiting.text == "second"
    assert [call.server for call in toolbox.log] == ["quick", "slow"]


@clause("MCPX-19")
def test_a_remembered_tool_waits_for_its_server(target, toolbox):
    target.configure(Config(servers={"box": toolbox.serve("box", on={"initialize": [(), slow := Gate()]})}))
    name = spawn_on_stdio(target)[1].tool("box.ping")["name"]
    _, mcp = spawn_on_stdio(target, WOOLLAMA_MCP_CONNECT_TIMEOUT_SECS=f"{target.launch.timeout:.0f}")

    waiting = mcp.request("tools/call", {"name": name}, wait=False)
    mcp.request("ping")
    slow.open()

    assert waiting.text == "pong"
