"""Which tools a translated request offers, and what becomes of large schemas, limits and counts."""

from woollama_fixtures import call, refuses, says
from woollama_fixtures.prompts import ForcedTool

from ...routes import Route
from .. import clause, configured, each, needs
from ..messages import HI, PICTURE, assistant, text_part, user
from ..recipes import with_tools
from . import on
from .prompts import WEATHER, asking

pytestmark = needs("woollama.config", "extras.hardening")

FROM_RESPONSES = [Route("responses", "chat")]


def closed(**properties):
    fields = {"properties": properties, "required": list(properties), "additionalProperties": False}
    return {"type": "object", **fields}


def function(name, **fields):
    return {"type": "function", "name": name, **fields}


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": "Some tools.", "tools": list(tools)}


def sent_for(route, provider, **fields):
    provider.always(says("ok"))
    assert route.post(route.body() | fields).result.error is None, "the request is served"
    return provider.requests[-1].json


@clause("FIT-28")
@on(FROM_RESPONSES)
def test_tools_are_made_strict_only_where_every_provider_takes_that(route, provider):
    """Anthropic takes at most 20 strict tools."""

    def strict_among(count, schema):
        tools = [function(f"f{at}", parameters=schema) for at in range(count)]
        offered = sent_for(route, provider, tools=tools)["tools"]
        return sum(bool(tool["function"].get("strict")) for tool in offered)

    assert [strict_among(count, closed()) for count in (20, 21)] == [20, 0], "too many tools all stay lax"
    assert strict_among(1, closed(anything=True)) == 0, "a schema with a boolean member stays lax"


@clause("FIT-28")
@on(FROM_RESPONSES)
def test_a_namespace_inside_another_is_left_out_like_a_hosted_tool(route, provider):
    tools = [namespace("outer", function("f"), namespace("inner", function("g")))]

    offered = sent_for(route, provider, tools=tools)["tools"]

    assert [tool["function"]["name"] for tool in offered] == ["outer__f"]


@clause("FIT-28")
@on([Route("responses", "chat"), Route("responses", "chat", recipe=True)])
def test_a_call_of_a_tool_that_was_not_offered_reaches_the_client_as_it_is(route):
    outcome = route.play(says(call("other", {"n": 1})), asking([WEATHER])).outcome

    assert [(made.name, made.arguments) for made in outcome.calls] == [("other", {"n": 1})]


@clause("FIT-28")
@configured(with_tools)
@needs("recipes", "client.responses")
def test_each_word_for_a_choice_reaches_the_model_of_a_recipe_with_tools(router, provider):
    provider.always(says("ok"))
    words = ["auto", "none", "required"]

    for word in words:
        assert router.respond("woollama/counter", tool_choice=word).text == "ok", "the request is served"

    assert [request.json.get("tool_choice") for request in provider.requests] == words
    [tool] = provider.prompts[-1].functions
    router.respond("woollama/counter", tool_choice=function(tool.name), parallel_tool_calls=False)
    settings = provider.prompts[-1].settings
    assert (settings.tool_choice, settings.parallel_tool_calls) == (ForcedTool(tool.name), False)


def referring(count, definition, reference="#/$defs/d"):
    properties = {f"p{at}": {"$ref": reference} for at in range(count)}
    return {"type": "object", "properties": properties, "$defs": {"d": definition}}


@clause("FIT-28")
@on([Route("chat", "ollama")])
def test_references_are_replaced_for_ollama_until_a_schema_would_grow_too_much(route, provider):
    def properties_for(schema):
        tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}]
        return sent_for(route, provider, tools=tools)["tools"][0]["function"]["parameters"]["properties"]

    def replaced(*arguments):
        return sum("$ref" not in value for value in properties_for(referring(*arguments)).values())

    def of_size(size):
        return {"description": "x" * (size - len('{"description":""}'))}

    assert replaced(257, {"type": "string"}) == 256, "256 references are replaced"
    assert replaced(65, of_size(1024)) == 64, "a small schema may grow by 64 KiB"
    assert replaced(17, of_size(20_000)) == 16, "a large one may grow by 16 times its size"
    assert replaced(1, {"type": "string"}, "other.json/$defs/d") == 0, "another document's is left alone"
    pair = {"pair": {"type": "array", "items": [{"type": "string"}, {"type": "number"}]}}
    assert properties_for(closed(**pair)) == pair, "a list of items is kept"


@clause("FIT-37")
@on([Route("chat", "messages")])
@each(
    "limit, words",
    by_default=(None, "max_tokens: 32000 > 8192, which is the most allowed"),
    as_openai_says=(9000, "max_tokens is too large: 9000. This model supports at most 8192 tokens"),
    as_groq_says=(8193, "`max_completion_tokens` must be less than or equal to `8192`"),
)
def test_a_limit_above_the_models_own_is_lowered(route, provider, limit, words):
    def within_its_limit(request):
        return refuses(400, words) if request.json["max_tokens"] > 8192 else says("ok")

    assert route.play(within_its_limit, asking(max_tokens=limit)).outcome.text == "ok", "the model answers"
    assert [request.json["max_tokens"] for request in provider.requests] == [limit or 32_000, 8192]


@clause("FIT-38")
@on([Route("messages", "chat")])
def test_each_part_of_a_prompt_adds_to_the_estimate(route, router):
    words = "word " * 200
    tool = {"name": "f", "input_schema": {"type": "object"}}
    use = {"type": "tool_use", "id": "c1", "name": "f", "input": {"a": words}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": words}
    image = {"type": "base64", "media_type": "image/png", "data": PICTURE.partition(",")[2]}
    additions = {
        "a system prompt": {"system": words},
        "a second text": {"messages": [user([text_part("hi"), text_part(words)])]},
        "an answer": {"messages": [*HI, assistant(words)]},
        "a call": {"messages": [*HI, assistant([use])]},
        "a result": {"messages": [*HI, assistant([use | {"input": {}}]), user([result])]},
        "an image": {"messages": [user([{"type": "image", "source": image}])]},
        "a block of a new type": {"messages": [user([{"type": "new", "words": words}])]},
        "three attachments": {
            "messages": [
                user([{"type": "document", "source": image | {"media_type": "application/pdf"}}]),
                assistant([use | {"input": {}}]),
                user([result | {"content": [{"type": "image", "source": image}] * 2}]),
            ]
        },
        "a second tool": {"tools": [tool, tool | {"name": "g", "description": words}]},
        "a schema": {"tools": [tool | {"input_schema": {"type": "object", "description": words}}]},
    }

    def count(fields):
        body = {"model": route.model, "messages": HI} | fields
        return router.post("/v1/messages/count_tokens", body).json["input_tokens"]

    plain = count({})
    added = {name: count(fields) - plain for name, fields in additions.items()}

    assert 1000 <= added.pop("an image") <= 2000, "an image counts about as much as Anthropic's largest"
    assert 3000 <= added.pop("three attachments") <= 6000, "each document and each image in a result counts"
    assert [name for name, tokens in added.items() if not 200 <= tokens <= 350] == [], "200 words count"
