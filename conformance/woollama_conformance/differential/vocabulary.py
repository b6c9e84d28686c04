"""The words that a scenario may use, and what each stands for. Saved files hold them, so they are public."""

from typing import Any, TypeAlias

from woollama_fixtures import AT_LINE_ENDS, CLOSE, END, INSIDE_CHARACTERS, RESET, Fault, Response, refuses
from woollama_fixtures.toolbox import RpcError

Json: TypeAlias = dict[str, Any]

ANSWER, FAILURE, REFUSAL = "an answer", "a failure", "a 4xx of the router's own"
CRASHES, HANGS, WIRE = "crashes", "hangs", "wire"
COMPLAINT = "E1"
"""What a failing model or tool says."""

ROOMY: Json = {"options": {"num_ctx": 8192}}
"""What only Ollama's own API can honour."""

ACTIONS = {
    "chat": ("chat", "fake/m"),
    "ollama": ("ollama", "ollama/m"),
    "recipe": ("recipes", "woollama/handy"),
    "respond": ("responses", "ollama/m"),
    "create": ("conversations", "ollama/m"),
    "turn": ("conversations", "ollama/m"),
    "items": ("conversations", ""),
    "delete": ("conversations", ""),
    "mcp chat": ("mcp", "woollama/handy"),
    "mcp call": ("mcp", ""),
}
"""The area of each, and its usual model."""
SURFACES = list(dict.fromkeys(area for area, _ in ACTIONS.values()))
ASPECTS = [
    *(
        "outcome",
        "status",
        "error message",
        "text",
        "reasoning",
        "calls",
        "finish",
        "usage",
        "items",
        "result",
    ),
    *("model", "messages", "settings", "tool runs", "tool results", CRASHES, HANGS),
]
"""Each violation of a wire check is an aspect too, as `wire CLAUSE what is wrong`."""

FRAMINGS: dict[str, Json] = {
    "crlf": {"newline": "\r\n"},
    "cr": {"newline": "\r"},
    "comments": {"comments": True},
    "no space": {"space": False},
    "several data lines": {"multiline": True},
    "named events": {"named": True},
    "byte order mark": {"bom": True},
    "escapes": {"escaped": True},
    "one write": {"merged": True},
    "cut in characters": {"cut": INSIDE_CHARACTERS},
    "cut at line ends": {"cut": AT_LINE_ENDS},
    "interleaved calls": {"interleaved": True},
}
ODDITIES: dict[str, Json] = {
    "no [DONE]": {"done": False},
    "empty first chunk": {"prelude": True},
    "nulls": {"nulls": True},
    "changing ids": {"fresh_ids": True},
    "crowded finish": {"crowded_finish": True},
}
SLOPPY_CALLS: dict[str, Json] = {
    "no index": {"call_index": "none"},
    "index zero": {"call_index": "zero"},
    "index from one": {"call_index": "from_one"},
    "repeated headers": {"call_header": "every"},
    "blank headers": {"call_header": "blank"},
}
STYLES = FRAMINGS | ODDITIES | SLOPPY_CALLS

REFUSALS = {f"status {status}": status for status in (400, 429, 503)}
INSTEAD = {name: refuses(status, COMPLAINT) for name, status in REFUSALS.items()} | {
    "html": Response(b"<html>sign in</html>", headers={"content-type": "text/html"})
}
MIDWAY: dict[str, Any] = {"error event": Fault(COMPLAINT), "early end": END, "close": CLOSE, "reset": RESET}
FAILURES = INSTEAD | MIDWAY

_BLOCK = {"type": "text", "text": "one é"}
_PICTURE = {"type": "image", "data": "QUJD", "mimeType": "image/png"}
RESULTS: dict[str, tuple[Json | RpcError, list[str]]] = {
    "two texts": ({"content": [_BLOCK, {"type": "text", "text": "two"}]}, ["one é", "two"]),
    "text and image": ({"content": [_PICTURE, _BLOCK]}, ["one é"]),
    "structured": ({"content": [], "structuredContent": {"sum": 4711}}, ["sum", "4711"]),
    "empty": ({"content": []}, []),
    "tool error": ({"content": [{"type": "text", "text": COMPLAINT}], "isError": True}, [COMPLAINT]),
    "protocol error": (RpcError(-32603, COMPLAINT), [COMPLAINT]),
}
"""What a tool gives, and what the model must get to see of it."""

_CALL = {"id": "call_0", "type": "function", "function": {"name": "f", "arguments": '{"n": 0}'}}
HISTORIES: dict[str, list[Json]] = {
    "system": [{"role": "system", "content": "Be kind."}],
    "exchange": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}],
    "tool use": [
        {"role": "user", "content": "c"},
        {"role": "assistant", "content": None, "tool_calls": [_CALL]},
        {"role": "tool", "tool_call_id": "call_0", "content": "d"},
    ],
}
MISTAKES: dict[str, Json] = {
    "unknown provider": {"model": "nobody/m"},
    "unknown recipe": {"model": "woollama/nothing"},
    "null model": {"model": None},
    "numeric model": {"model": 7},
}
