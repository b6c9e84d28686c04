"""A chat client returns only a turn's text and calls, and the provider gives every call the same id."""

from dataclasses import replace

from woollama_fixtures import Thought, call, says
from woollama_fixtures.prompts import Reasoning

from ...routes import Route
from .. import clause, needs
from ..messages import PICTURE, assistant, image_part, system, text_part, user
from . import on
from .prompts import WEATHER, asking
from .test_signed_reasoning import FROM_CHAT, reasoning_in

pytestmark = needs("woollama.config", "extras.hardening")

TO_ANTHROPIC = [Route("chat", "messages")]
THROUGH_A_RECIPE = [replace(route, recipe=True) for route in FROM_CHAT]
"""A recipe with no tools of its own takes the client's, so it owes the same as its model."""
TOOLS = asking([WEATHER, replace(WEATHER, name="tide")])
CALL = call("weather", {"city": "Oslo"}, id="call_0")
CACHED = {"cache_control": {"type": "ephemeral"}}


def signed(*labels):
    return [Reasoning(label, label) for label in labels]


def turn(route, provider, history, labels, calls=(CALL,), result="rain", **fields):
    """Let the model think and call. Return the history with the turn's text, calls and results."""
    thoughts = [Thought(label, signature=label) for label in labels]
    provider.script(says(*thoughts[:1], "Looking.", *thoughts[1:], *calls))
    message = route.post(route.body(TOOLS) | {"messages": history} | fields).json["choices"][0]["message"]
    made = [{name: each[name] for name in ("id", "type", "function")} for each in message["tool_calls"]]
    results = [{"role": "tool", "tool_call_id": each["id"], "content": result} for each in made]
    return [*history, assistant(message["content"], tool_calls=made), *results]


def restored(route, provider, history, **fields):
    provider.script(says("ok"))
    assert route.post(route.body(TOOLS) | {"messages": history} | fields).text == "ok", "it is served"
    return reasoning_in(provider.prompts[-1])


@clause("SIGNED-2")
@on([*FROM_CHAT, *THROUGH_A_RECIPE])
def test_each_turn_of_a_loop_gets_its_own_reasoning(route, provider):
    """Calls and results are all alike. The turns have one signed thought, two, none, and one again."""
    history = [user("Keep looking.")]

    for labels in ["a"], ["b", "c"], [], ["d"]:
        history = turn(route, provider, history, labels)
    history = turn(route, provider, [*history, assistant("Rain."), user("Keep looking.")], ["e"])

    assert restored(route, provider, history) == signed(*"abcde"), "each thought goes back once, in order"
    assert provider.prompts[-1].texts.count(("assistant", "Looking.")) == 5, "each turn keeps its text"


@clause("SIGNED-2")
@on([*FROM_CHAT, *THROUGH_A_RECIPE])
def test_a_client_that_echoes_the_text_of_the_reasoning_loses_no_signature(route, provider):
    for field in "reasoning", "reasoning_content":
        question, answer, result = turn(route, provider, [user(f"Echo {field}.")], ["a"])

        assert restored(route, provider, [question, answer | {field: "a"}, result]) == signed("a"), field


def after_a_result(text):
    made = {"id": "c1", "type": "function", "function": {"name": "tide", "arguments": "{}"}}
    return [
        user("a"),
        assistant(None, tool_calls=[made]),
        {"role": "tool", "tool_call_id": "c1", "content": text},
    ]


def pdf(data):
    return {"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{data}"}}


def twins(build, first="x", second="y"):
    return {"history": build(first)}, {"history": build(second)}


def twin_calls(build):
    return {"calls": build(replace(CALL, id="x"))}, {"calls": build(replace(CALL, id="y"))}


TWINS = {
    "the first question": twins(lambda word: [user(word), assistant("b"), user("c")]),
    "the last question": twins(lambda word: [user("a"), assistant("b"), user(word)]),
    "the order of the questions": twins(lambda two: [user(two[0]), assistant("b"), user(two[1])], "xy", "yx"),
    "a second text": twins(lambda word: [user([text_part("a"), text_part(word)])]),
    "a text with a cache mark": twins(lambda word: [user([text_part(word) | CACHED])]),
    "an image": twins(lambda url: [user([text_part("a"), image_part(url)])], PICTURE, f"{PICTURE}QUJD"),
    "a file": twins(lambda data: [user([text_part("a"), pdf(data)])], "QUJD", "REVG"),
    "an earlier result": twins(after_a_result),
    "the call's id": twin_calls(lambda made: [made]),
    "the call's tool": ({}, {"calls": [replace(CALL, tool="tide")]}),
    "the first of two calls": twin_calls(lambda made: [made, CALL]),
    "the second of two calls": twin_calls(lambda made: [CALL, made]),
}
"""Pairs of conversations that differ in only one thing."""


@clause("SIGNED-4")
@on(TO_ANTHROPIC)
def test_conversations_that_differ_in_one_thing_keep_their_reasoning_apart(route, provider):
    crossed = []

    for name, pair in TWINS.items():
        first, _ = (
            turn(route, provider, labels=[label], **{"history": [user(name)]} | twin)
            for label, twin in zip(("mine", "theirs"), pair, strict=True)
        )
        if restored(route, provider, first) not in ([], signed("mine")):
            crossed.append(name)

    assert crossed == [], "no conversation gets the reasoning of the other"


@clause("FIT-34")
@on(TO_ANTHROPIC)
def test_remembered_reasoning_goes_only_to_its_own_model(route, router, provider):
    other = {"model": router.model("messages", "other")}
    history = turn(route, provider, [user("Which model?")], ["mine"])
    turn(route, provider, history[:1], ["theirs"], **other)

    assert restored(route, provider, history) == signed("mine"), "the first model gets its own"
    assert restored(route, provider, history, **other) == signed("theirs"), "the second model gets its own"


def respaced(message):
    [made] = message["tool_calls"]
    return message | {
        "tool_calls": [made | {"function": made["function"] | {"arguments": '{ "city":"Oslo" }'}}]
    }


@clause("SIGNED-2")
@on(TO_ANTHROPIC)
def test_reasoning_is_found_in_a_history_that_the_client_rewrote(route, provider):
    opening = [system("It is noon."), user("a"), assistant("b "), user("Rewrite it.")]
    history = turn(route, provider, opening, ["kept"])
    rewrites = {
        "another system prompt": (0, system("It is one.")),
        "a trimmed answer": (2, assistant("b")),
        "a question as a list": (3, user([text_part("Rewrite it.")])),
        "a new cache mark": (3, user([text_part("Rewrite it.") | CACHED])),
        "no text beside the call": (4, history[4] | {"content": None}),
        "arguments that are spaced anew": (4, respaced(history[4])),
        "another result": (5, history[5] | {"content": "sun"}),
    }

    lost = [
        name
        for name, (at, message) in rewrites.items()
        if restored(route, provider, [*history[:at], message, *history[at + 1 :]]) != signed("kept")
    ]

    assert lost == [], "the provider gets its reasoning"


@clause("SIGNED-2")
@on(TO_ANTHROPIC)
def test_a_turn_that_is_asked_for_again_replaces_the_earlier_one(route, provider):
    for labels in ["first"], ["second"], []:
        history = turn(route, provider, [user("Once more.")], labels)

        assert restored(route, provider, history) == signed(*labels), "the latest attempt's reasoning returns"


@clause("SIGNED-1")
@on(TO_ANTHROPIC)
def test_reasoning_that_the_client_returns_wins_over_a_later_attempts(route, provider):
    question = [user("Twice.")]
    provider.script(says(Thought("first", signature="first"), CALL))
    first = route.post(route.body(TOOLS) | {"messages": question}).json["choices"][0]["message"]
    *_, result = turn(route, provider, question, ["second"])

    assert restored(route, provider, [*question, first, result]) == signed("first")


@clause("FIT-28")
@on(TO_ANTHROPIC)
def test_a_budget_is_left_out_only_if_the_open_loop_began_without_thinking(route, router, provider):
    """Each history has turns with thinking (T) or without (-), and answers with a new question (?)."""
    fields = {"model": router.model("messages", "claude-haiku-4-5"), "reasoning_effort": "low"}
    expected = {"T-": True, "-T": False, "-?T": True, "T?-": False, "-?": True}
    told = {}

    for steps in expected:
        history = [user(steps)]
        for step in steps:
            if step == "?":
                history = [*history, assistant("Rain."), user("And now?")]
            else:
                history = turn(route, provider, history, ["hm"] if step == "T" else [], **fields)
        restored(route, provider, history, **fields)
        told[steps] = "thinking" in provider.requests[-1].json

    assert told == expected, "the model is asked to think wherever it can"
