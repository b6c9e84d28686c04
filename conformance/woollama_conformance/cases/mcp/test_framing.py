"""Messages that are spaced or cut in rare ways, and a batch that is cancelled in part."""

import json

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import Computed, Progress

from ...wire.mcp import BATCHING
from .. import clause, configured, each, needing, needs
from . import Channel, block, on_stdio
from .servers import one_server
from .test_malformed_messages import OLDER

pytestmark = [configured(one_server), needs("extras.mcp")]

LONG = "é日🙂" * 20_000
"""A text that takes several reads of a pipe."""


@clause("MCPFIT-4")
@on_stdio
def test_the_lines_that_follow_a_long_one_in_its_write_are_read(mcp, toolbox):
    name, since = mcp.tool("box.echo")["name"], len(mcp.inbox)
    texts = [LONG, "a", "\u2028b\x85", LONG[1:], "c"]
    lines = []
    for number, text in enumerate(texts):
        params = {"name": name, "arguments": {"text": text}}
        call = {"jsonrpc": "2.0", "id": f"line {number}", "method": "tools/call", "params": params}
        mcp.dialogue.sent(call)
        lines.append(json.dumps(call, ensure_ascii=False).encode())

    mcp.write(b"\r\n\n".join(lines))

    mcp.wait_for("each response", lambda: sum("method" not in each for each in mcp.inbox[since:]) >= 5)
    assert sorted(texts.index(call.arguments["text"]) for call in toolbox.log) == list(range(5))
    assert [each for each in mcp.inbox[since:] if "error" in each] == []


@clause("MCPFIT-4")
@needs("mcp.http")
def test_line_breaks_between_values_cut_no_line_and_no_event(mcp, toolbox):
    def spaced(_):
        response = {"jsonrpc": "2.0", "id": toolbox.log[0].id, "result": {"content": [block("a\r\nb")]}}
        return json.dumps(response, separators=(",\r", ":\t")).encode()

    # The progress makes the reply a stream.
    toolbox.script("box.echo", (Progress(1), Computed(spaced)))
    arguments = {"a": [1, {"b": "c\nd"}]}
    params = {"name": mcp.tool("box.echo")["name"], "arguments": arguments, "_meta": {"progressToken": 1}}
    text = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, indent=1)

    reply = mcp.http("POST", content=text.encode(), headers={"content-type": "application/json"}).wait()

    assert toolbox.calls == [("echo", arguments)]
    assert reply.events[-1].json["result"]["content"] == [block("a\r\nb")]


@clause("MCPX-25")
def test_a_malformed_reply_ends_its_own_call_wherever_its_id_stands(mcp, toolbox):
    for form in (
        '{"result":[{"a":1,"id":0,"b":"%s"}],"jsonrpc":"2.0","id":%s}',
        '{"error":"%s","id":%s,"a":1}',
    ):
        toolbox.script("box.ping", gate := Gate())
        number = len(toolbox.log) + 1
        reply = mcp.call("box.ping", wait=False)
        call = toolbox.wait_for_calls(number)[-1]

        call.link.send((form % ("x" * 1000, json.dumps(call.id))).encode())

        assert reply.ending == "failure"
        gate.open()
        mcp.wait_for("the end of the call", lambda call=call: call.finished)


@clause("MCPEND-7")
@each("channel", http=needing(Channel(("http",)), "mcp.http"), sse=OLDER)
def test_a_batch_is_answered_without_its_cancelled_call(connect, toolbox):
    mcp = connect(BATCHING)
    toolbox.script("box.ping", gate := Gate())
    call = ("tools/call", {"name": mcp.tool("box.ping")["name"]})
    unknown, cancelled, ping = mcp.send_batch(("no/such", {}), call, ("ping", {}))
    [running] = toolbox.wait_for_calls(1)

    mcp.cancel(cancelled)

    assert (unknown.error_code, ping.ending) == (-32601, "success")
    assert not cancelled.answered, "the cancelled call has no response"
    toolbox.wait_for_cancellation(running)
    gate.open()
    mcp.wait_for("the end of the call", lambda: running.finished)
