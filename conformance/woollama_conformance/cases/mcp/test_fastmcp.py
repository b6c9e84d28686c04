"""Cases that use the router through fastmcp's client."""

import asyncio
import shlex

from woollama_fixtures import calls, says

from ...wire.mcp import HANDSHAKE, STATELESS
from .. import clause, configured, needs
from ..messages import HI
from . import block, both_revisions, both_transports, connect_over_http, stateless
from .servers import one_server, with_recipes

MODES = {HANDSHAKE: "legacy", STATELESS: STATELESS}
SEVEN = {"content": [block("seven")], "structuredContent": {"n": 7}}


def transport_of(sandbox, router, channel):
    import httpx2
    from fastmcp.client.transports import StdioTransport, StreamableHttpTransport

    if channel.transport(sandbox) == "http":
        return StreamableHttpTransport(
            f"{router.url}/mcp",
            httpx_client_factory=lambda **options: httpx2.AsyncClient(
                **options, trust_env=False, verify=False
            ),
        )
    command, *args = [*shlex.split(sandbox.launch.command), "mcp"]
    log = sandbox.folder / "stderr.log"
    return StdioTransport(command, args, sandbox.env, sandbox.launch.cwd, keep_alive=False, log_file=log)


def use_fastmcp(sandbox, router, channel, total, action):
    """Run `action` on a connected client, once the gateway lists the tool named `total`."""
    from fastmcp import Client

    # Over stdio the first request also waits for the router to start, and `timeout` cuts that one short too.
    limits = dict.fromkeys(["init_timeout", "timeout"], sandbox.launch.time_to_start + sandbox.launch.timeout)

    async def run():
        transport = transport_of(sandbox, router, channel)
        async with Client(transport, mode=MODES[channel.revision], **limits) as client:
            for _ in range(100):  # A router may serve before its servers are up.
                if total in [tool.name for tool in await client.list_tools()]:
                    break
                await asyncio.sleep(sandbox.launch.time_to_start / 100)
            return await action(client)

    return asyncio.run(run())


@clause("MCP-23")
@configured(one_server)
@needs("mcp.http")
@both_revisions
def test_fastmcp_calls_a_tool(sandbox, router, mcp, toolbox, channel):
    toolbox.script("box.total", SEVEN)
    total = mcp.tool("box.total")["name"]

    result = use_fastmcp(sandbox, router, channel, total, lambda client: client.call_tool(total, {}))

    assert result.data.n == 7


def check_recipes(sandbox, router, provider, toolbox, channel):
    toolbox.script("box.total", SEVEN)
    provider.script(calls("box.count_to", {"n": 3}), says("Counted."))
    total = connect_over_http(sandbox, router).tool("box.total")["name"]

    async def action(client):
        unknown = await client.call_tool("chat", {"recipe": "?", "messages": HI}, raise_on_error=False)
        return {
            "prompt": (await client.get_prompt("plain")).messages[0].content.text,
            "total": (await client.call_tool(total, {})).data.n,
            "chat": (await client.call_tool("chat", {"recipe": "counter", "messages": HI})).data,
            "an unknown recipe is an error": unknown.is_error,
        }

    seen = use_fastmcp(sandbox, router, channel, total, action)

    assert seen == {
        "prompt": "Be brief.",
        "total": 7,
        "chat": "Counted.",
        "an unknown recipe is an error": True,
    }


@clause("MCP-45")
@configured(with_recipes)
@both_transports
def test_fastmcp_after_a_handshake(sandbox, router, provider, toolbox, channel):
    check_recipes(sandbox, router, provider, toolbox, channel)


@clause("MCP-45")
@configured(with_recipes)
@stateless
def test_fastmcp_without_a_handshake(sandbox, router, provider, toolbox, channel):
    check_recipes(sandbox, router, provider, toolbox, channel)
