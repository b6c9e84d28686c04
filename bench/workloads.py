"""What is asked of each router, and what a right reply holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from . import bodies
from .bodies import MODEL, Json
from .programs.backend import TOOL_RESULT, WORD

PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "embeddings": "/v1/embeddings",
    "mcp": "/mcp/",
}
STREAM_ENDINGS = {"chat": "data: [DONE]", "responses": "response.completed", "messages": "message_stop"}
PROVIDERS = ("chat", "responses", "messages", "ollama")
FEW_WORDS, MANY_WORDS, PACED_WORDS = 20, 200, 50
TOOLS = 1000
"""The tool server offers this many."""


@dataclass(frozen=True)
class Workload:
    name: str
    client: str
    """A key of PATHS."""
    provider: str
    """The kind of model that the request names, or the router's own feature that answers it."""
    body: Json
    """`$SERIAL` is a new number in every request. `$TOOL` and `$PREVIOUS` are learnt from the router."""
    needles: dict[str, int]
    """What a right reply holds, and at least how many times."""
    via: Literal["http", "stdio"] = "http"

    @property
    def route(self) -> str:
        return f"{self.client}>{self.provider}"

    @property
    def size(self) -> str:
        return self.name.partition(",")[2]

    @property
    def is_translated(self) -> bool:
        return self.provider in PROVIDERS and self.provider != self.client


def script(dialect: str, shape: str, count: int) -> str:
    """Tell the backend what to answer. programs/backend.py explains the shapes."""
    return f"script:{dialect}:{shape}:{count}"


def rpc(method: str, **params: object) -> Json:
    return {"jsonrpc": "2.0", "id": "$SERIAL", "method": method, "params": params}


def _turn(client: str, provider: str, size: str, body: Json, words: int) -> Workload:
    ending = {STREAM_ENDINGS[client]: 1} if body.get("stream") else {}
    return Workload(f"{client}>{provider},{size}", client, provider, body, {WORD: words} | ending)


def _sizes(client: str, provider: str) -> Iterator[Workload]:
    few, many = script(provider, "say", FEW_WORDS), script(provider, "say", MANY_WORDS)
    yield _turn(client, provider, "whole", bodies.small(client, few), FEW_WORDS)
    yield _turn(client, provider, "streamed", bodies.small(client, many) | {"stream": True}, MANY_WORDS)
    yield _turn(client, provider, "agent", bodies.agent(client, many), MANY_WORDS)


def _workloads() -> Iterator[Workload]:
    few = script("chat", "say", FEW_WORDS)
    paced = bodies.small("chat", script("chat", "paced", PACED_WORDS)) | {"stream": True}
    yield _turn("chat", "chat", "history", bodies.small("chat", few, history=20), FEW_WORDS)
    yield _turn("chat", "chat", "paced", paced, PACED_WORDS)
    for client in STREAM_ENDINGS:
        for provider in PROVIDERS:
            yield from _sizes(client, provider)

    batch = {"model": MODEL, "input": [script("embeddings", "embed", 32)] * 32, "encoding_format": "float"}
    # Only the last number of each vector has this exponent.
    yield Workload("embeddings", "embeddings", "embeddings", batch, {"e-20]": 32})

    words = {WORD: FEW_WORDS}
    stored = bodies.small("responses", few) | {"store": True, "previous_response_id": "$PREVIOUS"}
    yield Workload("store", "responses", "store", stored, words)
    yield Workload("pool", "chat", "pool", bodies.small("chat", few), words)
    yield Workload("recipe", "chat", "recipe", bodies.small("chat", script("chat", "call", FEW_WORDS)), words)

    call = rpc("tools/call", name="$TOOL", arguments={"text": "hi"})
    yield Workload("mcp,call", "mcp", "tools", call, {TOOL_RESULT.decode(): 1})
    yield Workload("mcp,list", "mcp", "tools", rpc("tools/list"), {"Takes": TOOLS})
    yield Workload("mcp,stdio", "mcp", "tools", call, {TOOL_RESULT.decode(): 1}, "stdio")


ALL = {workload.name: workload for workload in _workloads()}
