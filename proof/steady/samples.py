"""Holds valid requests that use every field which the router reads."""

from .backend import Json

IMAGE = "data:image/png;base64,QUJD"
FUNCTION = {"name": "f", "description": "d", "parameters": {"type": "object"}, "strict": True}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
SCHEMA = {"name": "s", "schema": {"type": "object"}}
PARTS = [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {"url": IMAGE, "detail": "low"}}]
MESSAGES = [
    {"role": "system", "content": "s"},
    {"role": "user", "content": PARTS, "name": "n", "images": ["QUJD"]},
    {"role": "assistant", "content": "a", "tool_calls": [CALL], "reasoning": "r"},
    {"role": "tool", "tool_call_id": "c", "content": "t"},
    {"role": "user", "content": "hi"},
]
ITEMS = [
    {
        "type": "message",
        "role": "user",
        "content": [{"type": "input_image", "image_url": IMAGE, "detail": "low"}],
    },
    {"type": "reasoning"},
    {"role": "assistant", "content": [{"type": "output_text", "text": "a"}, {"refusal": "no"}]},
    {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}", "extra_content": {"a": 1}},
    {"type": "function_call_output", "call_id": "c", "output": [{"type": "input_text", "text": "t"}]},
    {"role": "user", "content": "hi"},
]
HARMLESS: Json = {"stream": False, "temperature": 1, "top_p": 1, "tool_choice": "auto", "user": "u"}
"""The settings that every backend accepts, even Claude Code."""
SETTINGS: Json = {
    **HARMLESS,
    "max_tokens": 9,
    "max_completion_tokens": 9,
    "n": 1,
    "logprobs": False,
    "seed": 1,
    "stop": ["x"],
    "reasoning_effort": "low",
    "parallel_tool_calls": True,
    "logit_bias": {},
    "modalities": ["text"],
    "options": {"top_k": 1, "stop": "x"},
    "stream_options": {"include_usage": True},
    "response_format": {"type": "json_schema", "json_schema": SCHEMA},
}
CHAT_REQUEST: Json = {"messages": MESSAGES, **SETTINGS}
RESPONSES_REQUEST: Json = {
    **HARMLESS,
    "input": ITEMS,
    "instructions": "i",
    "max_output_tokens": 9,
    "include": ["x"],
    "metadata": {"a": "b"},
    "store": False,
    "key": None,
    "conversation": None,
    "previous_response_id": None,
    "background": False,
    "text": {"format": {"type": "json_schema", **SCHEMA}, "verbosity": "low"},
    "reasoning": {"effort": "low"},
    "tools": [{"type": "function", **FUNCTION}],
}
