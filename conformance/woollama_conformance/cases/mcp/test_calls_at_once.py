"""Several calls run at the same time, and one of them ends early.

Routers number their requests, so the calls to like servers have equal ids. They must still be kept apart.
"""

from contextlib import suppress

from woollama_fixtures import STALL, Gate, call, says
from woollama_fixtures.journal import Overdue
from woollama_fixtures.toolbox import RpcError, Tool

from ...target import Config, portable, recipe
from ...wire.mcp import STATELESS
from .. import clause, configured, each, needing, needs
from . import has
from .servers import serve

KINDS = {
    "stdio": {"transport": "stdio"},
    "http": {"transport": "http"},
    "sse": {"transport": "sse"},
    "stateless": {"transport": "http", "revision": STATELESS},
}
every_kind = each(
    "kind",
    **{kind: needing(kind, f"mcp.upstream.{kind}") for kind in KINDS if kind != "stateless"},
    stateless=needing("stateless", "mcp.upstream.stateless", "mcp.upstream.http", "mcp.translation"),
)


def twins(sandbox):
    """Configure two like servers of each kind. Each case sends the same number of requests to both."""
    return {
        f"{kind}{number}": serve(sandbox, f"{kind}{number}", [Tool("t")], **options)
        for kind, options in KINDS.items()
        if has(sandbox, f"mcp.upstream.{kind}") and has(sandbox, f"mcp.upstream.{options['transport']}")
        for number in (1, 2)
    }


@portable
def twin_servers(sandbox):
    return Config(servers=twins(sandbox))


def twin_servers_in_a_recipe(sandbox):
    servers = twins(sandbox)
    return Config(servers=servers, recipes={"all": recipe(tools=[f"{name}.t" for name in servers])})


@clause("MCPX-64")
@configured(twin_servers)
@every_kind
@each("early", the_earlier=0, the_later=1)
@each("ending", is_cancelled=STALL, is_answered="early", fails=RpcError(-32603, "E1"))
def test_the_end_of_a_call_spares_the_call_to_another_server(connect, toolbox, kind, early, ending):
    mcp, gates, replies = connect(), [Gate(), Gate()], []
    for at, gate in enumerate(gates):
        toolbox.script(f"{kind}{at + 1}.t", (gate, ending if at == early else "late"))
        replies.append(mcp.call(f"{kind}{at + 1}.t", wait=False))
        toolbox.wait_for_calls(at + 1)
    ended, kept = toolbox.log[early], toolbox.log[1 - early]

    if ending is STALL:
        mcp.cancel(replies[early])
        toolbox.wait_for_cancellation(ended)
    else:
        gates[early].open()
        assert replies[early].ending == ("success" if ending == "early" else "failure")
    gates[1 - early].open()

    assert replies[1 - early].text == "late", "the other call gets its own result"
    assert not kept.cancelled, "the other call is not cancelled"


@clause("MCPX-23")
@configured(twin_servers_in_a_recipe)
@every_kind
@each("through", openai="openai", mcp=needing("mcp", "mcp.chat"))
@needs("recipes")
def test_leaving_a_recipe_cancels_every_call_of_its_turn(router, mcp, provider, toolbox, kind, through):
    tools = [f"{kind}1.t", f"{kind}2.t", f"{kind}1.t", f"{kind}2.t"]
    provider.script(says(*map(call, tools)))
    for tool in tools:
        toolbox.script(tool, STALL)
    reply = mcp.chat("all", wait=False) if through == "mcp" else router.chat("woollama/all", wait=False)
    toolbox.wait_for_calls(1)
    with suppress(Overdue):  # A router may run the calls one after another.
        toolbox.wait_for_calls(len(tools), seconds=1)

    if through == "mcp":
        mcp.cancel(reply)
    else:
        reply.disconnect()

    for each_call in list(toolbox.log):
        toolbox.wait_for_cancellation(each_call)
