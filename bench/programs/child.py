"""An MCP server on stdio, or a `claude`, at little cost. The benchmark and proof/steady both start it.

Usage: python -IS child.py NUMBER_OF_TOOLS, or with the options of `claude`.
Both repeat their input, unless it asks for a fault.
"""

import json
import sys
from typing import Any


def misbehave(text: str, opening: str) -> bool:
    """Produce the fault that the text asks for, if any. Return whether that was the answer.

    `opening` is the text of a reply up to the place of a value.
    """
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


def call(request: dict[str, Any], start: str) -> str:
    """Return the result of a call as JSON, or "" if there is none to send. `start` opens its response."""
    text = str(request["params"]["arguments"].get("text"))
    opening = f'{start},"result":{{"content":[],"structuredContent":'
    if text.startswith("tool-stalls") or misbehave(text, opening):
        return ""
    said = "a" * int(text.split()[1]) if text.startswith("tool-says") else f"ran {text}"
    return json.dumps({"content": [{"type": "text", "text": said}], "isError": text.startswith("tool-fails")})


def serve_tools(count: int) -> None:
    names = ["echo", *(f"t{number}" for number in range(1, count))]
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    tools = [{"name": name, "description": "Takes a text.", "inputSchema": schema} for name in names]
    identity = {"name": "box", "version": "1"}
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": identity}
    results = {"initialize": json.dumps(greeting), "ping": "{}", "tools/list": json.dumps({"tools": tools})}
    for request in map(json.loads, sys.stdin):
        if "id" not in request:
            continue
        start = f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])}'
        if request["method"] != "tools/call" and request["method"] not in results:
            sys.stdout.write(f'{start},"error":{{"code":-32601,"message":"no such method"}}}}\n')
        elif result := results.get(request["method"]) or call(request, start):
            sys.stdout.write(f'{start},"result":{result}}}\n')
        sys.stdout.flush()


def play_claude() -> None:
    text = json.loads(input())["message"]["content"][-1].get("text", "")
    if not misbehave(text, '{"type":"result","usage":{"input_tokens":'):
        print(json.dumps({"type": "result", "is_error": False, "result": text, "session_id": "s"}))


if __name__ == "__main__":
    serve_tools(int(sys.argv[1])) if sys.argv[1].isdecimal() else play_claude()
