"""The limits and the rarer paths of a run of the CLI, as the reference's manual describes them."""

import json
import re

from woollama_fixtures import calls, says
from woollama_fixtures.claude import Retried

from .. import clause, configured, each
from ..conversations import create, fetch, listed, new_key
from ..messages import HI, image_part, text_part, tool_round, user
from . import MODEL, PIXEL, transcripts, with_claude

pytestmark = configured(with_claude)


@clause("CLAUDE-43")
@each("rounds, ending", seven=(7, "stop"), eight=(8, "failure"))
def test_claude_has_eight_turns(router, claude, rounds, ending):
    claude.script(*[calls("box.count_to", {"n": 1})] * rounds, says("ok"))

    assert router.chat("woollama/counter").ending == ending


@clause("CLAUDE-44")
def test_the_server_that_the_cli_is_given_has_only_the_recipes_tools(router, claude, toolbox):
    requests = [
        {"method": "ping"},
        {"method": "resources/list"},
        *({"method": "tools/call", "params": {"name": name}} for name in ("secret", "shed.secret")),
    ]
    claude.to_host = [{"jsonrpc": "2.0", "id": 70 + at, **request} for at, request in enumerate(requests)]
    claude.script(says("ok"))

    assert router.chat("woollama/sibling").text == "ok"

    pong, *refusals = claude.run.from_host
    assert pong == {"jsonrpc": "2.0", "id": 70, "result": {}}
    assert [reply.get("error", {}).get("code") in (-32601, -32602) for reply in refusals] == [True] * 3
    assert all(reply["error"].get("message") for reply in refusals), "each error has a message"
    assert toolbox.calls == [], "no tool runs"


@clause("CLAUDE-45")
def test_each_effort_that_the_cli_has_is_passed_on(router, claude):
    claude.always(says("ok"))
    efforts = ["low", "medium", "high", "xhigh", "max"]

    for effort in efforts:
        router.chat("woollama/alone", reasoning_effort=effort)

    given = [re.findall(r"--effort[= ](\S+)", " ".join(run.arguments)) for run in claude.asked]
    assert given == [[effort] for effort in efforts]


@clause("CLAUDE-45")
def test_the_smallest_token_limit_is_passed_on(router, claude):
    claude.script(says("ok"))

    router.chat("woollama/alone", max_tokens=1)

    assert claude.run.env.get("CLAUDE_CODE_MAX_OUTPUT_TOKENS") == "1"


@clause("CLAUDE-45")
def test_a_setting_that_the_cli_lacks_is_refused_under_the_clients_name_for_it(router, claude):
    claude.always(says("ok"))
    replies = {
        "reasoning_effort": router.chat("woollama/alone", reasoning_effort="minimal"),
        "max_tokens": router.chat("woollama/alone", max_tokens=-1),
        "`reasoning`": router.respond("woollama/alone", reasoning={"effort": "minimal"}),
        "`text.format`": router.respond("woollama/alone", text={"format": {"type": "json_object"}}),
        "max_tool_calls": router.respond("woollama/alone", max_tool_calls=1),
        "max_output_tokens": router.respond(MODEL, store=True, max_output_tokens=50),
    }

    refused = [name for name, reply in replies.items() if reply.status == 400 and name in reply.failure]
    assert refused == list(replies)
    assert claude.asked == [], "Claude is not asked"


@clause("CLAUDE-24")
def test_a_transcript_keeps_the_developer_and_the_calls_apart(router, claude):
    claude.script(says("ok"))
    developer = {"role": "developer", "content": "text4"}

    router.chat("woollama/alone", [user("text1"), *tool_round("f", '{"text2": 1}', "text3"), developer, *HI])

    words = re.findall(r"<(?:user|assistant|tool|developer)>|text\d", claude.run.seen)
    assert " ".join(words) == "<user> text1 <assistant> text2 <tool> text3 <developer> text4 <user>"


@clause("CLAUDE-24")
def test_a_text_after_an_image_is_no_command(router, claude):
    claude.script(says("ok"))
    content = [image_part(f"data:image/png;base64,{PIXEL}"), text_part("/context please")]

    assert router.chat("woollama/alone", [user(content)]).text == "ok"
    assert claude.run.seen.count("/context please") == 1


@clause("CLAUDE-29")
def test_an_answer_that_fills_the_context_is_cut_short(router, claude):
    claude.script(says("par", finish="model_context_window_exceeded"))

    reply = router.chat("woollama/alone")

    assert (reply.text, reply.finishes) == ("par", ["length"])


@clause("CLAUDE-37")
def test_a_refused_answer_that_the_cli_replaces_is_left_out(router, claude):
    refusal = {
        "type": "stream_event",
        "event": {"type": "message_delta", "delta": {"stop_reason": "refusal"}},
    }
    claude.script(says("par", f"{json.dumps(refusal)}\n".encode(), Retried("refused")), says("whole"))

    assert router.chat("woollama/alone").text == "whole"


@clause("CLAUDE-46")
def test_a_recipe_leaves_no_file(router, sandbox, claude):
    before = transcripts(sandbox)
    claude.script(says("ok"))

    assert router.chat("woollama/alone").text == "ok"

    assert transcripts(sandbox) <= before, "the CLI saves no transcript"
    assert claude.run.env.get("TMPDIR", str(sandbox.temp_dir)) != str(sandbox.temp_dir)
    sandbox.poll("the CLI's folder to be removed", lambda: not claude.run.cwd.exists())


@clause("CLAUDE-38")
def test_a_link_in_place_of_a_conversations_folder_is_not_followed(router, sandbox, claude):
    claude.always(says("ok"))
    id, folder = router.respond(MODEL, store=True).conversation, claude.run.cwd
    assert folder.is_relative_to(sandbox.temp_dir.resolve()), "Claude runs in a temporary folder"
    folder.symlink_to(moved := folder.rename(sandbox.folder.resolve() / folder.name))

    assert router.respond(MODEL, conversation=id).text == "ok"

    folder.unlink()
    assert claude.run.cwd != moved, "Claude does not run where the link leads"


@clause("CLAUDE-34")
def test_a_transcript_that_cannot_be_removed_keeps_its_conversation(router, sandbox, claude):
    others = transcripts(sandbox)
    claude.script(says("ok"))
    path = f"/v1/conversations/{router.respond(MODEL, store=True).conversation}"
    [transcript] = transcripts(sandbox) - others
    # Permissions do not stop root, but nobody can unlink a folder.
    transcript.unlink()
    transcript.mkdir()

    refused = router.delete(path).wait()
    transcript.rmdir()

    assert refused.status == 500
    assert transcript.name in refused.error["message"], "the error names the file"
    assert router.delete(path).status == 200, "the deletion can be tried again"
    assert not claude.run.cwd.exists(), "the working folder is removed too"


@clause("CONV-20")
def test_a_conversation_without_a_model_may_go_to_claude(router, claude):
    claude.always(says("ok"))
    id = create(router, model=None, key=(key := new_key()), title="Tea")
    assert listed(router).count(id) == 1, "it is listed before it has a backend"

    assert router.respond(MODEL, key=key).conversation == id

    assert [fetch(router, id)[name] for name in ("backend", "model", "title")] == [
        "claude-resume",
        MODEL,
        "Tea",
    ]
    assert listed(router).count(id) == 1, "it is still listed once"
    router.delete(f"/v1/conversations/{id}")
    assert id not in listed(router), "no copy of it outlasts its deletion"


@clause("CONV-25")
def test_claudes_history_cannot_be_branched_or_counted(router, claude):
    claude.always(says("ok"))
    first = router.respond(MODEL, store=True)
    router.respond(MODEL, conversation=first.conversation)

    branch = router.respond(MODEL, previous_response_id=first.id)
    count = router.post("/v1/responses/input_tokens", {"conversation": first.conversation, "input": "hi"})

    assert (branch.status, branch.names("previous_response_id")) == (400, True)
    assert (count.status, count.names("model")) == (501, True)
    assert len(claude.asked) == 2, "Claude is asked only the two turns"
