import re
import shutil

from woollama_fixtures import Fault, says

from .. import clause, configured
from ..conversations import create, fetch, listed
from ..messages import system, user
from . import MODEL, transcripts, without_servers

pytestmark = configured(without_servers)


def history(claude):
    """Return the texts that the model was shown in the latest run, followed by its answer."""
    return re.findall(r"\b[ua]\d\b", claude.run.seen)


def begin(router, claude, question="u1", answer="a1"):
    claude.script(says(answer))
    return router.respond(MODEL, question, store=True).conversation


@clause("CLAUDE-17")
def test_each_turn_sees_those_before_it_once(router, claude, golden):
    id = begin(router, claude)
    claude.script(says("a2"), says("a3"))

    second = router.respond(MODEL, "u2", conversation=id)
    third = router.respond(MODEL, "u3", previous_response_id=second.id)

    assert history(claude) == ["u1", "a1", "u2", "a2", "u3", "a3"], (
        "each earlier turn is shown once, in order"
    )
    assert claude.run.model == "haiku", "the model stays the same"
    assert third.conversation == id
    assert third.transcript == golden


@clause("CLAUDE-17")
def test_conversations_stay_apart(router, claude):
    first = begin(router, claude)
    begin(router, claude, "u2", "a2")
    claude.script(says("a3"))

    router.respond(MODEL, "u3", conversation=first)

    assert history(claude) == ["u1", "a1", "u3", "a3"]


@clause("CLAUDE-17")
def test_a_conversation_survives_a_restart(target, claude):
    router = target.start()
    id = begin(router, claude)
    router.process.stop()
    claude.script(says("a2"))

    target.start().respond(MODEL, "u2", conversation=id)

    assert history(claude) == ["u1", "a1", "u2", "a2"]


@clause("CLAUDE-18")
def test_a_conversation_from_creation_to_deletion(router, claude):
    details = {"title": "Été", "metadata": {"topic": "tea"}}
    id = create(router, model=MODEL, **details)
    claude.script(says("a1"))

    assert router.respond(MODEL, "u1", conversation=id).text == "a1"
    fetched, expected = fetch(router, id), details | {"backend": "claude-resume"}
    assert {name: fetched.get(name) for name in expected} == expected
    assert listed(router).count(id) == 1
    assert router.delete(f"/v1/conversations/{id}").json["deleted"] is True
    assert router.get(f"/v1/conversations/{id}").status == 404, "the conversation is gone"
    assert listed(router).count(id) == 0, "it is no longer listed"


@clause("CLAUDE-18")
def test_items_are_served_or_refused(router, claude):
    reply = router.get(f"/v1/conversations/{begin(router, claude)}/items")

    if reply.status != 501:
        assert sorted(item["role"] for item in reply.json["data"]) == ["assistant", "user"]


@clause("CLAUDE-19")
def test_the_conversation_goes_on_after_a_failed_turn(router, claude):
    id = begin(router, claude)
    claude.always(says(Fault("E1")))
    assert router.respond(MODEL, "again", conversation=id).ending == "failure"
    claude.script(says("a2"))

    router.respond(MODEL, "u2", conversation=id)

    assert history(claude) == ["u1", "a1", "u2", "a2"]


@clause("CLAUDE-19")
def test_a_prompt_that_no_command_line_can_hold_leaves_the_conversation_idle(router, claude):
    id = begin(router, claude)
    claude.always(says("ok"))

    router.respond(MODEL, "a\0b", conversation=id)

    assert router.get(f"/v1/conversations/{id}").json["status"] == "idle"


@clause("CLAUDE-19")
def test_a_lost_transcript_is_not_replaced_by_an_empty_one(router, sandbox, claude):
    id = begin(router, claude)
    shutil.rmtree(sandbox.home / ".claude/projects", ignore_errors=True)
    claude.always(says("a2"))

    if not router.respond(MODEL, "u2", conversation=id).failed:
        assert history(claude) == ["u1", "a1", "u2", "a2"]


@clause("CLAUDE-4")
def test_instructions_on_a_later_turn_are_passed_on_or_refused(router, claude):
    id = begin(router, claude)
    claude.script(says("a2"))

    if not router.respond(MODEL, "u2", conversation=id, instructions="Rhyme.").refuses("instructions"):
        assert claude.run.seen.count("Rhyme.") == 1


@clause("CLAUDE-31")
def test_instructions_last_one_turn_and_a_system_message_stays(router, claude):
    claude.always(says("ok"))
    first = router.respond(MODEL, [system("Whisper."), user("hi")], store=True, instructions="Rhyme.")

    router.respond(MODEL, conversation=first.conversation)

    shown = [re.findall("Rhyme|Whisper", run.seen) for run in claude.asked]
    assert shown == [["Rhyme", "Whisper"], ["Whisper"]]


@clause("CLAUDE-32")
def test_a_turn_streams(router, claude, golden):
    id = begin(router, claude)
    claude.script(says("Hello, ", "world."))

    assert router.respond(MODEL, conversation=id, stream=True).transcript == golden


@clause("CLAUDE-23")
def test_a_failed_turn_is_forgotten(router, claude):
    id = begin(router, claude)
    claude.always(says(Fault("E1")))
    router.respond(MODEL, "u2", conversation=id)
    claude.script(says("a3"))

    router.respond(MODEL, "u3", conversation=id)

    assert history(claude) == ["u1", "a1", "u3", "a3"]


@clause("CLAUDE-33")
def test_a_conversation_outlives_its_temporary_folder(router, sandbox, claude):
    id = begin(router, claude)
    for left in sandbox.temp_dir.iterdir():
        shutil.rmtree(left, ignore_errors=True)
    claude.script(says("a2"))

    assert router.respond(MODEL, "u2", conversation=id).text == "a2", "Claude answers"
    assert history(claude)[0] == "u1", "the history is still there"


@clause("CLAUDE-34")
def test_deleting_removes_the_transcript_and_no_other(router, sandbox, claude):
    begin(router, claude)
    others = transcripts(sandbox)
    id = begin(router, claude)
    claude.script(says("a2"))
    router.respond(MODEL, "u2", conversation=id)

    router.delete(f"/v1/conversations/{id}")

    assert len(transcripts(sandbox) ^ others) == 0


@clause("CLAUDE-34")
def test_a_failed_first_turn_leaves_no_transcript(router, sandbox, claude):
    before = transcripts(sandbox)
    claude.always(says(Fault("E1")))

    assert router.respond(MODEL, store=True).ending == "failure"
    assert claude.run.asked is True
    sandbox.poll("the transcript to be removed", lambda: transcripts(sandbox) <= before)


@clause("CONV-25")
def test_what_only_a_store_can_do_is_refused(router, claude):
    id = begin(router, claude)
    claude.always(says("a2"))

    unstored = router.respond(MODEL, conversation=id, store=False)
    other_model = router.respond("claude-code/opus", conversation=id)
    added = router.post(f"/v1/conversations/{id}/items", {"items": [user("u2")]})

    assert unstored.refuses("store"), "a turn that is not kept is refused by name"
    assert other_model.refuses("model"), "another model is refused by name"
    assert added.refuses("items"), "added items are refused by name"
    assert len(claude.asked) == 1, "Claude is asked only the first turn"


@clause("CLAUDE-39")
def test_forks_of_a_session_do_not_pile_up(router, sandbox, claude):
    others = transcripts(sandbox)
    id = begin(router, claude)
    claude.always(says("a2"))

    for _ in range(2):
        router.respond(MODEL, "u2", conversation=id)

    assert history(claude)[0] == "u1", "the history is still there"
    assert len(transcripts(sandbox) - others) <= 2, "only the last two forks are left"
