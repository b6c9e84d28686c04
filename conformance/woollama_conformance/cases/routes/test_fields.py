"""What becomes of each field that only some dialects have: it is left out, or sent in another spelling."""

from woollama_fixtures import refuses, says

from ...oracle.data import at
from ...routes import Route
from .. import clause, needs
from ..messages import HI, PICTURE, assistant, image_part, system, text_part, user
from . import on
from .full_requests import FULL, FUNCTION, SCHEMA

pytestmark = needs("woollama.config")

LABELS = {"prompt_cache_key": "k", "safety_identifier": "s", "service_tier": "flex", "user": "u"}
CACHING = {"prompt_cache_options": {"ttl": "30m"}, "prompt_cache_retention": "24h"}
METADATA = {"metadata": {"user_id": "u"}}
ONE_ANSWER = {"n": 1, "logprobs": False, "top_logprobs": 0, "modalities": ["text"], "audio": None}
IDLE_IN_CHAT = {
    **ONE_ANSWER,
    **CACHING,
    "functions": [],
    "function_call": "none",
    "logit_bias": {},
    "prediction": {"type": "content", "content": "ok"},
    "response_format": {"type": "text"},
    "store": True,
}
NO_PENALTIES = {"frequency_penalty": 0, "presence_penalty": 0}
IDLE_IN_RESPONSES = {
    **LABELS,
    **CACHING,
    **METADATA,
    **{name: {} for name in ("access_programs", "background_options", "prompt", "storage_routing")},
    **{name: [] for name in ("context_management", "messages", "tools")},
    **dict.fromkeys(["image", "moderation"], ""),
    "client_metadata": {"window": "w"},
    "include": ["reasoning.encrypted_content"],
    "parallel_tool_calls": False,
    "reasoning": {"mode": "standard", "summary": "auto"},
    "tool_choice": "auto",
    "top_logprobs": 0,
    "truncation": "disabled",
}
IDLE_IN_MESSAGES = {
    **METADATA,
    "cache_control": {"type": "ephemeral"},
    "container": None,
    "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
    "diagnostics": {"previous_message_id": None},
    "mcp_servers": [],
    "service_tier": "auto",
    "speed": "fast",
    "stop_sequences": [],
    "system": "x-anthropic-billing-header: cc_version=2;",
    "tool_choice": {"type": "none"},
}
NULLS = {
    client: dict.fromkeys([*full.keys() - {"messages", "input", "max_tokens", "stream"}, "seed", "own"])
    for client, full in FULL.items()
}
"""A null for each optional field, and for two that only some providers know."""
LEFT_OUT = {
    Route("chat", "chat", recipe=True): {"tool_choice": "auto", "parallel_tool_calls": True, "stop": []},
    Route("responses", "ollama"): IDLE_IN_RESPONSES
    | {"text": {"format": {"type": "text"}, "verbosity": "low"}},
    Route("messages", "responses"): IDLE_IN_MESSAGES | {"tool_choice": None},
    Route("messages", "ollama"): IDLE_IN_MESSAGES,
    Route("chat", "responses"): IDLE_IN_CHAT | NO_PENALTIES,
    Route("chat", "messages"): IDLE_IN_CHAT | NO_PENALTIES | LABELS | METADATA | {"verbosity": "medium"},
    Route("chat", "ollama"): IDLE_IN_CHAT | LABELS | METADATA | {"tool_choice": "auto"},
    Route("responses", "chat"): IDLE_IN_RESPONSES,
    Route("responses", "messages"): IDLE_IN_RESPONSES | {"text": {"verbosity": "low"}},
    Route("messages", "chat"): IDLE_IN_MESSAGES,
}


@clause("FIT-27")
@on(LEFT_OUT)
def test_what_cannot_change_the_answer_is_left_out(route, provider):
    provider.always(says("ok"))

    body = route.body()
    bodies = [body, body | LEFT_OUT[route.route], NULLS[route.route.client] | body]

    texts = [route.post(each).result.text for each in bodies]

    assert texts == ["ok"] * 3, "the request is served with these fields as without them"
    plain, fuller, with_nulls = (request.json for request in provider.requests)
    assert fuller == plain, "the provider gets the same request"
    assert with_nulls == plain, "a null is the same as no value"


def unchanged(fields, place=""):
    return fields, {place + name: value for name, value in fields.items()}


def attached(key, *parts):
    return {key: [user(list(parts))]}


def effort(word, **more):
    return {"reasoning_effort": word, **more}


def with_a_budget(tokens):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}, "max_tokens": 20_000}


PDF, LINK = "data:application/pdf;base64,QUJD", "https://files.invalid/a"
FILE = {"type": "file", "file": {"file_data": PDF}}
AUDIO = {"type": "input_audio", "input_audio": {"data": "QUJD", "format": "wav"}}
INLINE = {"type": "base64", "media_type": "application/pdf", "data": "QUJD"}
OLLAMAS_OPTIONS = {
    **dict.fromkeys(("seed", "num_keep", "num_predict", "repeat_last_n", "top_k"), 3),
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "min_p", "repeat_penalty", "typical_p"), 0.5),
}
OLLAMAS_FIELDS = {"format": "json", "keep_alive": "5m", "shift": True, "think": True, "truncate": False}
ANTHROPICS_FIELDS = {
    "cache_control": {"type": "ephemeral", "ttl": "1h"},
    "inference_geo": "us",
    "output_config": {"effort": "max"},
    "stop_sequences": ["END"],
    "thinking": {"type": "disabled"},
    "top_k": 3,
}
OPEN = {"type": "object", "properties": {}}
LITERALS = {"type": "object", "properties": {"a": {"const": OPEN}, "b": {"enum": [OPEN]}}}
NAMED_LIKE_A_KEYWORD = {"type": "object", "properties": {"enum": OPEN}}
PLAIN_TYPES = {name: {"type": name, "title": "T"} for name in ("string", "number", "integer", "boolean")}
LISTED = {"type": "array", "description": "Some.", "items": {"type": "string", "enum": ["a"]}}
CLOSED = {
    "type": "object",
    "properties": PLAIN_TYPES | {"list": LISTED},
    "required": [*PLAIN_TYPES, "list"],
    "additionalProperties": False,
}
OLDER = "fake-messages/claude-haiku-4-5"
BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24_000}
FIRST_PART = "messages.0.content.0"
ZEROS = {"temperature": 0, "top_p": 0}
ANY_JSON = {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {}}}}
CACHED = {"cache_control": {"type": "ephemeral"}}
ODD_DETAILS = {"reasoning_details": ["own", {"type": "reasoning.text", "text": "hm"}]}
UNANSWERED = [{"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"} for id in "xy"]

RESPELLED = {
    Route("chat", "chat", recipe=True): [
        unchanged({"tools": [{"type": "function", "function": FUNCTION}], "own": 0}),
        unchanged(ZEROS | ANY_JSON),
        (
            {"messages": [*HI, assistant("a") | ODD_DETAILS, *HI]},
            {"messages.2.reasoning_details": ODD_DETAILS["reasoning_details"]},
        ),
        unchanged({"tool_choice": {"type": "own"}, "response_format": {"type": "json_object", "own": 1}}),
        (
            attached("messages", image_part() | {"image_url": PICTURE}),
            {"messages.1.content.0.image_url": PICTURE},
        ),
    ],
    Route("chat", "responses"): [
        unchanged(LABELS | METADATA | ZEROS),
        (ANY_JSON, {"text.format.type": "json_schema", "text.format.schema": {}}),
        (attached("messages", text_part("") | CACHED, text_part("a")), {"input.0.content.0.text": "a"}),
        ({"messages": [user("")]}, {"input.0.content": [{"type": "input_text", "text": ""}]}),
        ({"verbosity": "low"}, {"text.verbosity": "low"}),
        ({"reasoning": {"effort": "high"}}, {"reasoning.effort": "high"}),
        ({"reasoning": {"enabled": True}}, {"reasoning.effort": "medium"}),
        ({"reasoning": {"enabled": False}}, {"reasoning.effort": "none"}),
        (attached("messages", FILE), {"input.0.content.0.file_data": PDF}),
        (
            attached("messages", {"type": "image_url", "image_url": PICTURE}),
            {"input.0.content.0.image_url": PICTURE},
        ),
    ],
    Route("chat", "messages"): [
        unchanged(ANTHROPICS_FIELDS),
        *(unchanged({name: 0}) for name in ZEROS),
        (ANY_JSON, {"output_config.format.schema": {}}),
        (effort("low", output_config={"effort": "max"}), {"output_config.effort": "max"}),
        (
            {"messages": [system([text_part("a") | CACHED, text_part("b")]), *HI]},
            {"system.0.text": "a", "system.1.text": "b"},
        ),
        ({}, {"max_tokens": 32_000}),
        (effort("none"), {"thinking": {"type": "disabled"}, "output_config": None}),
        (
            effort("minimal"),
            {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config.effort": "low"},
        ),
        *((effort(word, model=OLDER), {"thinking.budget_tokens": each}) for word, each in BUDGETS.items()),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": LITERALS}}},
            {"output_config.format.schema": LITERALS | {"additionalProperties": False}},
        ),
        (
            {
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"name": "a", "schema": NAMED_LIKE_A_KEYWORD},
                }
            },
            {"output_config.format.schema.properties.enum": OPEN | {"additionalProperties": False}},
        ),
        (
            attached("messages", {"type": "file", "file": {"file_data": PDF, "filename": "a.pdf"}}),
            {FIRST_PART: {"type": "document", "source": INLINE, "title": "a.pdf"}},
        ),
        *(
            (attached("messages", image_part(url)), {f"{FIRST_PART}.source": {"type": "url", "url": url}})
            for url in (LINK, "http://files.invalid/a")
        ),
        (
            {"messages": [*HI, assistant([{"type": "refusal", "refusal": "No."}]), *HI]},
            {"messages.1.content": [text_part("No.")]},
        ),
    ],
    Route("chat", "ollama"): [
        unchanged(OLLAMAS_OPTIONS, "options."),
        unchanged(OLLAMAS_FIELDS),
        unchanged(ZEROS, "options."),
        ({"options": {"stop": "END"}}, {"options.stop": ["END"]}),
        *(
            (effort(word), {"think": each})
            for word, each in [("none", False), ("minimal", "low"), ("ultra", "max")]
        ),
        (attached("messages", image_part("data:image/png,%41BC")), {"messages.0.images": ["QUJD"]}),
        ({"messages": [user("a") | {"images": ["QUJD"]}]}, {"messages.0.images": ["QUJD"]}),
        (
            {"messages": [user([image_part()]) | {"images": ["REVG"]}]},
            {"messages.0.images": ["QUJD", "REVG"]},
        ),
    ],
    Route("responses", "chat"): [
        unchanged({"seed": 3, "stop": ["END"], "reasoning_effort": "low"}),
        ({"text": {"verbosity": "low"}}, {"verbosity": "low"}),
        unchanged(ZEROS),
        ({"text": {"format": {"type": "json_schema", "name": "a", "schema": {}}}}, ANY_JSON),
        (
            {"input": [*HI, *UNANSWERED, *HI]},
            {"messages.2.tool_call_id": "x", "messages.3.tool_call_id": "y"},
        ),
        (
            {"tools": [{"type": "function", "name": "f", "parameters": CLOSED}]},
            {"tools.0.function.strict": True},
        ),
        (attached("input", AUDIO, FILE), {"messages.0.content": [AUDIO, FILE]}),
        (attached("input", {"type": "text", "text": "a"}), {"messages.0.content": "a"}),
        (
            attached("input", {"type": "input_file", "file_data": "QUJD"}),
            {f"{FIRST_PART}.file.file_data": PDF},
        ),
        (
            attached("input", {"type": "input_file", "file_data": "QUJD", "filename": "a.txt"}),
            {f"{FIRST_PART}.file": {"filename": "a.txt", "file_data": "data:text/plain;base64,QUJD"}},
        ),
    ],
    Route("responses", "messages"): [
        (
            {"input": [*HI, assistant([{"type": "refusal", "refusal": "No."}]), *HI]},
            {"messages.1.content": [text_part("No.")]},
        ),
        unchanged({"max_tokens": 9}),
        ({"max_output_tokens": 1}, {"max_tokens": 1}),
        (
            attached("input", {"type": "input_file", "file_url": LINK, "filename": "a.pdf"}),
            {FIRST_PART: {"type": "document", "source": {"type": "url", "url": LINK}, "title": "a.pdf"}},
        ),
    ],
    Route("messages", "chat"): [
        unchanged({"top_k": 3} | ZEROS),
        ({"thinking": {"type": "disabled"}}, {"reasoning_effort": "none"}),
        *(
            (with_a_budget(tokens), {"reasoning_effort": word})
            for tokens, word in [(4095, "low"), (4096, "medium"), (16383, "medium"), (16384, "high")]
        ),
        (with_a_budget(1024) | {"output_config": {"effort": "high"}}, {"reasoning_effort": "high"}),
        (
            attached("messages", {"type": "document", "source": INLINE}),
            {f"{FIRST_PART}.file": {"filename": "document.pdf", "file_data": PDF}},
        ),
        (
            attached(
                "messages",
                {
                    "type": "document",
                    "source": {"type": "content", "content": "c"},
                    "title": "a",
                    "context": "b",
                },
            ),
            {"messages.0.content": list(map(text_part, "abc"))},
        ),
        (
            {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
            {"response_format.json_schema.strict": True},
        ),
    ],
    Route("messages", "responses"): [
        (
            attached("messages", {"type": "document", "source": {"type": "url", "url": LINK}}),
            {"input.0.content.0": {"type": "input_file", "file_url": LINK}},
        ),
    ],
    Route("messages", "ollama"): [({"options": {}, "num_ctx": 512}, {"options.num_ctx": 512})],
}
"""The fields of a request, each time with what the provider then gets at some dotted paths."""


@clause("FIT-28")
@on(RESPELLED)
def test_a_field_arrives_in_the_providers_spelling(route, provider):
    provider.always(says("{}"))

    for fields, expected in RESPELLED[route.route]:
        assert route.post(route.body() | fields).result.error is None, (
            f"it is served with {', '.join(fields)}"
        )

        steps = {
            path: [int(step) if step.isdigit() else step for step in path.split(".")] for path in expected
        }
        sent = {path: at(provider.requests[-1].json, steps[path]) for path in expected}
        assert sent == expected, "the provider gets it in its own spelling"


@clause("FIT-35")
@on([Route("messages", provider) for provider in ("chat", "responses", "ollama")])
def test_a_hint_to_think_is_left_out_for_a_model_that_refuses_it(route, provider):
    def without_thinking(request):
        is_asked = request.prompt.settings.reasoning_effort
        return refuses(400, "this model does not support thinking") if is_asked else says("ok")

    provider.always(without_thinking)

    assert route.post(route.body() | with_a_budget(1024)).result.text == "ok", "the model answers"
    assert len(provider.requests) == 2, "it is asked to think first, and then once more"
