"""Each quirk that the fakes know, in one turn that has reasoning, text and two calls."""

from woollama_fixtures import Thought, call, says
from woollama_fixtures.prompts import Message, Prompt, Tool
from woollama_fixtures.quirks import QUIRKS

from ...routes import Route
from ...routes.properties import a_fault_becomes_an_error, answer_of
from .. import clause
from . import on

TOOLS = [Tool(name, "Looks it up.", {"type": "object"}) for name in ("first", "second")]
PROMPT = Prompt([Message.of("user", "hi")], TOOLS)
NESTED = {"where": {"city": "São Paulo"}, "days": 2}
TURN = says(
    Thought("Let me "),
    Thought("look.", signature="mine"),
    "One ",
    "moment… ",
    call("first", fragments=['{"where": {"city": "São', ' Paulo"}', ', "days": 2}']),
    call("second", {"n": 1}),
)
ANSWER = {"reasoning": "Let me look.", "text": TURN.text, "calls": [("first", NESTED), ("second", {"n": 1})]}
FROM_CHAT, FROM_OLLAMA = [Route("messages", "chat")], [Route("messages", "ollama")]
FROM_MESSAGES = [Route("chat", "messages")]


def quirks(*places, breaking=False):
    """Return the quirks of these places, by names that suit a case's id."""
    return {
        name.partition(": ")[2].replace(" ", "_"): quirk
        for name, quirk in QUIRKS.items()
        if quirk.place in places and quirk.breaks == breaking
    }


def answer_to(route, turn):
    outcome = answer_of(route.play(turn, PROMPT, stream=True))
    calls = sorted(((each.name, each.arguments) for each in outcome.calls), key=str)
    return {"reasoning": outcome.reasoning, "text": outcome.text, "calls": calls}


def check_is_read(route, quirk):
    """Allow what the gateway makes of the plain form, so that a defect there does not fail every quirk."""
    answer = answer_to(route, TURN.with_quirks(quirk))

    if answer != ANSWER:
        assert answer == answer_to(route, TURN), "the client gets the same as without the quirk"


def check_fails(route, quirk):
    route.prove()

    a_fault_becomes_an_error(route.play(TURN.with_quirks(quirk), PROMPT, stream=True))


@clause("FIT-23")
@on([*FROM_CHAT, *FROM_MESSAGES, *FROM_OLLAMA])
def test_the_turn_is_read_without_a_quirk(route):
    assert answer_to(route, TURN) == ANSWER, "the reasoning, the text and each call arrive once, and whole"


@clause("FIT-23")
@on(FROM_CHAT, "quirk", **quirks("chat", "chat call", "wire"))
def test_a_quirk_of_a_chat_provider_changes_nothing(route, quirk):
    check_is_read(route, quirk)


@clause("FIT-23")
@on(FROM_MESSAGES, "quirk", **quirks("messages", "wire"))
def test_a_quirk_of_a_messages_provider_changes_nothing(route, quirk):
    check_is_read(route, quirk)


@clause("FIT-23")
@on(FROM_OLLAMA, "quirk", **quirks("ollama"))
def test_a_quirk_of_ollama_changes_nothing(route, quirk):
    check_is_read(route, quirk)


@clause("FIT-24")
@on(FROM_CHAT, "quirk", **quirks("chat", "chat call", "wire", breaking=True))
def test_a_useless_chat_reply_is_a_failure(route, quirk):
    check_fails(route, quirk)


@clause("FIT-24")
@on(FROM_MESSAGES, "quirk", **quirks("messages", breaking=True))
def test_a_useless_messages_reply_is_a_failure(route, quirk):
    check_fails(route, quirk)


@clause("FIT-24")
@on(FROM_OLLAMA, "quirk", **quirks("ollama", breaking=True))
def test_a_useless_reply_of_ollama_is_a_failure(route, quirk):
    check_fails(route, quirk)
