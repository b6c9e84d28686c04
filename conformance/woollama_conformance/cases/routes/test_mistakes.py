"""A refusal names the very field that is wrong, wherever in the request that field is."""

import re
from copy import copy

from woollama_fixtures import says
from woollama_fixtures.provider import succeeds

from ...routes import Route
from .. import clause, configured, each, needing, needs
from ..messages import HI, PICTURE, assistant, image_part, system, text_part, tool_round, user
from ..recipes import with_tools
from . import on
from .full_requests import CHAT_MESSAGES, FORMAT, FULL, FUNCTION, SCHEMA, Opaque

pytestmark = needs("woollama.config")

ON_A_RECIPE = [Route(client, "chat", recipe=True) for client in FULL]
NEVER_EMPTY = ("name", "id", "call_id", "tool_call_id", "tool_use_id")
OF_A_FEW_WORDS = ("role", "mode", "truncation", "tool_choice")


def mistakes_in(value, path=()):
    """Yield the path of each member, at any depth, with each value that is wrong for it."""
    members = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    for key, member in members:
        here = (*path, key)
        if "tool_calls" in path and key == "type":  # It is always `function`, so nobody needs to read it.
            continue
        yield here, "7" if isinstance(member, int | float) else 7
        if key in NEVER_EMPTY and path[:1] not in (("text",), ("response_format",)):
            yield here, ""
        if key in OF_A_FEW_WORDS:
            yield here, "bogus"
        yield from mistakes_in(member, here)


def with_value(holder, path, value):
    key, *rest = path
    changed = copy(holder)
    changed[key] = with_value(holder[key], rest, value) if rest else value
    return changed


def names(reply, path):
    """Say whether a reply is a 400 that names the member at this path, or one that holds it.

    If the error has no `param`, as none of Anthropic's has, its message has to spell the path.
    """
    if reply.status != 400:
        return False
    error, steps = reply.error, list(map(str, path))
    places = [error["param"]] if error.get("param") else re.findall(r"\w[\w.\[\]]*", error["message"])
    spelled = (re.findall(r"\w+", place) for place in places)
    return any(each and each in (steps[: len(each)], steps[-1:]) for each in spelled)


def unnamed(post, body, mistakes):
    """Make each mistake in a request that is served without it, and list those that are not named."""
    assert post(body).status < 300, "the request is served without a mistake"
    replies = [(path, value, post(with_value(body, path, value))) for path, value in mistakes]
    return [
        f"{'.'.join(map(str, path))} = {value!r:.60}: {reply.summary}"
        for path, value, reply in replies
        if not names(reply, path)
    ]


@clause("HARD-21")
@on(ON_A_RECIPE)
def test_each_member_with_a_wrong_value_is_named(route, provider):
    provider.always(says("{}"))
    body = {"model": route.model, **FULL[route.route.client]}

    assert unnamed(route.post, body, mistakes_in(body)) == [], "each gets a 400 that names it"
    assert len(provider.requests) == 1, "only the sound request reaches the provider"


LABELS = {"model": "fake/m", "title": "t", "metadata": Opaque()}
SAID = [user([{"type": "input_text", "text": "a"}])]


@clause("HARD-21")
@each(
    "path, body",
    render=("/w1/patterns/plain/render", {"input": "a", "variables": Opaque()}),
    run=(
        "/w1/patterns/plain/run",
        {"input": CHAT_MESSAGES[1:2], "variables": Opaque(), "model": "fake/m", "options": Opaque()}
        | {"stream": False, "tools": FULL["chat"]["tools"]},
    ),
    create=needing(("/v1/conversations", LABELS | {"items": SAID}), "responses.conversations"),
    update=needing(
        ("/v1/conversations/{id}", {"title": "t", "metadata": Opaque()}), "responses.conversations"
    ),
    add_items=needing(("/v1/conversations/{id}/items", {"items": SAID}), "responses.conversations"),
    embed=("/v1/embeddings", {"model": "fake/m", "stream": False, "input": ("a",)}),
)
def test_a_wrong_value_is_named_on_the_other_endpoints(router, provider, path, body):
    provider.always(succeeds)
    if "{id}" in path:
        path = path.format(id=router.post("/v1/conversations", {}).json["id"])
    read = {name: value for name, value in body.items() if not isinstance(value, tuple)}

    wrong = unnamed(lambda body: router.post(path, body), body, mistakes_in(read))

    assert wrong == [], "each gets a 400 that names it"


def saying(*parts):
    return {"messages": [user([text_part("a"), *parts])]}


def typed_in(*parts):
    return {"input": [user(list(parts))]}


TOOL = {"type": "function", "function": FUNCTION}
FLAT_TOOL = {"type": "function", **FUNCTION}
DEFINED = {"name": "f", "input_schema": SCHEMA}
ONLY_WHEN_RELAYED = {
    "n": 2,
    "logprobs": True,
    "top_logprobs": 1,
    "modalities": ["text", "audio"],
    "audio": {"voice": "alloy", "format": "wav"},
    "functions": [{"name": "f"}],
    "function_call": "auto",
}
ONLY_ON_OPENAI = {
    "access_programs": {"cyber": "standard"},
    "background": True,
    "background_options": {"resume": True},
    "context_management": [{"type": "compaction"}],
    "image": PICTURE,
    "include": ["message.output_text.logprobs"],
    "max_tool_calls": 1,
    "messages": HI,
    "moderation": {"model": "omni-moderation-latest"},
    "prompt": {"id": "pmpt_1"},
    "storage_routing": {"region": "eu"},
    "top_logprobs": 1,
}
CHAT_ALONE = {"frequency_penalty": 1, "presence_penalty": 1, "logit_bias": {"7": 1}, "seed": 0, "own": 0}
AUDIO = {"type": "input_audio", "input_audio": {"data": "QUJD", "format": "wav"}}
STORED = {"type": "file", "file_id": "file_1"}


def each_field(fields):
    return [(name, {name: value}) for name, value in fields.items()]


REFUSED = {
    Route("chat", "chat", recipe=True): [
        *each_field(ONLY_WHEN_RELAYED),
        ("messages", {"messages": []}),
        ("messages.0.content", {"messages": [{"role": "user"}]}),
        ("messages.1.tool_call_id", {"messages": [*HI, {"role": "tool", "content": "a"}]}),
        ("tools", {"tools": [TOOL, TOOL]}),
        ("output_config", {"output_config": "max"}),
        (
            "response_format.json_schema.strict",
            {"response_format": {"type": "json_schema", "json_schema": FORMAT | {"strict": 7}}},
        ),
    ],
    Route("chat", "responses"): [
        *each_field(CHAT_ALONE),
        ("stop", {"stop": "END"}),
        ("content", saying(AUDIO)),
    ],
    Route("chat", "messages"): [
        *each_field(CHAT_ALONE | {"verbosity": "low", "output_config": "max"}),
        ("response_format", {"response_format": {"type": "json_object"}}),
        ("reasoning", {"reasoning": {"own": 1}}),
        ("image_url", saying(image_part("own:image/png;base64,QUJD"))),
        ("image_url", saying(image_part("ftp://images.invalid/a.png"))),
        ("image_url", saying(image_part("data:image/png,ABC"))),
        ("file_data", saying({"type": "file", "file": {"file_data": "QUJD"}})),
        ("content", saying(AUDIO)),
    ],
    Route("chat", "ollama"): [
        *each_field({"logit_bias": {"7": 1}, "web_search_options": {}, "own": 0}),
        ("tool_choice", {"tools": [TOOL], "tool_choice": "required"}),
        ("num_ctx", {"options": {"num_ctx": True}}),
        ("image_url", saying(image_part("https://images.invalid/a,b.png"))),
        ("image_url", saying(image_part("data:image/png"))),
        ("content", saying({"type": "file", "file": {"file_data": "data:application/pdf;base64,QUJD"}})),
        ("tool_calls", {"messages": [*HI, *tool_round("f", "[1]", "rain")]}),
    ],
    Route("responses", "chat"): [
        *each_field(ONLY_ON_OPENAI),
        ("input", {"input": []}),
        ("input.0.id", {"input": [{"type": "item_reference", "id": 7}]}),
        ("input.0", {"input": [{"type": "web_search_call"}, *HI]}),
        ("input.0", {"input": [{"type": "tool_search_call", "call_id": "c1", "execution": "server"}, *HI]}),
        ("content", typed_in({"type": "input_image", "file_id": "file_1"})),
        ("max_output_tokens", {"max_output_tokens": 0}),
        ("reasoning.mode", {"reasoning": {"mode": "pro"}}),
        ("key", {"key": "k" * 4097}),
        ("conversation.id", {"conversation": {"id": ""}}),
        ("previous_response_id", {"previous_response_id": 7}),
        ("tools", {"tools": [FLAT_TOOL, FLAT_TOOL]}),
        ("tool_choice", {"tool_choice": "required"}),
        *(
            ("tool_choice", {"tools": [FLAT_TOOL], "tool_choice": choice})
            for choice in ({"type": "web_search"}, {"type": "function"}, {"type": "function", "name": "g"})
        ),
    ],
    Route("responses", "messages"): [
        ("text.format", {"text": {"format": {"type": "json_object"}}}),
        ("response_format", {"response_format": {"type": "json_object"}, "text": {"verbosity": "low"}}),
        ("seed", {"seed": 0}),
        ("content", typed_in(AUDIO)),
    ],
    Route("responses", "ollama"): [
        ("tool_choice", {"tools": [FLAT_TOOL], "tool_choice": {"type": "function", "name": "f"}}),
        ("content", typed_in({"type": "input_file", "file_id": "file_1"})),
    ],
    Route("messages", "responses"): [
        *each_field({"top_k": 0, "container": "c1", "own": False}),
        ("content", saying({"type": "image", "source": STORED})),
    ],
    Route("messages", "ollama"): [
        *each_field({"container": "c1", "own": False}),
        ("tool_choice", {"tools": [DEFINED], "tool_choice": {"type": "any"}}),
    ],
    Route("messages", "chat"): [
        *each_field({"container": "c1", "mcp_servers": [{"name": "own"}], "inference_geo": "us", "own": 0}),
        ("max_tokens", {"max_tokens": None}),
        ("max_tokens", {"max_tokens": -1}),
        ("messages", {"messages": []}),
        ("tools", {"tools": [DEFINED, DEFINED]}),
        ("tools.0", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("tool_choice.name", {"tools": [DEFINED], "tool_choice": {"type": "tool"}}),
        ("output_config", {"output_config": {"task_budget": {"type": "tokens", "total": 20_000}}}),
        *(("content", saying({"type": kind, "source": STORED})) for kind in ("image", "document")),
        *(("messages.0.content.1", saying({"type": kind})) for kind in ("image", "document", "tool_use")),
        ("messages.1.content.0", {"messages": [*HI, assistant([{"type": "tool_result"}])]}),
        (
            "messages.0.content.1.source.content",
            saying({"type": "document", "source": {"type": "content", "content": 7}}),
        ),
        (
            "messages.1.content.name",
            {"messages": [*HI, system([{"type": "tool_addition", "tool": {"definition": {"name": 7}}}])]},
        ),
    ],
}


@clause("FIT-26")
@on(REFUSED)
def test_what_a_translation_cannot_carry_is_named(route, provider):
    route.prove()

    replies = [(place, route.post(route.body() | fields)) for place, fields in REFUSED[route.route]]

    wrong = [f"{place}: {reply.summary}" for place, reply in replies if not names(reply, place.split("."))]
    assert wrong == [], "each gets a 400 that names it"
    assert provider.requests == [], "nothing reaches the provider"


@clause("FIT-26")
@configured(with_tools)
@needs("recipes", "client.responses")
def test_what_a_recipe_with_tools_cannot_take_is_named(router, provider):
    replies = [
        ("tools", router.chat("woollama/counter", tools=[TOOL])),
        ("tools", router.respond("woollama/counter", tools=[FLAT_TOOL])),
        ("tool_choice", router.respond("woollama/counter", tool_choice={"type": "web_search"})),
    ]

    assert [reply.summary for field, reply in replies if not names(reply, [field])] == [], "each is named"
    assert provider.requests == [], "nothing reaches the provider"
