"""Claude Code as a LanguageModel. Given a recipe's tools, it runs the tool loop itself.

It never sees mcp.json. The router serves it the allowed tools, and no others, over its own standard input
and output, so no name can grant more than it says and no server's secret leaves the router.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Protocol

from ...config import Settings
from ...dialects.chat import typed
from ...dialects.messages.blocks import decode_usage
from ...dialects.native import text_and_images
from ...lm import (
    Conversation,
    GenParams,
    LanguageModel,
    ModelStream,
    Outcome,
    System,
    Text,
    ToolCall,
    ToolDefinition,
    ToolOutput,
)
from .cli import Cli, fault, running
from .prompt import blocks, mcp_image, refuse_settings

PROVIDER = "claude-code"

_SERVER = "recipe"
_DELEGATION = (
    f"--mcp-config={json.dumps({'mcpServers': {_SERVER: {'type': 'sdk', 'name': _SERVER}}})}",
    f"--allowedTools=mcp__{_SERVER}",
)
_EFFORTS = ("low", "medium", "high", "xhigh", "max")


class ToolRunner(Protocol):
    """Says what this module needs of the engine's AllowedTools, which it may not import."""

    async def offer(self) -> list[ToolDefinition]: ...

    async def run(self, call: ToolCall) -> ToolOutput: ...


@dataclass
class Thread:
    """A conversation that the CLI keeps. Each answer has a new `id`, and leaves the old one as it was."""

    folder: str
    id: str | None


class ClaudeCode(LanguageModel):
    def __init__(
        self, settings: Settings, name: str, toolbox: ToolRunner | None = None, thread: Thread | None = None
    ) -> None:
        self._settings, self._name, self._toolbox, self._thread = settings, name, toolbox, thread
        self._running: set[Cli] = set()

    @asynccontextmanager
    async def generate(
        self, conversation: Conversation, params: GenParams, tools: Sequence[ToolDefinition] = ()
    ) -> AsyncIterator[ModelStream]:
        options = self._options()
        params = typed(params)
        if params.effort in _EFFORTS:
            options.append(f"--effort={params.effort}")
            params = replace(params, effort=None)
        # The CLI saves a thread only when it ends by itself, so there it cannot be stopped at a limit.
        limit = (
            params.max_tokens if params.max_tokens and params.max_tokens > 0 and not self._thread else None
        )
        refuse_settings("Claude Code", replace(params, max_tokens=None) if limit else params, tools)
        # A thread forgets its system prompt, so there the later system messages join the transcript.
        opening = conversation[:1] if self._thread else conversation
        leading = list(takewhile(lambda message: isinstance(message, System), opening))
        system = "\n\n".join(text_and_images(message.content)[0] for message in leading)
        content = blocks(conversation[len(leading) :])
        if content[-1].get("text", "").startswith("/"):
            content[-1]["text"] = f" {content[-1]['text']}"  # Otherwise the CLI takes it for a command.
        offered = await self._offer()
        folder = self._thread.folder if self._thread else None
        async with running(self._settings, options, system, folder, limit) as cli:
            cli.send({"type": "user", "message": {"role": "user", "content": content}})
            outcome = Outcome()
            self._running.add(cli)
            try:
                async with aclosing(self._deltas(cli, offered, params, outcome)) as deltas:
                    yield ModelStream(deltas, outcome)
            finally:
                self._running.discard(cli)

    def cancel(self) -> None:
        for cli in self._running:
            cli.child.signal()

    def _options(self) -> list[str]:
        options = ["--include-partial-messages", "--max-turns=8", *(_DELEGATION if self._toolbox else ())]
        options += [f"--model={self._name}"] if self._name else []
        if not self._thread:
            return [*options, "--no-session-persistence"]
        resume = [f"--resume={self._thread.id}", "--fork-session"] if self._thread.id else []
        return [*options, "--system-prompt-snapshot=off", *resume]

    async def _offer(self) -> dict[str, ToolDefinition]:
        tools = await self._toolbox.offer() if self._toolbox else []
        return {tool.name.removeprefix("mcp__"): tool for tool in tools}

    async def _deltas(
        self, cli: Cli, offered: dict[str, ToolDefinition], params: GenParams, outcome: Outcome
    ) -> AsyncGenerator[Text]:
        stream = params.stream
        pending: list[Text] = []  # The text of the model's message, until that is known to be whole.
        answered = False
        while True:
            match line := await cli.receive():
                case {"type": "stream_event", "event": {"delta": {"text": str(text)}}}:
                    pending.append(Text(text))
                    if stream:
                        yield pending[-1]
                case {"type": "stream_event", "event": {"delta": {"thinking": str(text)}}} if text:
                    yield Text(text, "reasoning")
                case {"type": "stream_event", "event": {"delta": {"stop_reason": why}}} if why != "refusal":
                    if (answered := why != "tool_use") and not stream:
                        yield Text("".join(piece.text for piece in pending))
                    pending.clear()
                    is_cut = why in ("max_tokens", "model_context_window_exceeded")
                    outcome.finish = "length" if is_cut else "stop"
                    if is_cut and params.max_tokens:  # The CLI would ask the model to go on.
                        outcome.usage = decode_usage(line["event"].get("usage"))
                        return
                case {"type": "stream_event", "event": {"type": "message_start"}}:
                    _discard(pending, stream)
                    answered, outcome.finish = False, "stop"
                case {"type": "control_request", "request_id": id, "request": {"message": dict(request)}}:
                    reply = {
                        "jsonrpc": "2.0",
                        "id": request.get("id", 0),
                        **await self._serve(request, offered),
                    }
                    response = {"subtype": "success", "request_id": id, "response": {"mcp_response": reply}}
                    cli.send({"type": "control_response", "response": response})
                case {"type": "system", "subtype": "init", "tools": []} if offered:
                    raise fault("did not take the recipe's tools; does a managed policy forbid MCP servers?")
                case {"type": "result", "is_error": False, "result": str(text), "session_id": str(id)}:
                    if not answered:  # The CLI fell back on a request without streaming.
                        _discard(pending, stream)
                        yield Text(text)
                    outcome.usage = decode_usage(line.get("usage"))
                    if self._thread:
                        self._thread.id = id
                        await cli.finish()
                    return
                case {"type": "result"}:
                    errors = (
                        "; ".join(map(str, said)) if isinstance(said := line.get("errors"), list) else said
                    )
                    raise fault(f"failed: {line.get('result') or errors}")

    async def _serve(self, request: dict[str, Any], offered: dict[str, ToolDefinition]) -> dict[str, Any]:
        """Answer one MCP request of the CLI. This is as much of a server as it needs."""
        match request.get("method", ""), request.get("params"):
            case "initialize", {"protocolVersion": version}:
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": _SERVER, "version": "1"}}
                return {"result": {"protocolVersion": version, **about}}
            case "tools/list", _:
                listed = [
                    {"name": name, "description": tool.description, "inputSchema": tool.parameters}
                    for name, tool in offered.items()
                ]
                return {"result": {"tools": listed}}
            case "tools/call", {"name": str(name), **rest} if self._toolbox and name in offered:
                arguments = json.dumps(rest.get("arguments") or {})
                output = await self._toolbox.run(ToolCall("delegated", offered[name].name, arguments))
                content = [{"type": "text", "text": output.text}, *map(mcp_image, output.images)]
                return {"result": {"content": content, "isError": output.is_error}}
            case method, _ if method == "ping" or "id" not in request:
                return {"result": {}}
        return {"error": {"code": -32601, "message": "no such method or tool"}}


def _discard(pending: list[Text], stream: bool) -> None:
    """Forget a message that broke off, which the CLI will start again. Fail if the client has seen some."""
    if pending and stream:
        raise fault("lost its answer half-way and began another; ask again")
    pending.clear()
