"""What a client asks reaches the model."""

from dataclasses import replace

from woollama_fixtures import call, says
from woollama_fixtures.prompts import (
    Image,
    JsonOutput,
    Message,
    Prompt,
    Text,
    ToolCall,
    ToolResult,
    without_nulls,
)

from ...oracle.data import at
from ...routes.properties import messages_arrive, settings_arrive
from ...target import KEY
from .. import clause, needs, whole_and_streamed
from ..messages import PICTURE
from . import DIRECT, EVERY_ROUTE, on
from .prompts import CITY, COMMON_SETTINGS, NEIGHBOURS, RARER_SETTINGS, WEATHER, asking


def saying(*turns):
    return Prompt([Message.of(*turn) for turn in turns])


def with_results(*cities):
    calls = [ToolCall(f"call_{city}", "weather", {"city": city}) for city in cities]
    results = [("tool", ToolResult(f"call_{city}", [Text(f"rain in {city}")])) for city in cities]
    return replace(saying(("user", "a"), ("assistant", "Let me see.", *calls), *results), tools=[WEATHER])


@clause("CHAT-7")
@on(
    EVERY_ROUTE,
    "prompt",
    turns=saying(("system", "s"), ("user", "a"), ("assistant", "b"), ("user", "c")),
    awkward_text=saying(("user", ' é日🙂\u2028"\\\x00\r\n ')),
    text_parts=saying(("user", "one ", "two")),
    image=saying(("user", "look", Image(PICTURE))),
)
def test_messages_reach_the_model(route, prompt):
    messages_arrive(route.play(prompt=prompt))


@clause("CHAT-7")
@on(DIRECT, "prompt", one=with_results("Oslo"), two=with_results("Oslo", "Rome"))
def test_earlier_calls_and_their_results_reach_the_model(route, prompt):
    messages_arrive(route.play(prompt=prompt))


@clause("CHAT-8")
@on(EVERY_ROUTE, "prompt", **COMMON_SETTINGS)
def test_a_setting_is_honoured_or_refused(route, prompt):
    settings_arrive(route.play(says("{}"), prompt))


@clause("CHAT-8")
@on(DIRECT, "prompt", **RARER_SETTINGS, **NEIGHBOURS)
def test_a_rarer_setting_is_honoured_or_refused(route, prompt):
    # A gateway may enforce one call at a time by itself, which only a turn with two calls can show.
    two_calls = says(*(call("weather", {"city": city}) for city in ("Oslo", "Rome")))
    turn = two_calls if prompt.settings.parallel_tool_calls is False else says("{}")

    settings_arrive(route.play(turn, prompt))


def schema_format(body):
    """Return the object that holds an answer's schema, in either of OpenAI's dialects."""
    return at(body, ["response_format", "json_schema"]) or at(body, ["text", "format"]) or {}


@clause("CHAT-8")
@on(
    [route for route in EVERY_ROUTE if {route.client, route.provider} <= {"chat", "responses"}],
    "members",
    strict={"strict": True},
    lax={"strict": False},
    described={"description": "A city in Norway."},
)
def test_what_stands_beside_a_schema_is_honoured_or_refused(route, provider, members):
    provider.always(says("{}"))
    body = route.body(asking(output=JsonOutput(CITY)))
    schema_format(body).update(members)

    reply = route.post(body)

    if not reply.refuses("response_format", "text", *members):
        sent = {"strict": False} | without_nulls(schema_format(provider.request.json))
        assert {name: sent.get(name) for name in members} == members, "the provider gets it with the schema"


@clause("CHAT-18")
@on([route for route in DIRECT if route.provider != "ollama"])
@whole_and_streamed
@needs("provider.key")
def test_the_provider_gets_its_own_key(route, router, provider, stream):
    provider.script(says("ok"))

    route.send(stream=stream, headers={"authorization": "Bearer the-clients-own"})

    headers = provider.request.headers
    assert [name for name in headers if router.client_key in headers[name]] == [], "the client's key stays"
    # Where Ollama stands in for the route's provider, there is no key to send.
    if route.model == router.model(route.route.provider):
        sent = headers.get("authorization") or f"Bearer {headers.get('x-api-key')}"
        assert sent == f"Bearer {KEY}", "the provider gets the key that is configured for it"
