"""A translated request has the order and the shape that its provider takes."""

from dataclasses import replace

from woollama_fixtures import Gate, call, refuses, says
from woollama_fixtures.prompts import Image, Message, Prompt, Text, ToolCall, ToolResult

from ...routes import Route
from ...routes.properties import answer_of, text_arrives
from ...target import Config, recipe
from .. import clause, configured, needs
from ..messages import PICTURE
from ..streams import event
from . import DIRECT, EACH_SIDE, on
from .prompts import WEATHER, asking

TRANSLATED = [route for route in DIRECT if not route.may_relay]
TO_CHAT = [route for route in TRANSLATED if route.provider == "chat"]
FROM_RESPONSES = [route for route in TRANSLATED if route.client == "responses"]
CALLED = [Message.of("user", "a"), Message.of("assistant", *(ToolCall(id, "weather", {}) for id in "xy"))]
EITHER = {"type": "object", "anyOf": [{"properties": {name: {"type": "string"}}} for name in ("path", "url")]}


@clause("FIT-10")
@on(
    TRANSLATED,
    "prompt",
    before_another_result=Prompt(
        [
            *CALLED,
            Message.of("tool", ToolResult("x", [Text("a chart"), Image(PICTURE)])),
            Message.of("tool", ToolResult("y", [Text("rain")])),
        ],
        [WEATHER],
    ),
)
def test_an_image_in_a_clients_result_reaches_the_model(route, prompt):
    trip = route.play(prompt=prompt)

    if not trip.refused:
        answer_of(trip)
        parts = [part for _, part in trip.received[-1].parts]
        parts += [inner for part in parts if isinstance(part, ToolResult) for inner in part.parts]
        assert [part.url for part in parts if isinstance(part, Image)] == [PICTURE], "the model sees it"


@clause("FIT-11")
@on(
    [route for route in TRANSLATED if route.provider in ("chat", "messages")],
    "prompt",
    no_properties=asking([replace(WEATHER, parameters={"type": "object"})]),
    alternatives=asking([replace(WEATHER, parameters=EITHER)]),
    no_type=asking([replace(WEATHER, parameters={"properties": {}})]),
    several_types=asking([replace(WEATHER, parameters={"type": ["object", "null"], "properties": {}})]),
)
def test_a_clients_schema_is_reshaped_for_the_provider(route, provider, prompt):
    provider.enforce("object_schemas_have_properties", "schemas_have_no_alternatives_at_the_top")

    trip = route.play(prompt=prompt)

    answer_of(trip)
    assert [tool.name for tool in trip.received[-1].functions] == ["weather"], "the model is offered the tool"


@clause("FIT-12")
@on(FROM_RESPONSES, about=["tool_history"])
def test_a_user_may_speak_before_the_results(route):
    results = [Message.of("tool", ToolResult(id, [Text("rain")])) for id in "xy"]

    trip = route.play(prompt=Prompt([*CALLED, Message.of("user", "Hurry."), *results], [WEATHER]))

    answer_of(trip)
    assert ("user", Text("Hurry.")) in trip.received[-1].parts, "the model gets the user's words"


@clause("FIT-7")
@on(TO_CHAT)
def test_a_translated_limit_has_the_name_that_the_model_takes(route, provider):
    advice = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."

    trip = route.play(
        lambda request: refuses(400, advice) if "max_tokens" in request.json else says("ok"),
        asking(max_tokens=16),
    )

    answer_of(trip)
    assert trip.received[-1].settings.max_tokens == 16, "the limit applies"


@clause("CHAT-8")
@on(FROM_RESPONSES)
@needs("translation")
def test_a_reasoning_mode_is_not_dropped_in_translation(route, provider):
    provider.script(says("ok"))

    reply = route.post(route.body() | {"reasoning": {"mode": "pro"}})

    if not reply.refuses("reasoning", "mode"):
        assert b'"pro"' in provider.request.body, "the provider is asked for the mode"


@clause("CHAT-21")
@on([route for route in EACH_SIDE if route.provider == "chat"])
def test_a_first_delta_with_only_a_role_is_read(route):
    text_arrives(route.play(says(event({"delta": {"role": "assistant"}}), "ok"), stream=True))


@clause("FIT-8")
@on([Route(client, "chat", recipe=True) for client in ("messages", "responses")])
def test_a_recipe_without_tools_takes_those_of_any_client(route):
    trip = route.play(says(call("weather", {"city": "Oslo"})), asking([WEATHER]), stream=True)

    assert [made[1:] for made in answer_of(trip).calls] == [("weather", {"city": "Oslo"})], "the call arrives"
    assert trip.received[-1].functions == [WEATHER], "the model is offered the tool"


def with_quick_keep_alives(sandbox):
    return Config(recipes={"plain": recipe()}, env={"WOOLLAMA_KEEP_ALIVE_SECS": "0.02"})


@clause("FIT-13")
@on(
    [
        Route(client, "chat", is_recipe)
        for client in ("chat", "responses", "messages")
        for is_recipe in (False, True)
    ]
)
@configured(with_quick_keep_alives)
@needs("woollama.config")
def test_a_quiet_stream_gets_keep_alives(route, provider):
    sign = b"event: ping" if route.route.client == "messages" else b"\n:"
    provider.script(says(first := Gate(), "a", second := Gate(), "b"))
    reply = route.send(stream=True, wait=False)

    for gate, text in (first, ""), (second, "a"):
        reply.wait_for_text(text)
        wanted = reply.received.count(sign) + 2
        reply.wait_until("two keep-alives", lambda wanted=wanted: reply.received.count(sign) >= wanted)
        gate.open()

    assert reply.result.text == "ab", "the keep-alives leave the answer whole"
