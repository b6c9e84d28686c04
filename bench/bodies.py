"""The requests of each client dialect: a small one, and one from the middle of a coding agent's session."""

import json
from typing import Any

from woollama_conformance.real_clients import captures

Json = dict[str, Any]

MODEL = "<the router's id for the model>"
ROUNDS = 10
"""The tool calls that an agent has made so far."""
_FILE = 'def greet(name):\n    print(f"Hello, {name}")\n\n' * 45
_COMMAND = "cat greet.py"


def small(client: str, text: str, history: int = 0) -> Json:
    """Build a request with one short message, after `history` earlier ones."""
    roles = ("user", "assistant")
    earlier = [{"role": roles[turn % 2], "content": "earlier words " * 30} for turn in range(history)]
    field = "input" if client == "responses" else "messages"
    limit = {"max_tokens": 1024} if client == "messages" else {}
    return {"model": MODEL, field: [*earlier, {"role": "user", "content": text}], **limit}


def agent(client: str, text: str) -> Json:
    """Build a real client's first request, followed by rounds of tool calls. `text` is the last result."""
    results = {f"call_{number}": _FILE for number in range(1, ROUNDS)} | {"call_last": text}
    return {"chat": _chat_agent, "responses": _codex, "messages": _claude_code}[client](results)


def _first_request(client: str) -> Json:
    return captures.load(client).body(0, MODEL, [], "")


def _codex(results: dict[str, str]) -> Json:
    body = _first_request("codex")
    call = {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": _COMMAND})}
    for id, result in results.items():
        body["input"] += [
            call | {"call_id": id},
            {"type": "function_call_output", "call_id": id, "output": result},
        ]
    return body


def _claude_code(results: dict[str, str]) -> Json:
    body = _first_request("claude_code")
    call = {"type": "tool_use", "name": "Bash", "input": {"command": _COMMAND}}
    for id, result in results.items():
        body["messages"] += [
            {"role": "assistant", "content": [call | {"id": id}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]},
        ]
    return body


def _chat_agent(results: dict[str, str]) -> Json:
    """Put Claude Code's instructions and tools into a chat request."""
    first = _first_request("claude_code")
    functions = [
        {"name": tool["name"], "description": tool["description"], "parameters": tool["input_schema"]}
        for tool in first["tools"]
    ]
    messages: list[Json] = [
        {"role": "system", "content": "\n".join(block["text"] for block in first["system"])},
        {"role": "user", "content": "What does greet.py do?"},
    ]
    call = {"type": "function", "function": {"name": "Bash", "arguments": json.dumps({"command": _COMMAND})}}
    for id, result in results.items():
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call | {"id": id}]},
            {"role": "tool", "tool_call_id": id, "content": result},
        ]
    tools = [{"type": "function", "function": function} for function in functions]
    return {"model": MODEL, "messages": messages, "tools": tools, "stream": True}
