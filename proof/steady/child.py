"""A tool server on stdio, or with options a `claude`. Both repeat their input, unless it asks for a fault."""

import json
import sys
from typing import Any


def misbehave(text: str, opening: str) -> bool:
    """Returns whether it has answered. `opening` is a reply's text up to a value."""
    match text.split():
        case ["tool-dies", *_]:
            sys.exit(1)
        case ["tool-floods", *_]:
            while True:
                print("a" * (1 << 20), end="")
        case ["tool-shouts", *_]:
            for _ in range(1100):
                sys.stderr.write("a" * (1 << 20))
            sys.exit(1)
        case ["tool-nests", depth]:
            print(opening + "[" * int(depth) + "]" * int(depth) + "}}", flush=True)
            return True
    return False


def result(request: dict[str, Any]) -> object:
    match request:
        case {"method": "initialize"}:
            identity = {"name": "box", "version": "1"}
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": identity}
        case {"method": "tools/list"}:
            return {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}
    text = str(request["params"]["arguments"].get("text"))
    opening = f'{{"jsonrpc":"2.0","id":{request["id"]},"result":{{"content":[],"structuredContent":'
    if text.startswith("tool-stalls") or misbehave(text, opening):
        return None
    said = "a" * int(text.split()[1]) if text.startswith("tool-says") else f"ran {text}"
    return {"content": [{"type": "text", "text": said}], "isError": text.startswith("tool-fails")}


def serve_tools() -> None:
    for request in map(json.loads, sys.stdin):
        if "id" in request and (answer := result(request)):
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer}), flush=True)


def play_claude() -> None:
    text = json.loads(input())["message"]["content"][-1].get("text", "")
    if not misbehave(text, '{"type":"result","usage":{"input_tokens":'):
        print(json.dumps({"type": "result", "is_error": False, "result": text, "session_id": "s"}))


if __name__ == "__main__":
    play_claude() if sys.argv[1:] else serve_tools()
