"""The router as the users of fastmcp's client see it."""

import asyncio
import shlex

from woollama_fixtures import calls, says

from ...wire.mcp import HANDSHAKE, STATELESS
from .. import clause, configured
from ..messages import HI
from . import aggregating, block, both_transports, stateless

pytestmark = configured(aggregating)


def transport_of(sandbox, router, channel):
    import httpx2
    from fastmcp.client.transports import StdioTransport, StreamableHttpTransport

    if channel.transport == "http":
        return StreamableHttpTransport(
            f"{router.url}/mcp",
            httpx_client_factory=lambda **options: httpx2.AsyncClient(
                **options, trust_env=False, verify=False
            ),
        )
    command, *args = [*shlex.split(sandbox.launch.command), "mcp"]
    log = sandbox.folder / "stderr.log"
    return StdioTransport(command, args, sandbox.env, sandbox.launch.cwd, keep_alive=False, log_file=log)


async def visit(sandbox, router, channel, total, mode):
    """What a user of the client would see, who knows the name of the tool `total`."""
    from fastmcp import Client

    # Over stdio the first request also waits for the router to start, and `timeout` cuts that one short too.
    limits = dict.fromkeys(
        ["init_timeout", "timeout"], sandbox.launch.time_to_start + sandbox.launch.patience
    )
    async with Client(transport_of(sandbox, router, channel), mode=mode, **limits) as client:
        for _ in range(100):  # A router may serve before its servers are up.
            if total in [tool.name for tool in await client.list_tools()]:
                break
            await asyncio.sleep(sandbox.launch.time_to_start / 100)
        return {
            "prompt": (await client.get_prompt("plain")).messages[0].content.text,
            "total": (await client.call_tool(total, {})).data.n,
            "chat": (await client.call_tool("chat", {"recipe": "counter", "messages": HI})).data,
            "unknown": (
                await client.call_tool("chat", {"recipe": "?", "messages": HI}, raise_on_error=False)
            ).is_error,
        }


def seen(sandbox, router, connect, provider, toolbox, channel):
    toolbox.script("shed.total", {"content": [block("seven")], "structuredContent": {"n": 7}})
    provider.script(calls("box.count_to", {"n": 3}), says("Counted."))
    mode = {HANDSHAKE: "legacy", STATELESS: STATELESS}[channel.revision]
    return asyncio.run(visit(sandbox, router, channel, connect().tool("shed.total")["name"], mode))


EXPECTED = {"prompt": "Be brief.", "total": 7, "chat": "Counted.", "unknown": True}


@clause("MCP-23")
@both_transports
def test_fastmcp_after_a_handshake(sandbox, router, connect, provider, toolbox, channel):
    assert seen(sandbox, router, connect, provider, toolbox, channel) == EXPECTED


@clause("MCPX-1")
@stateless
def test_fastmcp_without_a_handshake(sandbox, router, connect, provider, toolbox, channel):
    assert seen(sandbox, router, connect, provider, toolbox, channel) == EXPECTED
