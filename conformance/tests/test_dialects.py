"""Each dialect's writers and readers agree with each other, the wire checks and the official SDK."""

from contextlib import nullcontext
from dataclasses import fields, replace

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from woollama_conformance import wire
from woollama_conformance.client import Client
from woollama_conformance.dialects import CLIENT_DIALECTS
from woollama_conformance.routes import Route, RouteDriver, Trip
from woollama_conformance.routes.driver import HELLO
from woollama_conformance.routes.properties import PROPERTIES, settings_arrive
from woollama_conformance.routes.traits import traits_of_prompt, traits_of_turn
from woollama_fixtures import CLOSE, END, Fault, Refusal, Thought, call, says
from woollama_fixtures.dialects import ENDPOINTS
from woollama_fixtures.dialects.responses.rules import FIELDS
from woollama_fixtures.journal import Journal
from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import (
    ForcedTool,
    Image,
    JsonOutput,
    Message,
    Prompt,
    Reasoning,
    Settings,
    Text,
    Tool,
    ToolCall,
    ToolResult,
)
from woollama_fixtures.provider import Provider

SCHEMA = {"type": "object", "properties": {"x": {"type": "string"}}, "additionalProperties": False}
VALUES = {
    "temperature": [0, 0.5],
    "top_p": [0.25],
    "max_tokens": [16],
    "stop": [["a", "\n"]],
    "seed": [0, 2**63 - 1],
    "presence_penalty": [0, -1.5],
    "frequency_penalty": [2],
    "logit_bias": [{"7": -100}],
    "tool_choice": ["none", "required", ForcedTool("f")],
    "parallel_tool_calls": [False],
    "output": [JsonOutput(), JsonOutput(SCHEMA)],
    "reasoning_effort": ["none", "high"],
}
quickly = settings(max_examples=40, deadline=None, derandomize=True, database=None)
every_dialect = pytest.mark.parametrize("name", CLIENT_DIALECTS)
texts = st.text(min_size=1, max_size=8)
arguments = st.fixed_dictionaries({"x": texts})


@st.composite
def prompts(draw, route):
    def some(values, carrying):
        """Draw one of the values that the route can carry. `carrying` puts a value into a prompt."""
        return draw(st.sampled_from([v for v in values if route.can_ask(traits_of_prompt(carrying(v)))]))

    messages = [Message.of("system", draw(texts))] if draw(st.booleans()) else []
    for turn in range(draw(st.integers(1, 3))):
        pictures = [[], [Image("data:image/png;base64,QUJD")], [Image("https://images.invalid/a", "low")]]
        images = some(pictures, lambda parts: Prompt([Message("user", parts)]))
        thoughts = [Reasoning(draw(texts))] if draw(st.booleans()) else []
        made = [ToolCall(f"c{turn}{n}", "f", draw(arguments)) for n in range(draw(st.integers(0, 2)))]
        messages += [
            Message.of("user", draw(texts), *images),
            Message.of("assistant", *thoughts, draw(texts), *made),
        ]
        messages += [Message.of("tool", ToolResult(each.id, [Text(draw(texts))])) for each in made]
    chosen = {
        name: some([None, *values], lambda value, name=name: Prompt([], settings=Settings(**{name: value})))
        for name, values in VALUES.items()
    }
    if route.client == "messages":
        # It has to state a limit, and says "one call at a time" as a part of a choice that allows calls.
        chosen["max_tokens"] = 16
        if chosen["tool_choice"] in (None, "none"):
            chosen["parallel_tool_calls"] = None
    tools = some(
        [[], [Tool("f", "d", SCHEMA)], [Tool("f", None, SCHEMA, True)]], lambda tools: Prompt([], tools)
    )
    return Prompt(messages, tools, Settings(**chosen), draw(st.booleans()), "m")


@st.composite
def turns(draw):
    parts = [*map(Thought, draw(st.lists(texts, max_size=2))), *draw(st.lists(texts, max_size=3))]
    kind = draw(st.sampled_from(["text", "text", "calls", "refusal", "length", "content_filter", "cut"]))
    if kind == "calls":
        parts += [call("f", each) for each in draw(st.lists(arguments, min_size=1, max_size=2))]
    elif kind == "refusal":
        parts.append(Refusal(draw(texts)))
    elif kind == "cut":
        parts.append(draw(st.sampled_from([CLOSE, END, Fault("E1")])))
    turn = says(*parts, finish=kind if kind in ("length", "content_filter") else None)
    return turn.styled(newline=draw(st.sampled_from(["\n", "\r\n"])), escaped=draw(st.booleans()))


class NoGateway(Client):
    """Talks to the fake provider directly, which is what a perfect relay comes to."""

    def model(self, kind):
        return "m"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    provider = Provider(Journal(), tmp_path_factory.mktemp("provider"))
    yield provider
    provider.close()


@pytest.fixture(scope="module")
def client(provider):
    return NoGateway(f"{provider.url}/fake", provider.journal, [])


def test_every_setting_is_generated():
    assert set(VALUES) == {each.name for each in fields(Settings)}


@every_dialect
@quickly
@given(data=st.data())
def test_a_written_prompt_is_accepted_and_parses_to_itself(name, data):
    prompt = data.draw(prompts(Route(name, name)))

    body = CLIENT_DIALECTS[name].write(prompt)

    assert ENDPOINTS[name].rejection(body, headers=CLIENT_DIALECTS[name].headers) is None
    assert ENDPOINTS[name].parse(body) == prompt


@every_dialect
@quickly
@given(data=st.data(), turn=turns())
def test_every_property_and_wire_check_holds_without_a_gateway(provider, client, name, data, turn):
    route = Route(name, name)
    assume(route.can_answer(traits_of_turn(turn)))
    provider.reset()

    trip = RouteDriver(route, client, provider, woollama_config=False).play(turn, data.draw(prompts(route)))

    for property in PROPERTIES:
        if property.applies(trip):
            property(trip)
    if END not in turn.parts:
        assert wire.check(replace(client.replies[-1].exchange, path=CLIENT_DIALECTS[name].path)) == set()


def test_the_sdk_reads_the_fakes_responses(provider, client):
    provider.always(says(Thought("hm"), "a", "b", call("f", fragments=['{"x":', "1}"])))

    with client.openai.responses.stream(model="m", input="hi") as stream:
        streamed = stream.get_final_response()
    whole = client.openai.responses.create(model="m", input="hi")

    for response in streamed, whole:
        assert [item.type for item in response.output] == ["reasoning", "message", "function_call"]
        assert (response.output_text, response.output[-1].arguments) == ("ab", '{"x":1}')


def test_the_fake_knows_every_field_that_the_sdk_sends():
    assert set(ResponseCreateParamsStreaming.__annotations__) <= FIELDS


ASKED = replace(HELLO, settings=Settings(temperature=0))
GOOD = Outcome(200, None, "a", "hm", "", [ToolCall("c1", "f", {})], ["tool_calls"], (7, 3, 10))
ANSWERED = Trip(
    Route("responses", "chat"), ASKED, says(Thought("hm"), "a", call("f", id="c1")), GOOD, [ASKED], 200
)
FAILED = replace(ANSWERED, turn=says("a", Fault("E1")), outcome=Outcome(200, "E1"))
SPOILED = {
    "CHAT-7": replace(ANSWERED, received=[replace(ASKED, messages=[Message.of("system", "Say something.")])]),
    "CHAT-8": replace(ANSWERED, received=[HELLO]),
    "CHAT-9": replace(ANSWERED, outcome=replace(GOOD, text="a ")),
    "CHAT-10": replace(ANSWERED, outcome=replace(GOOD, finishes=["stop"])),
    "CHAT-11": replace(ANSWERED, outcome=replace(GOOD, usage=(3, 7, 10))),
    "CHAT-12": replace(
        ANSWERED, route=Route("chat", "chat"), outcome=replace(GOOD, calls=[ToolCall("c2", "f", {})])
    ),
    "CHAT-13": replace(ANSWERED, outcome=replace(GOOD, reasoning="")),
    "CHAT-23": replace(ANSWERED, outcome=replace(GOOD, refusal="a")),
    "ERR-4": replace(FAILED, turn=None, provider_status=429, outcome=Outcome(502, "E1")),
    "ERR-8": replace(FAILED, outcome=Outcome(200, text="a", finishes=["stop"])),
    "ERR-16": replace(FAILED, outcome=Outcome(200, "it failed")),
    "ERR-17": replace(FAILED, outcome=Outcome(200, "E1", finishes=["stop"])),
}


@pytest.mark.parametrize("property", PROPERTIES, ids=lambda property: property.clause)
def test_a_property_holds_on_sound_trips_and_fails_on_its_own_fault(property):
    for trip in ANSWERED, FAILED:
        if property.applies(trip):
            property(trip)

    assert property.applies(SPOILED[property.clause])
    with pytest.raises(AssertionError, match=r"expected .+, received .+"):
        property(SPOILED[property.clause])


@pytest.mark.parametrize(
    ("added", "is_kept"), [({"required": [], "$defs": {}}, True), ({"required": ["a"]}, False)]
)
def test_a_schema_may_gain_keywords_only_if_they_change_nothing(added, is_kept):
    sent, got = (replace(HELLO, tools=[Tool("f", "F.", {"type": "object"} | more)]) for more in ({}, added))

    with nullcontext() if is_kept else pytest.raises(AssertionError):
        settings_arrive(replace(ANSWERED, prompt=sent, received=[got]))


@pytest.mark.parametrize(("effort", "is_kept"), [("low", True), ("none", False)])
def test_plain_thinking_on_ollama_stands_for_any_effort_but_none(effort, is_kept):
    sent = replace(HELLO, settings=Settings(reasoning_effort=effort))
    got = replace(HELLO, native={"ollama": {"think": True}})

    with nullcontext() if is_kept else pytest.raises(AssertionError):
        settings_arrive(replace(ANSWERED, route=Route("chat", "ollama"), prompt=sent, received=[got]))
