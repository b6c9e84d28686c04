"""What is asked of each router, and what a right reply holds."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .programs.backend import FEW, LAST_NUMBER, WORD
from .programs.tool_server import RESULT

CHAT, RESPONSES, MCP = "/v1/chat/completions", "/v1/responses", "/mcp/"
HELLO = [{"role": "user", "content": "hi"}]


class World(NamedTuple):
    """What a router is started with. Workloads that name the same one share a launch."""

    tools: int = 1
    conversations: int = 0


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    path: str
    body: dict[str, Any]
    """`$SERIAL` differs in every request, `$SLOT` is one of 64, and `$TOOL` is a tool's wire name."""
    needles: dict[str, int]
    """What a right reply holds, and at least how many times."""
    via: Literal["http", "stdio", "library"] = "http"
    world: World = field(default_factory=World)
    baseline: str = "chat"
    """The workload whose latency, with no router, counts as the backend's share of this one's."""

    @property
    def is_passthrough(self) -> bool:
        return str(self.body.get("model")).startswith("fake/")


def words(count: int = FEW) -> dict[str, int]:
    return {WORD: count}


def chat(name: str, title: str, model: str, count: int = FEW, **fields: Any) -> Workload:
    ending = {"data: [DONE]": 1} if fields.get("stream") else {}
    world, baseline = fields.pop("world", World()), fields.pop("baseline", name)
    body = {"model": model, "messages": HELLO, **fields}
    return Workload(name, title, CHAT, body, words(count) | ending, world=world, baseline=baseline)


def relayed(name: str, title: str, script: str, count: int = FEW, **fields: Any) -> Workload:
    """All go to one model, so that no gateway pays for a long list of routes."""
    messages = [{"role": "system", "content": script}, *fields.pop("messages", HELLO)]
    return chat(name, title, "fake/m", count, messages=messages, **fields)


def native(name: str, title: str, script: str, count: int, like: str, **fields: Any) -> Workload:
    return chat(name, title, f"ollama/{script}", count, options={"num_ctx": 8192}, baseline=like, **fields)


def recipe(name: str, title: str, fragments: int = 1, tools: int = 1, **fields: Any) -> Workload:
    model = f"woollama/call-{fragments}-{tools}"
    return chat(name, title, model, world=World(tools), baseline="chat", **fields)


def response(name: str, title: str, script: str, count: int, like: str, **fields: Any) -> Workload:
    ending = {"event: response.completed": 1} if fields.get("stream") else {'"completed"': 1}
    body = {"model": f"ollama/{script}", "input": "hi", **fields}
    return Workload(name, title, RESPONSES, body, words(count) | ending, baseline=like)


def turn(name: str, title: str, history: int = 20, slot: str = "$SLOT", conversations: int = 0) -> Workload:
    body = {"model": f"ollama/say-{FEW}", "input": f"history-{history}", "key": f"{name}-{slot}"}
    return Workload(name, title, RESPONSES, body, words() | {"conv_": 1}, world=World(1, conversations))


def rpc(method: str, **params: object) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": "$SERIAL", "method": method, "params": params}


def library(name: str, title: str, count: int, like: str, stream: bool) -> Workload:
    body = {"model": f"ollama/say-{count}", "stream": stream}
    return Workload(name, title, "", body, words(count), "library", baseline=like)


def _tools(count: int) -> list[dict[str, Any]]:
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    functions = (
        {"name": f"t{n}", "description": "Takes a text.", "parameters": schema} for n in range(count)
    )
    return [{"type": "function", "function": function} for function in functions]


_CALL = rpc("tools/call", name="$TOOL", arguments={"text": "hi"})
_PROMPT = [{"role": "user", "content": "long " * 1_000_000}]
_BATCH = {"model": "fake/m", "input": ["embed-32"] * 32, "encoding_format": "float"}

COMPARED = (
    relayed("chat", "Chat", "say-20"),
    relayed("stream", "Stream, 200 chunks in a burst", "say-200", 200, stream=True),
    relayed("paced", "Stream, 50 chunks paced", "paced-50", 50, stream=True),
    native("native", "Native Ollama", "say-20", 20, "chat"),
    native("native-stream", "Native Ollama, 200 in a burst", "say-200", 200, "stream", stream=True),
    native("native-paced", "Native Ollama, 50 paced", "paced-50", 50, "paced", stream=True),
    response("responses", "Responses", "say-20", 20, "chat"),
    response("responses-stream", "Responses, 200 in a burst", "say-200", 200, "stream", stream=True),
    recipe("recipe", "Recipe with a tool call"),
    turn("turn", "Stateful turn"),
    Workload("mcp-http", "MCP tool call over HTTP", MCP, _CALL, {RESULT: 1}),
    Workload("mcp-stdio", "MCP tool call over stdio", MCP, _CALL, {RESULT: 1}, "stdio"),
    library("library", "Embedding API", 20, "chat", stream=False),
    library("library-stream", "Embedding API, 200 in a burst", 200, "stream", stream=True),
    relayed("long-prompt", "Chat, 5 MB prompt", "read-5000000", messages=_PROMPT),
    relayed("many-tools", "Chat with 1,000 tools", "read-100000", tools=_tools(1000)),
    Workload(
        "vectors",
        "32 embeddings of 3,072",
        "/v1/embeddings",
        _BATCH,
        {f"{LAST_NUMBER}]".removeprefix("1.5"): 32},
        baseline="vectors",
    ),
    relayed("long-stream", "Stream, 20,000 chunks", "say-20000", 20_000, stream=True),
    recipe("recipe-tools", "Recipe with 1,000 tools", tools=1000),
    Workload(
        "mcp-list", "MCP list of 1,000 tools", MCP, rpc("tools/list"), {"Takes": 1000}, world=World(1000)
    ),
)

SCALED = {
    "Stream length (Responses)": [
        response(f"scale-stream-{n}", f"{n:,} chunks", f"say-{n}", n, "chat", stream=True)
        for n in (2000, 20_000)
    ],
    "Line length (Responses)": [
        response(f"scale-line-{n}", f"{n:,} words", f"line-{n}", n, "chat", stream=True)
        for n in (50_000, 500_000)
    ],
    "Tool count (recipe)": [recipe(f"scale-tools-{n}", f"{n:,} tools", tools=n) for n in (100, 1000)],
    "History (stateful turn)": [
        turn(f"scale-history-{n}", f"{n:,} messages", n, "0") for n in (1000, 10_000)
    ],
    "Argument fragments (recipe)": [
        recipe(f"scale-fragments-{n}", f"{n:,} fragments", n, stream=True) for n in (2000, 20_000)
    ],
}
"""For the reference alone: a size, and ten times that size."""

CROWDED = turn("crowded", "Stateful turn among 10,000 conversations", conversations=10_000)

ALL = {one.name: one for group in (COMPARED, *SCALED.values(), [CROWDED]) for one in group}
