"""What one message, setting or turn must not take over from the one before it."""

import re

from woollama_fixtures import CLOSE, Gate, call, says
from woollama_fixtures.claude import CRASH

from .. import clause, configured, needs
from ..conversations import create
from ..messages import assistant, system, user
from . import MODEL, with_claude

pytestmark = [configured(with_claude), needs("extras.executors")]


@clause("CLAUDE-24")
def test_only_the_system_messages_at_the_start_join_the_recipes_prompt(router, claude):
    claude.script(says("ok"))
    said = [
        system("text1"),
        system("text1"),
        user("text2"),
        system("text3"),
        assistant("text2"),
        user("text2"),
    ]

    router.chat("woollama/alone", said).wait()

    assert claude.run.system.split() == ["Be", "brief.", "text1", "text1"]
    words = re.findall(r"<\w+>|text[23]", claude.run.seen)
    assert " ".join(words) == "<user> text2 <system> text3 <assistant> text2 <user> text2"


@clause("CLAUDE-45")
def test_a_setting_at_its_default_hides_no_other(router, claude):
    claude.always(says("ok"))
    usual = {"temperature": 1, "top_p": 1, "reasoning_effort": "low", "max_tokens": 9}
    others = {"temperature": 0, "top_p": 0, "stop": ["x"], "response_format": {"type": "json_object"}}

    replies = {name: router.chat("woollama/alone", **usual | {name: value}) for name, value in others.items()}

    assert [name for name, reply in replies.items() if reply.refuses(name)] == list(others)


@clause("CLAUDE-31")
def test_each_turn_has_its_own_instructions_and_effort(router, claude):
    claude.always(says("ok"))
    # A model can still be changed while no turn has been taken.
    id = create(router, model="claude-code/opus")

    for fields in {"instructions": "Rhyme.", "reasoning": {"effort": "low"}}, {"instructions": "Whisper."}:
        last = router.respond(MODEL, "/context", conversation=id, **fields)
        assert last.text == "ok"

    assert [run.system.strip() for run in claude.asked] == ["Rhyme.", "Whisper."]
    assert ["--effort" in " ".join(run.arguments) for run in claude.asked] == [True, False]
    assert [run.model for run in claude.asked] == ["haiku"] * 2
    assert router.get(f"/v1/responses/{last.id}").status == 200, "the turn can be fetched"


@clause("CLAUDE-29")
def test_a_whole_reply_has_no_text_of_a_turn_that_called_a_tool(router, claude):
    rounds = [says(text, call("box.count_to", {"n": 1})) for text in ("First.", "Second.")]
    claude.script(*rounds, says("a", finish="length"), says("a", finish="length"), says("a"))

    reply = router.chat("woollama/counter")

    assert (reply.text, reply.finishes) == ("aaa", ["stop"])


@clause("CLAUDE-6")
def test_the_cause_is_found_at_the_end_of_a_long_log(router, claude):
    claude.script(says(gate := Gate(), CLOSE))
    reply = router.chat("woollama/alone", wait=False)
    reply.wait_until("Claude to be asked", lambda: claude.asked)

    claude.run.process.write(b"a warning\n" * 1000, "stderr")
    gate.open()

    assert CRASH in reply.failure
