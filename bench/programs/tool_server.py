"""An MCP server on stdio that offers as many tools as its argument says, and answers each call at once."""

import json
import sys

RESULT = "tool-ran"


def serve(count: int) -> None:
    schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    tools = [{"name": f"t{n}", "description": "Takes a text.", "inputSchema": schema} for n in range(count)]
    identity = {"name": "box", "version": "1"}
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": identity,
        },
        "ping": {},
        "tools/list": {"tools": tools},
        "tools/call": {"content": [{"type": "text", "text": RESULT}]},
    }
    replies = {method: f'"result":{json.dumps(result)}' for method, result in results.items()}
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = replies.get(request["method"], '"error":{"code":-32601,"message":"no such method"}')
            print(f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},{reply}}}\n', end="", flush=True)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
