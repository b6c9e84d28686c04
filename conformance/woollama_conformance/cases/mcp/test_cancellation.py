"""A client that cancels a call."""

from woollama_fixtures import STALL, Gate
from woollama_fixtures.toolbox import STANDARD_TOOLS

from ...target import Config, portable
from .. import clause, configured
from . import every_channel, overlapping
from .servers import serve


@portable
def server_of_its_own(sandbox):
    """Configure a server that no other case uses.

    A cancelled call is never answered, so for a while a gateway cannot tell whose a later message is.
    """
    return Config(servers={"box": serve(sandbox, "box", [*STANDARD_TOOLS])})


pytestmark = configured(server_of_its_own)


@clause("MCPX-4")
@every_channel
def test_a_cancellation_reaches_the_tool(mcp, toolbox):
    toolbox.script("box.ping", STALL)
    reply = mcp.call("box.ping", wait=False)
    [call] = toolbox.wait_for_calls(1)

    mcp.cancel(reply)

    toolbox.wait_for_cancellation(call)
    assert mcp.call("box.ping").text == "pong"


@clause("MCPX-22")
def test_a_cancellation_spares_another_clients_call_of_that_id(connect, toolbox):
    staying, leaving = connect(), connect()
    toolbox.script("box.ping", gate := Gate(), STALL)
    kept = staying.call("box.ping", id=7, wait=False)
    toolbox.wait_for_calls(1)
    dropped = leaving.call("box.ping", id=7, wait=False)
    first, *later = overlapping(toolbox)

    leaving.cancel(dropped)
    for call in later:
        toolbox.wait_for_cancellation(call)
    gate.open()

    assert kept.text == "pong"
    assert not first.cancelled, "the other client's call is not cancelled"
