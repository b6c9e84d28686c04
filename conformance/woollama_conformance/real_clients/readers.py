"""Reads a reply as each client does: from the same events and fields, and with the same demands.

The live tier holds these readers to the real programs.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from woollama_fixtures.prompts import Json, ToolCall, without_nulls

from ..client import ChatReply, ResponseReply
from ..dialects.messages.replies import MessageReply
from ..wire import responses, sse


class Reading(NamedTuple):
    text: str
    calls: Sequence[ToolCall]
    echo: Sequence[Json]
    """What the client sends back of this reply, in the history of its later requests."""
    resumed_echo: Sequence[Json] | None = None
    """What it sends back in a later turn, if that differs."""

    def echo_at(self, step: int) -> list[Json]:
        return list(self.resumed_echo if step == 2 and self.resumed_echo else self.echo)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise AssertionError(f"expected {what}, received a reply that lacks {what}")


def _only(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if fields.get(name) is not None}


def _events(reply: ResponseReply, kind: str) -> list[Json]:
    return [event.json for event in reply.events if responses.kind(event) == f"response.{kind}"]


def _finished_items(reply: ResponseReply) -> list[Json]:
    return [event["item"] for event in _events(reply, "output_item.done") if event.get("item")]


def _text_in(items: Sequence[Json]) -> str:
    parts = (part for item in items if item.get("type") == "message" for part in item.get("content") or [])
    return "".join(part.get("text") or "" for part in parts)


def _calls_in(items: Sequence[Json]) -> list[ToolCall]:
    calls = [item for item in items if item.get("type") == "function_call"]
    _require(all(isinstance(call.get("call_id"), str) for call in calls), "a `call_id` on each call")
    return [ToolCall(call["call_id"], call["name"], sse.json_or_text(call["arguments"])) for call in calls]


def _call_without_its_item_id(item: Json) -> Json:
    arguments = json.dumps(sse.json_or_text(item["arguments"]), separators=(",", ":"))
    return _only(item, "type", "call_id", "name") | {"arguments": arguments}


def codex(reply: ResponseReply) -> Reading:
    """Read a reply as Codex does.

    It takes items from `done` events, and retries a stream that is not completed.
    """
    ends = _events(reply, "completed")
    _require(ends and ends[0]["response"].get("id"), "a `response.completed` event with the response's id")
    if usage := ends[0]["response"].get("usage"):
        counts = [usage.get(f"{kind}_tokens") for kind in ("input", "output", "total")]
        _require(all(isinstance(count, int) for count in counts), "all three counts in `usage`")
    items = _finished_items(reply)
    fields = {
        "reasoning": ("summary", "content", "encrypted_content"),
        "message": ("status", "role", "content", "phase"),
        "function_call": ("status", "name", "namespace", "arguments", "call_id"),
    }
    echo = [_only(item, "type", "id", *fields[item["type"]]) for item in items if item.get("type") in fields]
    return Reading(_text_in(items), _calls_in(items), echo)


def vercel_ai(reply: ResponseReply) -> Reading:
    """Read a reply as the Vercel AI SDK does.

    It takes text from the deltas, and sends text and reasoning back by their ids alone.
    """
    for event in _events(reply, "created"):
        for name in "id", "created_at", "model":
            _require(event["response"].get(name) is not None, f"`{name}` in `response.created`")
    opened = [event["item"].get("id") for event in _events(reply, "output_item.added")]
    deltas, items = _events(reply, "output_text.delta"), _finished_items(reply)
    _require(
        all(delta.get("item_id") in opened for delta in deltas), "an `added` event for each delta's item"
    )
    calls, echo = _calls_in(items), []
    for item in items:
        if item["type"] == "function_call":
            echo.append(_call_without_its_item_id(item))
        else:
            echo.append({"type": "item_reference", "id": item.get("id")})
    return Reading("".join(delta["delta"] for delta in deltas), calls, echo)


def openai_agents(reply: ResponseReply) -> Reading:
    """Read a reply as openai-agents does. It sends the output back as it came."""
    items = reply.response["output"]
    return Reading(_text_in(items), _calls_in(items), items)


def pydantic_ai(reply: ResponseReply) -> Reading:
    """Read a reply as pydantic-ai does.

    For an unknown model, it sends ids only with raw reasoning, and a summary as text.
    """
    items, echo = reply.response["output"], []
    for item in items:
        if item["type"] == "function_call":
            echo.append(_call_without_its_item_id(item))
        elif item["type"] == "reasoning" and item.get("content"):
            echo.append({"summary": []} | _only(item, "type", "id", "summary", "content"))
        elif item["type"] == "reasoning":
            thoughts = (f"<think>\n{part['text']}\n</think>" for part in item.get("summary") or [])
            echo += [{"role": "assistant", "content": thought} for thought in thoughts]
        elif text := _text_in([item]):
            echo.append({"role": "assistant", "content": text})
    return Reading(_text_in(items), _calls_in(items), echo)


def claude_code(reply: MessageReply) -> Reading:
    """Read a reply as Claude Code does.

    It sends every block back. When it resumes a session, it drops the thinking of a model with another name.
    """
    blocks, is_same_model = reply.message["content"], reply.message.get("model") == reply.asked["model"]
    kept = [block for block in blocks if is_same_model or "thinking" not in block["type"]]
    echo, resumed = ([{"role": "assistant", "content": content}] for content in (blocks, kept))
    return Reading(reply.result.text, reply.result.calls, echo, resumed)


def langgraph(reply: ChatReply) -> Reading:
    """Read a reply as LangChain does. It keeps a message's text and calls, and nothing else."""
    calls = [
        {"type": "function", "id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}
        for id, name, arguments in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text or None, "tool_calls": calls or None}
    return Reading(reply.text, reply.calls, [without_nulls(message)])


READERS: dict[str, Callable[[Any], Reading]] = {
    read.__name__: read for read in (codex, claude_code, vercel_ai, openai_agents, pydantic_ai, langgraph)
}
