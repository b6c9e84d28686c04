"""Each quirk that the fakes know, in one turn that has reasoning, text and two calls."""

from woollama_fixtures import Thought, call, says
from woollama_fixtures.prompts import Message, Prompt, Tool
from woollama_fixtures.quirks import QUIRKS

from ...routes import Route
from .. import clause
from . import on

PROMPT = Prompt(
    [Message.of("user", "hi")], [Tool(name, None, {"type": "object"}) for name in ("first", "second")]
)
NESTED = {"where": {"city": "São Paulo"}, "days": 2}
TURN = says(
    Thought("Let me "),
    Thought("look.", signature="mine"),
    "One ",
    "moment… ",
    call("first", fragments=['{"where": {"city": "São', ' Paulo"}', ', "days": 2}']),
    call("second", {"n": 1}),
)
FROM_CHAT, FROM_OLLAMA = [Route("messages", "chat")], [Route("messages", "ollama")]
FROM_MESSAGES = [Route("chat", "messages")]


def quirks(*places, breaking=False):
    """Return the quirks of these places, by names that suit a case's id."""
    return {
        name.partition(": ")[2].replace(" ", "_"): quirk
        for name, quirk in QUIRKS.items()
        if quirk.place in places and quirk.breaks == breaking
    }


def check_is_read(route, quirk):
    outcome = route.play(TURN.with_quirks(quirk), PROMPT, stream=True).outcome

    assert outcome.error is None, "the reply is no failure"
    assert outcome.reasoning == "Let me look.", "the reasoning arrives once"
    assert outcome.text == TURN.text, "the text arrives once"
    calls = sorted((each.name, each.arguments) for each in outcome.calls)
    assert calls == [("first", NESTED), ("second", {"n": 1})], "each call arrives once, and whole"


def check_fails(route, quirk):
    route.prove()

    outcome = route.play(TURN.with_quirks(quirk), PROMPT, stream=True).outcome

    assert outcome.failed, "the client sees a failure"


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
