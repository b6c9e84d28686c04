import json
import re
from codecs import BOM_UTF8
from itertools import repeat

from woollama_fixtures import STALL, Response, json_response, refuses, says
from woollama_fixtures.http import SSE

from ...target import Config, recipe
from .. import clause, configured, each
from ..messages import CHAT, HI, tool_round, user
from ..streams import DONE, event
from .raw import nested, post_raw
from .setups import many_providers

MEGABYTE = 1 << 20


def with_header(value):
    return json.dumps(
        {"mcpServers": {"s": {"url": "http://localhost:1", "headers": {"Authorization": value}}}}
    )


@clause("HARD-1")
def test_a_variables_value_stays_text(target):
    value = 'a", "b\\n ${OTHER} é'

    router = target.start(Config({"vars": {"models": ["${AWKWARD}", "${unclosed"]}}, env={"AWKWARD": value}))

    assert [id for id in router.models() if id.startswith("vars/")] == [f"vars/{value}", "vars/${unclosed"]


@clause("HARD-2")
@each(
    "name, text, mentions",
    missing_comma=("mcp.json", '{\n\n\n\n\n\n"mcpServers": {} "_a": 1}', ["mcp.json", "7"]),
    wrong_type=("recipes.toml", '[recipes.r]\ninferencer = "fake/m"\ntools = 7\n', ["recipes.toml", "tools"]),
    misspelt_key=("inferencers.toml", '[inferencers.ollama]\nmodles = ["m"]\n', ["modles"]),
    no_scheme=("inferencers.toml", '[inferencers.x]\nbase_url = "localhost:1"\n', ["base_url"]),
    a_slash=("inferencers.toml", '[inferencers."a/b"]\nbase_url = "http://localhost:1"\n', ["a/b"]),
    not_utf8=("recipes.toml", "[recipes]".encode("utf-16"), ["recipes.toml"]),
    a_bare_tool=("recipes.toml", '[recipes.r]\ninferencer = "fake/m"\ntools = ["lonely"]\n', ["lonely"]),
    an_unknown_store=("mcp.json", '{"mcpServers": {}, "conversationStore": "attic"}', ["attic"]),
    a_blank_header=("mcp.json", with_header("Bearer ${UNSET:-}"), ["Authorization"]),
    a_header_of_two_lines=("mcp.json", with_header("Bearer a\nb"), ["Authorization"]),
    absurd_nesting=("mcp.json", '{"mcpServers": {"s": {"args": ' + nested(900) + "}}}", ["mcp.json"]),
    text_for_a_table=("mcp.json", '{"mcpServers": {"terse": "true"}}', ["terse"]),
)
def test_a_fault_in_config_is_explained(target, name, text, mentions):
    target.write(name, text)

    said = target.run("check-config").output.replace(str(target.config_dir), "")

    assert [word for word in mentions if word not in said] == []
    assert "Traceback" not in said


@clause("HARD-2")
def test_a_folder_in_place_of_a_file_is_explained(target):
    (target.config_dir / "mcp.json").unlink()
    (target.config_dir / "mcp.json").mkdir()

    process = target.run("check-config")

    assert process.status != 0, "check-config fails"
    assert re.findall(r"mcp\.json|Traceback", process.output)[:1] == ["mcp.json"], "it names the file"


@clause("HARD-3")
def test_byte_order_marks_are_ignored(target):
    for file in target.config_dir.iterdir():
        file.write_bytes(BOM_UTF8 + file.read_bytes())

    assert {"fake/m", "woollama/plain"} <= set(target.start().models())


@clause("HARD-4")
def test_a_terabyte_is_refused_before_it_is_read(router):
    with post_raw(router, f"content-length: {1 << 40}") as connection:
        assert connection.recv(10) == b"HTTP/1.1 4"
    assert "fake/m" in router.models()


@clause("HARD-4")
@each("model", passthrough="fake/m", recipe="woollama/plain")
def test_absurd_nesting_is_refused(router, provider, model):
    body = json.dumps({"model": model, "messages": HI, "deep": 0}).replace("0}", nested(100_000) + "}")

    assert router.post(CHAT, content=body.encode()).status in range(400, 500)
    assert provider.requests == []
    assert "fake/m" in router.models()


@clause("HARD-5")
@each(
    "model, fields",
    passthrough=("fake/m", {}),
    recipe=("woollama/plain", {}),
    native_ollama=("ollama/m", {"options": {"num_ctx": 512}}),
)
def test_an_endless_event_is_given_up_on(router, provider, model, fields):
    provider.script(Response([b'data: {"text": "', *repeat(b"a" * MEGABYTE, 256)], headers=SSE))

    reply = router.chat(model, stream=True, **fields)

    assert reply.ending == "failure"
    provider.wait_for_disconnect()


@clause("HARD-6")
@each("model", passthrough="fake/m", recipe="woollama/plain")
def test_a_slow_reader_holds_back_its_provider(router, provider, model):
    chunk = event({"delta": {"content": "a" * (MEGABYTE // 4)}})
    provider.script(Response(repeat(chunk, 512), headers=SSE))
    provider.always(says("ok"))
    body = json.dumps({"model": model, "messages": HI, "stream": True}).encode()

    with post_raw(router, f"content-length: {len(body)}", body):
        provider.wait_for_requests()
        flood, taken = provider.requests[0], -1
        # Each request lets time pass, in which the router could read more of the flood. Stop when it reads no
        # more.
        while len(flood.sent) > taken:
            taken = len(flood.sent)
            assert [router.chat("fake/m").text for _ in range(5)] == ["ok"] * 5

    assert taken < 256, "the router stops reading before 256 of the 512 chunks"


@clause("HARD-7")
def test_the_log_holds_no_content_and_no_escapes(target, provider):
    router = target.start()
    provider.always(says("the-answer"))

    reply = router.chat("fake/\x1b[2Jm\nforged", "the-prompt")
    router.get("/\u009b%1b[2J\u2028\u202e\u2066")
    router.process.end()

    assert reply.text == "the-answer"
    unwanted = ["the-prompt", "the-answer", "\x1b[2J", "\nforged", *"\x9b\u2028\u202e\u2066"]
    assert [text for text in unwanted if text in router.process.output] == []


@clause("HARD-8")
@each(
    "field, value",
    stream=("stream", "yes"),
    max_tokens=("max_tokens", "many"),
    temperature=("temperature", []),
    tools=("tools", {"name": "f"}),
    a_nameless_tool=("tools", [{"type": "function", "function": {}}]),
    stream_options=("stream_options", 7),
    response_format=("response_format", "json"),
    a_message_that_is_text=("messages", ["hi"]),
    an_unknown_role=("messages", [{"role": "wizard", "content": "hi"}]),
    numeric_content=("messages", [user(7)]),
    no_content=("messages", [{"role": "user"}]),
    a_result_of_no_call=("messages", [{"role": "tool", "content": "hi"}]),
    no_message=("messages", []),
)
def test_a_field_of_the_wrong_type_is_named(router, provider, field, value):
    valid = {"model": "ollama/m", "messages": HI, "options": {"num_ctx": 512}}

    reply = router.post(CHAT, valid | {field: value})

    assert reply.rejects(field, control=valid), reply.summary
    assert provider.requests == []


@clause("HARD-9")
@each("body", no_choices={}, an_error={"error": {"message": "E1", "type": "api_error"}}, a_list=[])
def test_a_200_without_a_choice_is_a_failure(router, provider, body):
    provider.always(json_response(body))

    assert router.chat("fake/m").ending == "failure"


@clause("HARD-10")
def test_an_unknown_path_and_a_wrong_method_get_an_error_object(router):
    assert router.get("/v1/no-such-route").error["message"] != ""
    assert router.delete("/v1/models").error["message"] != ""


@clause("HARD-8")
def test_a_context_size_that_is_no_number_is_named(router, provider):
    reply = router.chat("ollama/m", options={"num_ctx": "large"})

    assert reply.rejects("num_ctx"), reply.summary
    assert provider.requests == [], "nothing reaches the provider"


@clause("HARD-11")
def test_one_model_is_fetched(router):
    assert router.openai.models.retrieve("woollama/plain").id == "woollama/plain"
    assert router.get("/v1/models/woollama/nothing").status == 404


@clause("HARD-12")
@each(
    "name, value",
    address=("WOOLLAMA_ADDRESS", "127.0.0.1:65536"),
    not_a_number=("WOOLLAMA_TOOL_TIMEOUT", "nan"),
    runtime_folder=("XDG_RUNTIME_DIR", "/dev/null/run"),
    time_limit=("WOOLLAMA_TOOL_TIMEOUT", "5m"),
)
def test_a_malformed_variable_is_named(target, name, value):
    process = target.spawn(env={name: value})

    assert process.wait(target.launch.time_to_start) != 0
    assert re.findall(f"{name}|Traceback", process.output)[:1] == [name]


@clause("HARD-28")
def test_check_config_names_what_will_not_work(target):
    target.configure(Config(recipes={"r": recipe("stranger/m", ["nowhere.ping"])}))

    said = target.run("check-config").output

    assert [word for word in ("stranger", "nowhere.ping") if word not in said] == []


@clause("HARD-15")
def test_an_image_is_streamed_or_that_is_refused(router, provider):
    provider.script(Response(b'data: {"type": "image_generation.completed"}\n\n', headers=SSE))

    reply = router.post("/v1/images/generations", {"model": "fake/m", "prompt": "hi", "stream": True})

    if not reply.refuses("stream"):
        assert [event.json["type"] for event in reply.events] == ["image_generation.completed"]


@clause("HARD-15")
def test_tools_on_a_patterns_run_are_offered_or_refused(router, provider):
    provider.script(says("ok"))
    tools = [{"type": "function", "function": {"name": "f"}}]

    if not router.post("/w1/patterns/plain/run", {"input": "hi", "tools": tools}).refuses("tools"):
        assert [tool["function"]["name"] for tool in provider.request.json.get("tools", [])] == ["f"]


@clause("HARD-29")
def test_a_providers_numeric_code_becomes_text(router, provider):
    provider.always(refuses(400, "E1", code=1234))

    assert router.chat("woollama/plain").error.get("code") == "1234"


@clause("HARD-30")
@configured(many_providers)
def test_what_is_not_configured_is_not_worth_a_retry(router):
    reply = router.chat("woollama/lost")

    assert reply.status == 501
    assert reply.headers.get("x-should-retry") == "false", "the SDK is told not to retry"


@clause("HARD-22")
def test_the_proxy_is_used_unless_the_provider_is_exempt(target, provider):
    # 0.0.0.0 is not loopback, yet leads to this machine's own ports.
    exempt, other = (at.replace("127.0.0.1", "0.0.0.0") for at in (provider.url[7:], target.free_address()))
    providers = {"exempt": {"base_url": f"http://{exempt}/v1"}, "other": {"base_url": f"http://{other}/v1"}}
    router = target.start(Config(providers), env={"NO_PROXY": exempt, "no_proxy": exempt})
    provider.script(says("ok"))

    assert router.chat("exempt/m").text == "ok", "the exempt provider is reached directly"
    assert router.chat("other/m").ending == "failure", "the other one is not reached"
    assert [request.json["model"] for request in target.outside.requests if request.body][:1] == ["m"]


@clause("HARD-23")
def test_a_stream_ends_at_done_though_its_provider_stays(router, provider):
    chunk = event({"delta": {"content": "ok"}, "finish_reason": "stop"})
    provider.script(Response([chunk + DONE, STALL], headers=SSE))

    assert router.chat("fake/m", stream=True).text == "ok"


@clause("HARD-23")
def test_a_stream_ends_at_an_event_named_error(router, provider):
    provider.always(says("a", b'event: error\ndata: {"message": "E1"}\n\n', "b"))

    assert router.chat("fake/m", stream=True).ending == "failure"


@clause("HARD-23")
def test_a_stream_ends_at_an_error_that_cannot_be_read(router, provider):
    provider.always(says("a", b'data: {"error": {"message": "E1\n\n', "b"))

    assert router.chat("fake/m", stream=True).ending == "failure"


@clause("HARD-22")
def test_without_a_proxy_a_provider_is_reached_directly(target, provider):
    url = provider.base_url("far").replace("127.0.0.1", "0.0.0.0")
    unset = dict.fromkeys(name for name in target.env if name.lower().endswith("_proxy"))
    router = target.start(Config({"far": {"base_url": url}}), unset)
    provider.script(says("ok"))

    assert router.chat("far/m").text == "ok"


@clause("HARD-22")
def test_a_tunnel_is_asked_of_the_proxy(target):
    address = target.free_address().replace("127.0.0.1", "0.0.0.0")
    router = target.start(Config({"far": {"base_url": f"https://{address}/v1"}}))

    assert router.chat("far/m").ending == "failure"
    assert {request.method for request in target.outside.requests} == {"CONNECT"}


@clause("HARD-28")
def test_check_config_names_a_folder_without_patterns(target):
    target.write("recipes.toml", '[patterns]\ndir = "no-such-folder"\n')

    assert "no-such-folder" in target.run("check-config").output


@clause("HARD-8")
def test_half_a_character_in_an_earlier_call_is_served_or_named(router, provider):
    provider.script(says("ok"))
    messages = [*HI, *tool_round("f", '{"a": "\\ud83d"}', "done")]

    reply = router.chat("ollama/m", messages, options={"num_ctx": 512})

    assert ("ok" if reply.refuses("tool_calls") else reply.text) == "ok"


@clause("HARD-27")
def test_a_key_that_is_commented_out_is_no_misspelling(target):
    server = {"command": "true", "_command": "false", "_args": ["${UNSET}"], "$comment": "c"}
    target.configure(Config(servers={"s": server}))

    process = target.run("check-config")

    assert process.status == 0, "check-config passes"
    assert re.findall(r"_command|_args|\$comment", process.output) == [], "it mentions no comment"
