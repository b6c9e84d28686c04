"""The tools, prompts and resources that the official runner's scenarios expect of a server."""

from collections.abc import Callable
from typing import Any

from woollama_fixtures.toolbox import Asks, Computed, Log, Progress, Prompt, Resource, RpcError, Tool
from woollama_fixtures.toolbox.script import Json, Outcome, as_json

from ..cases.mcp import AUDIO, IMAGE, block
from ..cases.mcp.servers import ELICIT, QUESTIONS
from ..client.mcp import META

SAMPLE, ROOTS = "sampling/createMessage", "roots/list"


def giving(name: str, *content: Json, **result: Any) -> Tool:
    return Tool(name, handler=lambda _: {"content": list(content), **result})


NOTE = {"type": "resource", "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "a"}}
EVERY_KEYWORD = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "allOf": [{"anyOf": [{"required": ["address"]}, {"maxProperties": 0}]}],
    "if": {"required": ["address"]},
    "then": {"minProperties": 1},
    "else": {"maxProperties": 0},
    "additionalProperties": False,
}
IN_A_HEADER = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
TOOLS = [
    giving("test_simple_text", block("a")),
    giving("test_image_content", IMAGE),
    giving("test_audio_content", AUDIO),
    giving("test_embedded_resource", NOTE),
    giving("test_multiple_content_types", block("a"), IMAGE, NOTE),
    giving("test_error_handling", block("no"), isError=True),
    Tool("test_tool_with_progress", handler=lambda _: (*(Progress(n, 100) for n in (0, 50, 100)), "done")),
    Tool("json_schema_2020_12_tool", EVERY_KEYWORD),
    Tool("test_custom_headers", IN_A_HEADER),
    Tool("test_logging_tool"),
    Tool("test_streaming_elicitation"),
]


def eliciting(name: str, /, **properties: Json) -> Tool:
    form = {"message": "?", "requestedSchema": {"type": "object", "properties": properties}}
    return Tool(name, handler=lambda _: Asks(ELICIT, form))


OPTIONS = ["option1", "option2", "option3"]
TITLED = [{"const": f"value{n}", "title": f"Option {n}"} for n in (1, 2, 3)]
TOOLS_WITH_A_HANDSHAKE = [
    Tool("test_tool_with_logging", handler=lambda _: (*(Log("info", f"step {n}") for n in range(3)), "done")),
    Tool("test_reconnection", handler=lambda _: (Log("info", "This opens a stream."), "done")),
    Tool("test_sampling", handler=lambda _: Asks(SAMPLE, QUESTIONS[SAMPLE])),
    eliciting("test_elicitation", username={"type": "string"}, email={"type": "string"}),
    eliciting(
        "test_elicitation_sep1034_defaults",
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    eliciting(
        "test_elicitation_sep1330_enums",
        untitledSingle={"type": "string", "enum": OPTIONS},
        titledSingle={"type": "string", "oneOf": TITLED},
        legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        untitledMulti={"type": "array", "items": {"type": "string", "enum": OPTIONS}},
        titledMulti={"type": "array", "items": {"anyOf": TITLED}},
    ),
]


def saying(*content: Json) -> Json:
    return {"messages": [{"role": "user", "content": each} for each in content]}


PROMPTS = [
    Prompt("test_simple_prompt"),
    Prompt("test_prompt_with_arguments", [{"name": "arg1"}, {"name": "arg2"}]),
    Prompt(
        "test_prompt_with_embedded_resource", [{"name": "resourceUri"}], lambda _: saying(NOTE, block("a"))
    ),
    Prompt("test_prompt_with_image", handler=lambda _: saying(IMAGE, block("a"))),
]
RESOURCES = [
    Resource("text", "test://static-text"),
    Resource("binary", "test://static-binary", {"blob": "QUJD"}, "image/png"),
    Resource("watched", "test://watched-resource"),
    Resource("template", "test://template/{id}/data"),
]


def input_required(state: str | None, **requests: str) -> Json:
    asked = {key: {"method": method, "params": QUESTIONS[method]} for key, method in requests.items()}
    return {"resultType": "input_required", "inputRequests": asked} | (
        {"requestState": state} if state else {}
    )


def asking(*rounds: Json, answer: Json | None = None) -> Callable[[Json], Outcome]:
    """Return a handler that gives these input-required results in turn, each until it has been answered."""

    def outcome(params: Json) -> Outcome:
        states = [each.get("requestState") for each in rounds]
        if (state := params.get("requestState", states[0])) not in states:
            return RpcError(-32602, "The request state has been changed")
        current, *later = rounds[states.index(state) :]
        responses = params.get("inputResponses") or {}
        if not all(isinstance(responses.get(key), dict) for key in current["inputRequests"]):
            return current
        return later[0] if later else answer or f"state-ok {as_json(responses)}"

    return lambda _: Computed(outcome)


def only_what_is_declared(params: Json) -> Outcome:
    declared = params["_meta"][META + "clientCapabilities"]
    return input_required(
        "s", **{name: method for method in QUESTIONS if (name := method.split("/")[0]) in declared}
    )


STATELESS_TOOLS = [
    Tool("test_missing_capability", handler=lambda _: Asks(SAMPLE, QUESTIONS[SAMPLE])),
    *(
        Tool(f"test_input_required_result_{name}", handler=handler)
        for name, handler in {
            "elicitation": asking(input_required(None, user_name=ELICIT)),
            "sampling": asking(input_required(None, capital_question=SAMPLE)),
            "list_roots": asking(input_required(None, client_roots=ROOTS)),
            "request_state": asking(input_required("s", confirm=ELICIT)),
            "tampered_state": asking(input_required("signed", confirm=ELICIT)),
            "multiple_inputs": asking(
                input_required("s", user_name=ELICIT, greeting=SAMPLE, client_roots=ROOTS)
            ),
            "multi_round": asking(input_required("s1", step1=ELICIT), input_required("s2", step2=ELICIT)),
            "capabilities": lambda _: Computed(only_what_is_declared),
        }.items()
    ),
]
STATELESS_PROMPTS = [
    Prompt(
        "test_input_required_result_prompt",
        handler=asking(input_required(None, user_context=ELICIT), answer=saying(block("a"))),
    )
]
