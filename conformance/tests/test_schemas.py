"""Compares our JSON Schemas with the types of the official SDK, because no tool generates them."""

import pytest
from anthropic import types as anthropic
from jsonschema import Draft202012Validator
from openai.types import CreateEmbeddingResponse, ErrorObject, ImagesResponse, Model, conversations, responses
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import TypeAdapter

from woollama_conformance.wire import schema

# Our schema, the path to the part of it that the SDK has a type for, and that type.
COUNTERPARTS = [
    ("chat_completion", [], ChatCompletion),
    ("chat_chunk", [], ChatCompletionChunk),
    ("model_list", ["properties", "data", "items"], Model),
    ("embedding_list", [], CreateEmbeddingResponse),
    ("image_list", [], ImagesResponse),
    ("error", ["properties", "error"], ErrorObject),
    ("response", [], responses.Response),
    ("response_event", [], responses.ResponseCompletedEvent),
    ("response_item_event", [], responses.ResponseOutputItemAddedEvent),
    ("response_part_event", [], responses.ResponseContentPartAddedEvent),
    ("response_text_delta", [], responses.ResponseTextDeltaEvent),
    ("response_text_done", [], responses.ResponseTextDoneEvent),
    ("response_refusal_delta", [], responses.ResponseRefusalDeltaEvent),
    ("response_refusal_done", [], responses.ResponseRefusalDoneEvent),
    ("response_arguments_delta", [], responses.ResponseFunctionCallArgumentsDeltaEvent),
    ("response_arguments_done", [], responses.ResponseFunctionCallArgumentsDoneEvent),
    ("response_error_event", [], responses.ResponseErrorEvent),
    ("conversation", [], conversations.Conversation),
    ("conversation_deleted", [], conversations.ConversationDeletedResource),
    ("conversation_items", [], conversations.ConversationItemList),
    ("message", [], anthropic.Message),
    ("message_start", [], anthropic.RawMessageStartEvent),
    ("message_block_stop", [], anthropic.RawContentBlockStopEvent),
    ("message_block_delta", [], anthropic.RawContentBlockDeltaEvent),
    ("message_delta", [], anthropic.RawMessageDeltaEvent),
    ("message_token_count", [], anthropic.MessageTokensCount),
]
# The API sends a base64 string when asked to, and the SDK decodes it before it builds its type.
DECODED_BY_THE_SDK = {"embedding_list.data[].embedding: allows string"}
# Where ours allows more values on purpose.
WIDER = (
    "response.status: takes",  # woollama's `requires_action`
    "response.error.code: takes",  # The SDK's closed list grows with each release.
    "response.model: takes",  # The SDK lists OpenAI's models, and takes any other string too.
    "message.model: takes",
    "_id: allows null",  # An empty list has no first item.
    "_event.type: takes",  # One schema serves the events that differ only in their type.
    "content[].type: takes",  # Other kinds of blocks and deltas are not judged.
    "delta.type: takes",
)


def options(node, root):
    """Flatten a schema into the list of its alternatives."""
    if "$ref" in node:
        file, _, pointer = node["$ref"].partition("#")
        root = target = schema.load(file) if file else root
        for key in filter(None, pointer.split("/")):
            target = target[key]
        return options(target, root)
    if branches := node.get("anyOf") or node.get("oneOf"):
        return [option for branch in branches for option in options(branch, root)]
    if variants := [rule["then"] for rule in node.get("allOf", []) if "if" in rule]:
        return [
            (variant | {"required": node["required"] + variant["required"]}, root) for variant in variants
        ]
    return [(node, root)]


def listed(node):
    return [node["const"]] if "const" in node else node.get("enum", [])


def types(alternatives):
    names = {type(None): "null", str: "string", bool: "boolean", int: "integer"}
    found = set()
    for node, _ in alternatives:
        declared = node.get("type", [names[type(value)] for value in listed(node)])
        found |= {declared} if isinstance(declared, str) else set(declared)
    return found


def tag(node):
    return listed(node.get("properties", {}).get("type", {}))


def differences(ours, theirs, place):
    """Yield each place where our schema demands more or less than the SDK's.

    Only our own fields are compared.
    """
    if types(ours) and types(theirs):
        yield from (f"{place}: allows {name}" for name in types(ours) - types(theirs))
        yield from (f"{place}: forbids {name}" for name in types(theirs) - types(ours))
    values = [{value for node, _ in side for value in listed(node)} - {None} for side in (ours, theirs)]
    if values[0] != values[1]:
        yield f"{place}: takes {values[0]}, not {values[1]}"
    for node, root in ours:
        if "items" in node:
            items = [
                option
                for other, base in theirs
                if "items" in other
                for option in options(other["items"], base)
            ]
            yield from differences(options(node["items"], root), items, f"{place}[]")
        if "properties" in node:
            objects = [(other, base) for other, base in theirs if "properties" in other]
            other, base = next((pair for pair in objects if tag(pair[0]) == tag(node)), objects[0])
            if set(node.get("required", [])) != set(other.get("required", [])):
                yield f"{place}: requires {node.get('required')}, not {other.get('required')}"
            for name, field in node["properties"].items():
                yield from differences(
                    options(field, root), options(other["properties"][name], base), f"{place}.{name}"
                )


def compared(ours, root, sdk_type, name):
    theirs = TypeAdapter(sdk_type).json_schema()
    return set(differences(options(ours, root), options(theirs, theirs), name))


@pytest.mark.parametrize(("name", "path", "sdk_type"), COUNTERPARTS, ids=[row[0] for row in COUNTERPARTS])
def test_a_schema_asks_what_the_sdk_asks(name, path, sdk_type):
    ours = root = schema.load(f"{name}.json")
    Draft202012Validator.check_schema(root)
    for key in path:
        ours = ours[key]

    found = compared(ours, root, sdk_type, name) - DECODED_BY_THE_SDK
    assert {flaw for flaw in found if not any(place in flaw for place in WIDER)} == set()


def test_the_comparison_sees_a_schema_that_is_too_lax():
    lax = {"type": "object", "required": ["id"], "properties": {"created": {"type": ["integer", "string"]}}}

    assert {flaw.partition(" ")[2][:8] for flaw in compared(lax, lax, Model, "model")} == {
        "requires",
        "allows s",
    }


def test_a_flaw_names_its_place_and_no_value():
    flaws = set(
        schema.flaws(
            "model_list", {"object": "secret", "data": [{"id": 7, "object": "model", "owned_by": ""}]}
        )
    )

    assert flaws == {
        'model_list.object: const should be "list"',
        'model_list.data[].id: type should be "string"',
        "model_list.data[]: lacks created",
    }
