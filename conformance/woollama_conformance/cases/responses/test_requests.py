from woollama_fixtures import refuses, says

from ...target.config import KEY
from .. import clause, configured, each, whole_and_streamed
from ..conversations import with_mcp_store
from ..messages import PICTURE, assistant, user
from . import CALL, LOOK, MODEL, OUTPUT, SCHEMA, TOOL, heard

FORMAT = {"type": "json_schema", "name": "count", "schema": SCHEMA, "strict": True}


def found(value, *path):
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return value


# The name to refuse it by, the request's fields, how to find it in the model's request, and what is found.
ASKED = {
    "instructions": (
        "instructions",
        {"instructions": "Be terse."},
        heard,
        [("system", "Be terse."), ("user", "hi")],
    ),
    "zero_temperature": ("temperature", {"temperature": 0}, lambda sent: sent.json.get("temperature"), 0),
    "top_p": ("top_p", {"top_p": 0.5}, lambda sent: sent.json.get("top_p"), 0.5),
    # Ollama ignores `max_completion_tokens`.
    "token_limit": (
        "max_output_tokens",
        {"max_output_tokens": 16},
        lambda sent: sent.json.get("max_tokens"),
        16,
    ),
    "json_schema": (
        "text",
        {"text": {"format": FORMAT}},
        lambda sent: found(sent.json, "response_format", "json_schema", "schema"),
        SCHEMA,
    ),
    "json_object": (
        "text",
        {"text": {"format": {"type": "json_object"}}},
        lambda sent: found(sent.json, "response_format", "type"),
        "json_object",
    ),
    "reasoning_effort": (
        "reasoning",
        {"reasoning": {"effort": "low"}},
        lambda sent: sent.json.get("reasoning_effort") or found(sent.json, "reasoning", "effort"),
        "low",
    ),
    "image": (
        "image",
        {"input": [LOOK]},
        lambda sent: found(sent.json, "messages", 0, "content", 1, "image_url", "url"),
        PICTURE,
    ),
    "tools": (
        "tool",
        {"tools": [TOOL]},
        lambda sent: [found(sent.json, "tools", 0, "function", key) for key in ("name", "parameters")],
        ["count", SCHEMA],
    ),
    "forced_tool": (
        "tool",
        {"tools": [TOOL], "tool_choice": {"type": "function", "name": "count"}},
        lambda sent: found(sent.json, "tool_choice", "function", "name"),
        "count",
    ),
    "one_call_at_a_time": (
        "tool",
        {"tools": [TOOL], "parallel_tool_calls": False},
        lambda sent: sent.json.get("parallel_tool_calls"),
        False,
    ),
    "function_output": (
        "function_call",
        {"input": [user("hi"), CALL, OUTPUT]},
        lambda sent: (heard(sent)[-1], found(sent.json, "messages", -1, "tool_call_id")),
        (("tool", "1 2 3"), "c1"),
    ),
}


@clause("RESP-8")
@each(
    "given",
    a_string="é 🙂\n",
    a_message=[user("é 🙂\n")],
    a_typed_message=[{"type": "message", **user("é 🙂\n")}],
)
def test_input_is_one_user_message(router, provider, given):
    provider.script(says("ok"))

    assert router.respond(MODEL, given).text == "ok"
    assert heard(provider.request) == [("user", "é 🙂\n")]


@clause("RESP-8")
@each("role", system="system", developer="developer")
def test_a_history_keeps_its_roles_and_order(router, provider, role):
    provider.script(says("ok"))
    answer = {"role": "assistant", "content": [{"type": "output_text", "text": "a1", "annotations": []}]}

    router.respond(MODEL, [{"role": role, "content": "s"}, user("u1"), answer, user("u2")])

    assert heard(provider.request) == [("system", "s"), ("user", "u1"), ("assistant", "a1"), ("user", "u2")]


@clause("RESP-8")
def test_every_text_part_reaches_the_model(router, provider):
    provider.script(says("ok"))

    router.respond(MODEL, [user([{"type": "input_text", "text": text} for text in ("one ", "two")])])

    assert [(role, text.split()) for role, text in heard(provider.request)] == [("user", ["one", "two"])]


@clause("RESP-8")
def test_a_responses_output_can_be_sent_back_as_input(router, provider):
    provider.script(says("a1"), says("a2"))

    output = router.respond(MODEL, "u1").response["output"]
    router.respond(MODEL, [user("u1"), *output, user("u2")])

    assert heard(provider.requests[-1]) == [("user", "u1"), ("assistant", "a1"), ("user", "u2")]


@clause("RESP-8")
def test_null_content_is_refused_or_says_nothing(router, provider):
    provider.script(says("ok"))

    if router.respond(MODEL, [user(None), user("hi")]).status not in range(400, 500):
        assert "".join(text for _, text in heard(provider.request)) == "hi"


@clause("RESP-30")
@whole_and_streamed
def test_a_provider_from_the_config_is_served(router, provider, stream):
    provider.script(says("ok"))

    assert router.respond("fake/org/m:7b", stream=stream).text == "ok"
    sent = provider.request
    assert (sent.path, sent.json["model"]) == ("/fake/v1/chat/completions", "org/m:7b")
    assert sent.headers.get("authorization") == f"Bearer {KEY}"


@clause("RESP-9")
@configured(with_mcp_store)
def test_a_built_in_providers_new_address_is_used(router, provider):
    provider.script(says("ok"))

    assert (router.respond(MODEL).text, provider.request.path) == ("ok", "/ollama/v1/chat/completions")


@clause("RESP-11")
@each("name, fields, find, expected", **ASKED)
def test_a_field_is_honoured_or_refused_by_name(router, provider, name, fields, find, expected):
    provider.script(says("ok"))

    if not router.respond(MODEL, **fields).refuses(name):
        assert find(provider.request) == expected


@clause("RESP-24")
def test_every_setting_is_honoured(router, provider):
    provider.always(says("ok"))

    for _, fields, find, expected in ASKED.values():
        assert router.respond(MODEL, **fields).text == "ok"
        assert find(provider.requests[-1]) == expected


@clause("RESP-24")
def test_settings_reach_ollamas_own_api(router, provider):
    provider.script(says("{}"))
    fields = {"instructions": "s", "max_output_tokens": 16, "temperature": 0, "text": {"format": FORMAT}}

    router.respond(MODEL, [LOOK], options={"num_ctx": 8192}, **fields)

    sent = provider.request.json
    assert sent["options"] == {"num_ctx": 8192, "num_predict": 16, "temperature": 0}
    assert (sent.get("format"), sent["messages"][-1].get("images")) == (SCHEMA, ["QUJD"])
    assert heard(provider.request) == [("system", "s"), ("user", "look")]


@clause("RESP-22")
@whole_and_streamed
def test_a_context_size_takes_ollamas_own_api(router, provider, stream):
    provider.script(says("o", "k"))

    reply = router.respond(MODEL, options={"num_ctx": 8192}, stream=stream)

    if not reply.refuses("num_ctx"):
        assert (provider.request.path, found(provider.request.json, "options", "num_ctx")) == (
            "/api/chat",
            8192,
        )
        assert reply.text == "ok"


@clause("RESP-12")
@each(
    "fields",
    a_file={"input": [user([{"type": "input_file", "file_id": "file-unknown"}])]},
    an_item={"input": [{"type": "item_reference", "id": "msg_unknown"}, user("hi")]},
    a_prompt={"prompt": {"id": "pmpt_unknown"}},
)
def test_a_reference_to_nothing_is_refused(router, provider, fields):
    provider.always(says("ok"))

    assert router.respond(MODEL, **fields).ending == "failure"


@clause("RESP-27")
@each(
    "name, value",
    background=("background", True),
    moderation=("moderation", {"model": "omni-moderation-latest"}),
    no_tool_calls=("max_tool_calls", 0),
    logprobs_by_count=("top_logprobs", 3),
    a_stored_prompt=("prompt", {"id": "pmpt_1"}),
    compaction=("context_management", [{"type": "compaction"}]),
    hosted_tool=("tools", [{"type": "web_search"}]),
    logprobs=("include", ["message.output_text.logprobs"]),
    allowed_tools=("tool_choice", {"type": "allowed_tools", "mode": "auto", "tools": []}),
    unknown_format=("text", {"format": {"type": "grammar"}}),
    twin_tools=("tools", [TOOL, TOOL]),
    chat_messages=("messages", [user("hi")]),
)
def test_the_impossible_is_refused_by_name(router, provider, name, value):

    reply = router.respond(MODEL, **{name: value})

    assert (reply.refuses(name), provider.requests) == (True, [])


@clause("RESP-27")
def test_a_coding_agents_usual_fields_are_accepted_and_kept_from_the_model(router, provider):
    provider.script(says("ok"))
    idle = {"include": ["reasoning.encrypted_content"], "prompt_cache_key": "k", "truncation": "disabled"}
    idle |= {"store": False, "background": False, "reasoning": {"summary": "auto"}, "metadata": {"a": "b"}}

    reply = router.respond(MODEL, [{"type": "reasoning", "id": "rs_1", "summary": []}, user("hi")], **idle)

    assert (reply.text, heard(provider.request)) == ("ok", [("user", "hi")])
    # The others are fields of a chat request too. These a strict provider would refuse.
    assert {"include", "truncation", "background"} & provider.request.json.keys() == set()


@clause("RESP-20")
@each(
    "body",
    not_json=b'{"model": ',
    not_an_object=b"[]",
    no_model=b'{"input": "hi"}',
    a_number_as_model=b'{"model": 7, "input": "hi"}',
    a_number_as_input=b'{"model": "ollama/m", "input": 7}',
    a_number_as_item=b'{"model": "ollama/m", "input": [7]}',
    unknown_provider=b'{"model": "nobody/m", "input": "hi"}',
    unknown_recipe=b'{"model": "woollama/nothing", "input": "hi", "stream": true}',
)
def test_a_bad_request_is_the_clients_fault(router, provider, body):
    provider.always(says("ok"))

    assert router.post("/v1/responses", content=body).status in range(400, 500)
    assert provider.requests == []


@clause("RESP-19")
def test_a_refusal_keeps_its_status_and_message(router, provider):
    provider.always(refuses(429, "E1"))

    reply = router.respond(MODEL)

    assert reply.status == 429
    assert "E1" in reply.error["message"]


@clause("RESP-19")
def test_a_refusal_of_a_stream_keeps_its_message(router, provider):
    provider.always(refuses(400, "E1"))

    assert "E1" in router.respond(MODEL, stream=True).failure


@clause("RESP-29")
def test_a_response_repeats_its_settings(router, provider):
    provider.script(says("ok"))
    fields = {"instructions": "s", "max_output_tokens": 16, "temperature": 0.5, "top_p": 0.25}
    fields |= {"tool_choice": "none", "parallel_tool_calls": False, "metadata": {"a": "b"}}

    response = router.respond(MODEL, tools=[TOOL], **fields).response

    assert {name: response.get(name) for name in fields} == fields


@clause("RESP-24")
def test_an_earlier_answer_gains_nothing_on_its_way(router, provider):
    provider.script(says("ok"))

    router.respond(MODEL, [user("u1"), assistant("a1"), user("u2")])

    earlier = provider.request.json["messages"][1]
    assert {name for name, value in earlier.items() if value} == {"role", "content"}
