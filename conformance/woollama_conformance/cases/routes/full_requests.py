"""For each client dialect, a sound request that has every member which a translation reads."""

from typing import Any

from ..messages import PICTURE, assistant, system, text_part, tool_round, user

Json = dict[str, Any]


class Opaque(dict[str, Any]):
    """An object whose members a router need not check, such as a schema."""


SCHEMA = Opaque(type="object", properties={})
SAMPLING = {"temperature": 0.5, "top_p": 0.5, "stream": False}
FUNCTION = {"name": "f", "description": "Finds it.", "parameters": SCHEMA, "strict": False}
FORMAT = {"name": "shape", "description": "Its shape.", "schema": SCHEMA, "strict": False}

_CALLED, _ANSWERED = tool_round("f", "{}", "rain")
CHAT_MESSAGES = [
    system("s"),
    user([Opaque(text_part("a"))]),
    _CALLED | {"content": "b", "reasoning": "hm", "reasoning_content": "hm", "reasoning_details": []},
    _ANSWERED,
]
CHAT: Json = {
    "messages": CHAT_MESSAGES,
    "tools": [{"type": "function", "function": FUNCTION}],
    **SAMPLING,
    "max_tokens": 9,
    "max_completion_tokens": 9,
    "stop": ["END"],
    "parallel_tool_calls": True,
    "reasoning_effort": "low",
    "stream_options": {"include_usage": True},
    "options": Opaque(),
}

_OFFERED = {"type": "function", "name": "g"}
ITEMS = [
    user(
        [
            {"type": "input_text", "text": "a"},
            {"type": "input_image", "image_url": PICTURE, "detail": "low"},
            {"type": "input_file", "file_data": "QUJD", "filename": "a.pdf"},
            {"type": "input_file", "file_url": "https://files.invalid/a.pdf", "filename": "a.pdf"},
        ]
    ),
    {
        "type": "reasoning",
        "summary": [{"text": "hm"}],
        "content": [{"text": "hm"}],
        "encrypted_content": "c2ln",
    },
    {"type": "function_call", "call_id": "c1", "name": "f", "namespace": "box", "arguments": "{}"},
    {"type": "custom_tool_call", "call_id": "c2", "name": "patch", "input": "x"},
    {"type": "tool_search_call", "call_id": "c3"},
    {"type": "function_call_output", "call_id": "c1", "output": [{"type": "input_text", "text": "rain"}]},
    {"type": "custom_tool_call_output", "call_id": "c2", "output": "done"},
    {"type": "tool_search_output", "call_id": "c3", "tools": [_OFFERED]},
    {"type": "additional_tools", "tools": [_OFFERED]},
]
RESPONSES: Json = {
    "input": ITEMS,
    "instructions": "s",
    "tools": [
        {"type": "function", **FUNCTION},
        {"type": "custom", "name": "patch", "format": {"syntax": "regex", "definition": "x"}},
        {"type": "namespace", "name": "box", "description": "A box.", "tools": [_OFFERED]},
    ],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [Opaque(type="function", name="f")]},
    **SAMPLING,
    "max_output_tokens": 9,
    "text": {"format": {"type": "json_schema", **FORMAT}, "verbosity": "low"},
    "reasoning": {"effort": "low", "mode": "standard"},
    "parallel_tool_calls": True,
    "truncation": "auto",
    "include": ["reasoning.encrypted_content"],
    "metadata": {"topic": "tea"},
    "background": False,
    "store": False,
}

_DEFINED = {"name": "f", "description": "Finds it.", "input_schema": SCHEMA, "strict": False}
_RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": [text_part("rain")], "is_error": False}
MESSAGES: Json = {
    "system": [text_part("s")],
    "messages": [
        user([text_part("a")]),
        assistant(
            [
                {"type": "thinking", "thinking": "hm", "signature": "c2ln"},
                text_part("b"),
                {"type": "tool_use", "id": "c1", "name": "f", "input": Opaque()},
            ]
        ),
        user([_RESULT]),
        system([text_part("t")]),
    ],
    "tools": [{"type": "custom", **_DEFINED}],
    "tool_choice": {"type": "tool", "name": "f", "disable_parallel_tool_use": True},
    **SAMPLING,
    "max_tokens": 2000,
    "stop_sequences": ["END"],
    "thinking": {"type": "enabled", "budget_tokens": 1024},
    "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
    "options": Opaque(),
}

FULL = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES}
