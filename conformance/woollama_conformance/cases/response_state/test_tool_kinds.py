"""What Codex and the agent libraries send, to a provider that does not speak Responses.

A router may spell a tool for the model as it likes. So the model finds its tool by the description, and
fills in whichever argument it is offered.
"""

import json

from woollama_fixtures import Thought, call, refuses, says
from woollama_fixtures.prompts import Image, ToolCall, ToolResult

from .. import clause, each, needing, needs, whole_and_streamed
from ..messages import PICTURE, assistant, user
from . import COUNT, SIGNATURE, output_of, shown

PATCH = '*** Begin Patch\n+say "é"\n*** End Patch'
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin Patch" /.+/s'}
CUSTOM = {"type": "custom", "name": "apply_patch", "description": "Edits files.", "format": GRAMMAR}
SEARCH = {"type": "web_search", "external_web_access": False}
ADD = COUNT | {"name": "add", "description": "Adds."}
CLOSED = COUNT["parameters"] | {"additionalProperties": False}
TOO_LONG = refuses(400, "This model's maximum context length is 8 tokens.", code="context_length_exceeded")
STANDARD_FIELDS = (
    "type",
    "id",
    "role",
    "content",
    "summary",
    "encrypted_content",
    "call_id",
    "name",
    "arguments",
)


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": f"The {name} tools.", "tools": list(tools)}


def described(prompt, words):
    found = [tool for tool in prompt.functions if words in (tool.description or "")]
    if len(found) != 1:
        raise AssertionError(f"expected one function whose description says {words!r}, received {len(found)}")
    return found[0]


def calling(words, value):
    """Script a model that calls the tool with this description, with the value as its first argument."""

    def answer(request):
        found = [tool for tool in request.prompt.functions if words in (tool.description or "")]
        if not found:
            return says("I was not offered that tool.")
        arguments = json.dumps({next(iter(found[0].parameters["properties"])): value})
        return says(call(found[0].name, fragments=[arguments[:9], arguments[9:]]))

    return answer


def the_call(reply, *fields):
    """Give the type and these fields of the response's last item."""
    return {name: reply.response["output"][-1].get(name) for name in ("type", *fields)}


def parts(provider, kind):
    return [part for _, part in provider.prompts[-1].parts if isinstance(part, kind)]


@clause("CODEX-1")
@whole_and_streamed
@each("name", short="mcp__clock", long="mcp__" + "a_long_server_name_" * 3)
def test_a_function_in_a_namespace_is_called_and_answered(ask, provider, name, stream):
    tools = [COUNT, namespace(name, COUNT | {"description": "Counts ticks."})]
    provider.script(calling("Counts ticks.", 3), says("Three."))

    reply = ask("u1", tools=tools, stream=stream)

    assert the_call(reply, "namespace", "name") == {
        "type": "function_call",
        "namespace": name,
        "name": "count",
    }
    ask([user("u1"), *reply.response["output"], output_of(reply.calls[0].id)], tools=tools)
    offered = described(provider.prompts[-1], "Counts ticks.").name
    assert [made[1:] for made in parts(provider, ToolCall)] == [(offered, {"n": 3})]


@clause("CODEX-2")
@whole_and_streamed
def test_a_custom_tool_is_called_and_answered(ask, provider, stream):
    provider.script(calling("Edits files.", PATCH), says("Done."))

    reply = ask("u1", tools=[CUSTOM], stream=stream)

    assert the_call(reply, "name", "input") == {
        "type": "custom_tool_call",
        "name": "apply_patch",
        "input": PATCH,
    }
    made = reply.response["output"][-1]
    ask([user("u1"), made, output_of(made["call_id"]) | {"type": "custom_tool_call_output"}], tools=[CUSTOM])
    assert [list(each.arguments.values()) for each in parts(provider, ToolCall)] == [[PATCH]]
    assert shown(provider)[-1] == "1 2 3"


@clause("CODEX-2")
def test_the_model_is_told_a_custom_tools_grammar(ask, provider):
    ask("u1", tools=[CUSTOM])

    tool = described(provider.prompt, "Edits files.")

    assert "*** Begin Patch" in f"{tool.description} {tool.parameters}", "the model sees the grammar"


@clause("CODEX-3")
def test_tools_come_in_an_input_item(ask, provider):
    provider.script(calling("Edits files.", PATCH))
    tools = [namespace("functions", CUSTOM), namespace("clock", COUNT)]

    reply = ask([{"type": "additional_tools", "role": "developer", "tools": tools}, user("u1")], stream=True)

    assert len(provider.prompt.functions) == 2, "the model is offered both tools"
    assert the_call(reply, "name", "input") == {
        "type": "custom_tool_call",
        "name": "apply_patch",
        "input": PATCH,
    }


@clause("CODEX-3")
@each("kind", **{kind: needing(kind, f"provider.{kind}") for kind in ("messages", "ollama")})
def test_every_kind_of_tool_works_on_a_provider_of_another_dialect(router, provider, kind):
    provider.script(calling("Edits files.", PATCH), calling("Counts.", 3), says("Done."))
    tools = [CUSTOM, namespace("clock", COUNT)]
    items = [{"type": "additional_tools", "role": "developer", "tools": tools}, user("u1")]

    for fields in (
        {"type": "custom_tool_call", "input": PATCH},
        {"type": "function_call", "namespace": "clock"},
    ):
        reply = router.respond(router.model(kind), items, stream=True)
        assert the_call(reply, *fields) == fields, "the client gets the call in its tool's own form"
        made = reply.response["output"][-1]
        items += [made, output_of(made["call_id"]) | {"type": f"{made['type']}_output"}]

    assert router.respond(router.model(kind), items).text == "Done.", "the provider accepts the history"
    arguments = [list(made.arguments.values()) for made in parts(provider, ToolCall)]
    assert arguments == [[PATCH], [3]], "the model sees both of its calls"


@clause("CODEX-4")
@each("others", alone=[], beside_a_function=[COUNT])
def test_an_offered_hosted_tool_does_not_stop_the_request(ask, provider, others):
    assert ask("u1", tools=[SEARCH, *others], tool_choice="auto", parallel_tool_calls=True).text == "a1"
    assert {tool["name"] for tool in others} <= {tool.name for tool in provider.prompt.functions}


@clause("CODEX-14")
def test_the_response_shows_which_tools_the_model_had(ask, provider):
    listed = ask("u1", tools=[SEARCH, COUNT]).response["tools"]

    assert len(listed) == len(provider.prompt.tools), (
        "the response lists as many tools as the model was given"
    )


@clause("CODEX-17")
@needs("woollama.config")
def test_the_log_names_a_hosted_tool_that_is_left_out(ask, router):
    assert ask("u1", tools=[{"type": "image_generation"}]).text == "a1", "the request is served"

    router.journal.wait_for("the log to name the tool", lambda: "image_generation" in router.process.output)


@clause("CODEX-5")
@each(
    "choice",
    by_type={"type": "web_search_preview"},
    as_the_only_tool="required",
    as_the_only_allowed_tool={"type": "allowed_tools", "mode": "required", "tools": [SEARCH]},
)
def test_a_forced_hosted_tool_is_refused(ask, choice):
    assert ask("u1").text == "a1", "the route works"

    assert ask("u1", tools=[{"type": "web_search_preview"}], tool_choice=choice).status in range(400, 500)


@clause("CODEX-6")
@each("mode", auto="auto", required="required")
def test_only_the_allowed_tools_can_be_called(ask, provider, mode):
    ask("u1", tools=[COUNT, ADD], tool_choice={"type": "allowed_tools", "mode": mode, "tools": [ADD]})

    # Chat has the same choice, so a router may pass it on, or offer fewer tools.
    choice = provider.request.json.get("tool_choice") or "auto"
    offered = {"mode": choice, "tools": provider.request.json.get("tools") or []}
    allowed = choice.get("allowed_tools", offered) if isinstance(choice, dict) else offered
    assert [tool["function"]["name"] for tool in allowed["tools"]] == ["add"]
    assert allowed["mode"] == mode


@clause("CODEX-7")
def test_a_file_reaches_the_model_or_is_refused(ask, provider):
    provider.script(says("ok"))
    file = {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0x"}

    if not ask([user([{"type": "input_text", "text": "u1"}, file])]).refuses("input_file"):
        sent = [part.get("file") for part in provider.request.json["messages"][0]["content"]]
        assert sent[1:] == [{"filename": "a.pdf", "file_data": file["file_data"]}]


@clause("CODEX-8")
def test_an_image_in_an_output_reaches_the_model_after_every_result(ask, provider):
    provider.script(says("ok"))
    made = [
        {"type": "function_call", "call_id": id, "name": "count", "arguments": "{}"} for id in ("c1", "c2")
    ]
    outputs = [
        output_of("c1", [{"type": "input_image", "image_url": PICTURE, "detail": "high"}]),
        output_of("c2"),
    ]

    assert ask([user("u1"), *made, *outputs], tools=[COUNT]).text == "ok"
    assert [result.call_id for result in parts(provider, ToolResult)] == ["c1", "c2"]
    assert parts(provider, Image) == [Image(PICTURE, "high")]


@clause("CODEX-9")
@whole_and_streamed
def test_reasoning_and_a_signature_survive_a_client_that_keeps_standard_fields(ask, provider, stream):
    signed = call("count", {"n": 3}, id="c1", extra={"extra_content": SIGNATURE})
    provider.script(says(Thought("Count first.", "reasoning_content"), signed), says("Three."))
    fields = {"tools": [COUNT], "store": False, "include": ["reasoning.encrypted_content"], "stream": stream}
    first = ask("u1", **fields)
    echoed = [
        {name: item[name] for name in STANDARD_FIELDS if name in item} for item in first.response["output"]
    ]

    ask([user("u1"), *echoed, output_of(first.calls[0].id)], **fields)

    turn = provider.requests[-1].json["messages"][1]
    assert turn.get("reasoning_content") == "Count first."
    assert turn["tool_calls"][0].get("extra_content") == SIGNATURE


@clause("CODEX-10")
def test_instructions_and_developer_messages_become_one(ask, provider):
    developer = [{"role": "developer", "content": text} for text in ("s2", "s3")]

    ask([*developer, user("u1")], instructions="s1")

    assert [(role, text.split()) for role, text in provider.prompt.texts] == [
        ("system", ["s1", "s2", "s3"]),
        ("user", ["u1"]),
    ]


@clause("CODEX-11")
@whole_and_streamed
def test_reasoning_is_in_the_summary(ask, provider, stream):
    provider.script(says(Thought("Let me "), Thought("think."), "a1"))

    output = ask("u1", stream=stream).response["output"]

    assert "".join(part["text"] for item in output for part in item.get("summary") or ()) == "Let me think."


@clause("CODEX-12")
@whole_and_streamed
def test_a_prompt_that_is_too_long_keeps_its_code(ask, provider, stream):
    provider.always(TOO_LONG)

    failure = ask([user("u1"), assistant("a1"), user("u2")], stream=stream).failure

    assert "context_length_exceeded" in failure, "the failure has the provider's code"


@clause("CODEX-13")
def test_automatic_truncation_drops_the_oldest_turns(ask, provider):
    provider.always(lambda request: TOO_LONG if len(request.prompt.messages) > 4 else says("ok"))
    history = [user("u1"), assistant("a1"), user("u2"), assistant("a2"), user("u3")]
    assert ask(history, instructions="s").status == 400, "nothing is dropped unasked"

    assert ask(history, instructions="s", truncation="auto").text == "ok"
    assert shown(provider) in (["s", "u2", "a2", "u3"], ["s", "a2", "u3"], ["s", "u3"])


@clause("CODEX-15")
@whole_and_streamed
def test_a_tool_that_the_clients_search_finds_can_be_called(router, provider, stream):
    query = {"type": "object", "properties": {"query": {"type": "string"}}}
    tools = [
        {"type": "tool_search", "execution": "client", "description": "Finds tools.", "parameters": query}
    ]
    provider.script(
        lambda request: says(call(described(request.prompt, "Finds tools.").name, {"query": "sums"})),
        lambda request: says(call(described(request.prompt, "Adds.").name, {"n": 2})),
    )

    first = router.respond(router.model(), [user("Add.")], tools=tools, stream=stream, store=False)
    (search,) = first.response["output"]
    assert (search["type"], search["arguments"]) == ("tool_search_call", {"query": "sums"}), (
        "the client searches"
    )

    found = {"type": "tool_search_output", "execution": "client", "call_id": search["call_id"]}
    history = [user("Add."), search, found | {"tools": [namespace("sums", ADD | {"defer_loading": True})]}]
    (add,) = router.respond(router.model(), history, tools=tools, stream=stream, store=False).response[
        "output"
    ]
    assert (add["namespace"], add["name"]) == ("sums", "add"), (
        "the client gets the call to the tool that it found"
    )


@clause("CODEX-15")
def test_the_clients_search_can_be_the_only_allowed_tool(router, provider):
    search = {"type": "tool_search", "execution": "client", "description": "Finds tools."}
    choice = {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "tool_search"}]}
    provider.script(says("ok"))

    if not router.respond(router.model(), tools=[ADD, search], tool_choice=choice).refuses("tool_choice"):
        offered = [tool.description or "" for tool in provider.prompt.functions]
        assert any("Finds tools." in each for each in offered), "the model is offered the search"


@clause("CODEX-16")
@each(
    "fields, is_strict",
    omitted=({"parameters": CLOSED}, True),
    declined=({"parameters": CLOSED, "strict": False}, False),
    with_an_optional_argument=({"parameters": CLOSED | {"required": []}}, False),
)
def test_a_function_is_strict_unless_it_cannot_be_or_declines(ask, provider, fields, is_strict):
    ask("u1", tools=[COUNT | fields])

    offered = described(provider.prompt, "Counts.")
    assert offered.strict == is_strict
    assert offered.parameters == fields["parameters"], "the schema is not changed"
