"""What clients other than a plain chat client give Claude, and what a run that ends early leaves behind."""

import json
import re

from woollama_fixtures import CLOSE, END, STALL, calls, says

from .. import clause, configured, each, needs
from ..messages import HI, system, text_part, user
from ..recipes.test_patterns import run
from . import MODEL, with_claude

pytestmark = [configured(with_claude), needs("extras.executors")]


def ask_in_messages(router, **fields):
    return router.post(
        "/v1/messages", {"model": "woollama/alone", "messages": HI, "max_tokens": 9999} | fields
    )


@clause("CLAUDE-24")
@needs("client.messages")
def test_a_failed_result_in_a_transcript_looks_failed(router, claude):
    claude.always(says("ok"))
    made = {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "f", "input": {}}]}

    for is_error in False, True:
        result = {"type": "tool_result", "tool_use_id": "c1", "content": "r1", "is_error": is_error}
        ask_in_messages(router, messages=[*HI, made, user([result])])

    assert len({each.seen for each in claude.asked}) == 2, "Claude can tell the two results apart"


@clause("CLAUDE-24")
def test_each_part_of_a_system_message_arrives(router, claude):
    claude.script(says("ok"))

    router.chat("woollama/alone", [system([text_part("text1"), text_part("text2")]), *HI])

    assert re.findall(r"\btext\d\b", claude.run.system) == ["text1", "text2"]


@clause("CLAUDE-45")
@needs("client.messages")
def test_what_only_anthropics_api_has_is_refused(router, claude):
    claude.always(says("ok"))
    document = {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": "QUJD"},
    }

    setting = ask_in_messages(router, container="c1")
    attachment = ask_in_messages(router, messages=[user([document, text_part("hi")])])

    assert (setting.status, setting.names("container")) == (400, True), "a setting is refused by name"
    assert attachment.status == 400, "a document is not dropped"
    assert claude.asked == [], "Claude is not asked"


@clause("CLAUDE-1")
def test_a_patterns_run_may_name_claude(router, claude, toolbox):
    claude.script(calls("box.count_to", {"n": 1}), says("ok"))

    assert run(router, "counter", model=MODEL.replace("haiku", "opus")).text == "ok"

    assert claude.run.model == "opus", "the CLI runs the model that the client named"
    assert toolbox.calls == [("count_to", {"n": 1})], "Claude has the recipe's tools"


@clause("CLAUDE-44")
def test_claude_is_told_what_each_tool_does_and_takes(router, claude):
    claude.to_host = [{"jsonrpc": "2.0", "id": 70, "method": "tools/list"}]
    claude.script(says("ok"))

    router.chat("woollama/counter")

    [tool] = claude.run.from_host[0]["result"]["tools"]
    assert "The scripted tool" in tool.get("description", ""), "the tool has its description"
    assert tool["inputSchema"].get("required") == ["n"], "the tool has its schema"


@clause("CLAUDE-28")
def test_an_answer_at_the_clients_limit_has_its_usage(router, claude):
    claude.script(says("par", finish="length", usage=(100, 5)))

    assert (router.chat("woollama/alone", max_tokens=5).usage or (0, 0))[1] == 5, "its tokens are counted"


@clause("CLAUDE-6")
def test_each_of_the_clis_errors_reaches_the_client(router, claude):
    result = {"type": "result", "subtype": "error_during_execution", "is_error": True, "errors": ["E1", "E2"]}
    claude.always(says(f"{json.dumps(result)}\n".encode(), END))

    assert re.findall(r"\bE\d\b", router.chat("woollama/alone").error["message"]) == ["E1", "E2"]


@clause("CLAUDE-46")
@each("crashes", a_crash=True, a_disconnect=False)
def test_a_run_that_ends_early_leaves_no_folder_and_no_running_tool(
    router, sandbox, claude, toolbox, crashes
):
    claude.script(says(CLOSE) if crashes else calls("box.count_to", {"n": 1}))
    toolbox.script("box.count_to", STALL)

    reply = router.chat("woollama/counter", wait=crashes)
    if not crashes:
        [running] = toolbox.wait_for_calls(1)
        reply.disconnect()
        toolbox.wait_for_cancellation(running)

    sandbox.poll("the CLI's folder to be removed", lambda: not claude.run.cwd.exists())
