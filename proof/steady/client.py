"""Sends a prompt to the router on each of its routes, and reads the answer or the error from the reply."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from woollama_conformance.client.mcp import IDENTITY, META
from woollama_conformance.wire import sse
from woollama_conformance.wire.mcp import HANDSHAKE, STATELESS

from .backend import Json
from .world import Reply, World

CHAT, RESPONSES, CONVERSATIONS, MCP = "/v1/chat/completions", "/v1/responses", "/v1/conversations", "/mcp"
NATIVE: Json = {"model": "ollama/m", "options": {"num_ctx": 512}}
ECHO = "mcp__box__echo"
HELLO = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": IDENTITY}
READY = {"jsonrpc": "2.0", "method": "notifications/initialized"}


class Said(NamedTuple):
    answer: str | None = None
    """None unless the reply ended as a success."""
    error: str = ""


Ask = Callable[[World, str], Awaitable[Said]]


def user(prompt: str) -> list[Json]:
    return [{"role": "user", "content": prompt}]


def documents(reply: Reply) -> list[Any]:
    if "event-stream" not in reply.headers.get("content-type", ""):
        return [reply.json]
    return [event.json for event in sse.parse(reply.body) if event.json]


async def chat(world: World, prompt: str, **fields: object) -> Said:
    reply = await world.send("POST", CHAT, {"messages": user(prompt), **fields})
    chunks = documents(reply)
    if error := chunks[-1].get("error"):
        return Said(error=error["message"])
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    text = "".join(
        (choice.get("delta") or choice.get("message") or {}).get("content", "") for choice in choices
    )
    return Said(text if choices[-1]["finish_reason"] == "stop" else None)


async def respond(world: World, prompt: str, **fields: object) -> Said:
    last = documents(await world.send("POST", RESPONSES, {"input": prompt, **fields}))[-1]
    response = last.get("response", last)
    if response["error"]:
        return Said(error=response["error"]["message"])
    return Said(response["output"][-1]["content"][0]["text"] if response["status"] == "completed" else None)


def rpc(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def stateless(method: str, params: Json) -> tuple[Json, dict[str, str]]:
    """Return a message in the stateless revision of MCP, and its headers."""
    envelope = {"protocolVersion": STATELESS, "clientCapabilities": {}, "clientInfo": IDENTITY}
    headers = {"mcp-protocol-version": STATELESS, "mcp-method": method, "mcp-name": params.get("name", "")}
    return rpc(method, params | {"_meta": {META + key: value for key, value in envelope.items()}}), headers


async def session(world: World) -> dict[str, str]:
    """Open an MCP session, and return the headers for its requests."""
    opened = await world.send("POST", MCP, rpc("initialize", HELLO))
    headers = {"mcp-session-id": opened.headers["mcp-session-id"], "mcp-protocol-version": HANDSHAKE}
    await world.send("POST", MCP, READY, **headers)
    return headers


def tool_said(message: Json) -> Said:
    if "error" in message:
        return Said(error=message["error"]["message"])
    text = message["result"]["content"][0]["text"]
    return Said(error=text) if message["result"].get("isError") else Said(text)


async def call(world: World, prompt: str, tool: str, in_session: dict[str, str] | None = None) -> Said:
    arguments = {"recipe": "tools", "messages": user(prompt)} if tool == "chat" else {"text": prompt}
    params = {"name": tool, "arguments": arguments}
    message, headers = stateless("tools/call", params)
    if in_session:
        message, headers = rpc("tools/call", params), in_session
    return tool_said(documents(await world.send("POST", MCP, message, **headers))[-1])


def model_routes(stream: bool) -> dict[str, Ask]:
    return {
        "passthrough": partial(chat, model="fake/m", stream=stream),
        "native Ollama": partial(chat, **NATIVE, stream=stream),
        "recipe": partial(chat, model="woollama/tools", stream=stream),
        "Responses": partial(respond, model="fake/m", stream=stream),
    }


def answer_to(route: str, prompt: str) -> str:
    return f"{prompt}|ran {prompt}" if route in ("recipe", "chat") else prompt
