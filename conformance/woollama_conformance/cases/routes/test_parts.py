"""Each kind of part that a client may send, in each place where it may stand."""

from woollama_fixtures import says

from ...oracle.data import at
from ...routes import Route
from .. import clause, needs
from ..messages import HI, assistant, image_part, system, text_part, tool_round, user
from . import EVERY_ROUTE, on
from .test_histories import called, output, result, use
from .test_offers import sent_for

pytestmark = needs("woollama.config", "extras.hardening")

DATA, LINK = "TWFya2Vk", "https://files.invalid/marked"
JPEG, PDF = f"data:image/jpeg;base64,{DATA}", f"data:application/pdf;base64,{DATA}"


def block(kind, media_type=None):
    inline = {"type": "base64", "media_type": media_type, "data": DATA}
    return {"type": kind, "source": inline if media_type else {"type": "url", "url": LINK}}


ATTACHMENTS = {
    "chat": [
        image_part(JPEG),
        image_part(LINK),
        {"type": "file", "file": {"file_data": PDF, "filename": "marked.pdf"}},
    ],
    "responses": [
        {"type": "input_image", "image_url": JPEG},
        {"type": "input_image", "image_url": LINK},
        {"type": "input_file", "file_data": PDF, "filename": "marked.pdf"},
    ],
    "messages": [
        block("image", "image/jpeg"),
        block("image"),
        block("document", "application/pdf") | {"title": "marked.pdf"},
    ],
}
TRACES = [[DATA, "image/jpeg"], [LINK], [DATA, "application/pdf", "marked.pdf"]]
"""What the provider's request has to hold for each of those attachments."""


def in_a_question_and_in_a_result(client, parts):
    if client == "responses":
        return {"input": [user(parts)]}, {"input": [*HI, called("f"), output(parts)]}
    answered = (
        tool_round("f", "{}", parts) if client == "chat" else [assistant([use("f")]), user([result(*parts)])]
    )
    return {"messages": [user(parts)]}, {"messages": [*HI, *answered]}


@clause("FIT-28")
@on([route for route in EVERY_ROUTE if not route.may_relay])
def test_an_attachment_arrives_whole_from_a_question_and_from_a_result(route, provider):
    client, dialect = route.route.client, route.route.provider
    provider.always(says("ok"))

    for part, traces in zip(ATTACHMENTS[client], TRACES, strict=True):
        for fields in in_a_question_and_in_a_result(client, [part, part]):
            if dialect == "ollama" and "image/jpeg" not in traces:
                assert route.post(route.body() | fields).status == 400, "Ollama takes no link and no file"
                continue
            sent = sent_for(route, provider, **fields)
            counts = [str(sent).count(trace) for trace in (traces[:1] if dialect == "ollama" else traces)]
            assert set(counts) == {2}, "both copies arrive, with their media type and their name"
            results = [each for each in sent.get("messages", ()) if each["role"] == "tool"]
            assert traces[0] not in str(results), "a result that can only be text holds no attachment"


@clause("FIT-28")
@on([route for route in EVERY_ROUTE if route.client == "messages" and route.provider != "messages"])
def test_the_model_sees_what_each_block_of_anthropic_says(route, provider):
    blocks = [
        {"type": "search_result", "source": "Mark1", "content": [text_part("Mark2")], "cache_control": {}},
        {
            "type": "document",
            "source": {"type": "text", "data": "Mark3"},
            "title": "Mark4",
            "context": "Mark5",
        },
        {"type": "tool_reference", "tool_name": "Mark6"},
    ]
    places = [
        *in_a_question_and_in_a_result("messages", blocks),
        {"messages": [*HI, assistant(blocks), *HI]},
        {"messages": [*HI, system(blocks)]},
        {"system": blocks},
    ]

    for fields in places:
        sent = str(sent_for(route, provider, **fields))
        assert [sent.count(f"Mark{number}") for number in range(1, 7)] == [1] * 6, "each text is shown once"
        assert "cache_control" not in sent, "a cache mark is not shown"


CACHED = {"cache_control": {"type": "ephemeral"}}
CHAT_PARTS = [
    text_part("a") | CACHED,
    image_part(detail="low") | CACHED,
    image_part(detail="high"),
    {"type": "file", "file": {"file_id": "file_1"}},
    {"type": "input_audio", "input_audio": {"data": DATA, "format": "wav"}},
]
_CALLED, _ANSWERED = tool_round("f", '{"a":  1.0}', "rain", saying="b")
CHAT_TURNS = [
    user(CHAT_PARTS) | {"name": "Ann"},
    assistant([{"type": "refusal", "refusal": "No."}]),
    user(""),
    _CALLED,
    _ANSWERED | {"name": "f"},
]
CITED = block("document", "application/pdf") | {"citations": {"enabled": True}, "context": "c"}
STORED = {"type": "image", "source": {"type": "file", "file_id": "file_1"}}
MESSAGES_TURNS = [
    user([CITED, STORED]),
    assistant([text_part("a"), use("f"), text_part("b"), use("g", "b")]),
    user([result(CITED, is_error=True), result("rain", id="b"), text_part("c")]),
]
MESSAGES_SETTINGS = {
    "thinking": {"type": "adaptive", "display": "omitted"},
    "cache_control": {"type": "ephemeral", "ttl": "1h"},
    "metadata": {"user_id": "u"},
    "service_tier": "standard_only",
    "inference_geo": "us",
}
RESPONSES_TURNS = [
    user([{"type": "input_image", "image_url": JPEG, "detail": "low"}]) | {"type": "message"},
    {"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "hm"}]},
    called("f"),
    assistant([{"type": "output_text", "text": "a", "annotations": []}]) | {"type": "message"},
    called("g", "b"),
    output(""),
    output([{"type": "input_text", "text": "rain"}, {"type": "input_file", "file_url": LINK}], "b"),
]
OWN = {
    "chat": ("messages", CHAT_TURNS, {}),
    "messages": ("messages", MESSAGES_TURNS, MESSAGES_SETTINGS),
    "responses": ("input", RESPONSES_TURNS, {}),
}


@clause("FIT-28")
@on([Route(dialect, dialect, recipe=True) for dialect in OWN])
def test_a_recipe_keeps_what_only_its_providers_dialect_has(route, provider):
    field, turns, settings = OWN[route.route.client]

    sent = sent_for(route, provider, **{field: turns}, **settings)

    assert sent[field][-len(turns) :] == turns, "the turns arrive as the client wrote them"
    assert {name: sent.get(name) for name in settings} == settings, "so do the settings"


@clause("FIT-28")
@on([Route("responses", "chat"), *(Route("chat", each) for each in ("messages", "responses", "ollama"))])
def test_alternatives_at_the_root_are_merged_and_described(route, provider):
    branches = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("path", "url")]
    function = {"name": "f", "parameters": {"description": "One place.", "oneOf": branches}}
    tool = function if route.route.client == "responses" else {"function": function}

    sent_for(route, provider, tools=[{"type": "function", **tool}])

    schema = provider.prompt.functions[0].parameters
    assert (schema.get("type"), "oneOf" in schema) == ("object", False), "the root is a plain object"
    assert [at(schema, ["properties", name, "type"]) for name in ("path", "url")] == ["string"] * 2
    words = f"{provider.prompt.functions[0].description} {schema.get('description')}"
    assert [each for each in ("One place.", "path", "url") if each not in words] == [], "the model is told"
