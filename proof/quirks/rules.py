"""The ways in which a right router's traffic may differ from the reference's, as rules of the proxy."""

import asyncio
import random
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from ..proxy import DONE, STREAM, Exchange, Hook, Json, json_object, rule
from . import delay, respelled

_API_OBJECTS = {
    *("choices", "content", "data", "delta", "error", "function", "incomplete_details", "item", "message"),
    *("output", "part", "required_action", "response", "tool_calls", "usage"),
}


def _objects(value: Any) -> Iterator[Json]:
    """Yield the objects that the API defines. A client's metadata or a tool's schema is none of them."""
    if isinstance(value, dict) and "raw" not in value:
        yield value
        for key in _API_OBJECTS & value.keys():
            yield from _objects(value[key])
    elif isinstance(value, list):
        for entry in value:
            yield from _objects(entry)


def _is_mcp(exchange: Exchange) -> bool:
    return exchange.dialect == "mcp" or exchange.path in ("/sse", "/messages")


def _is_model_stream(exchange: Exchange) -> bool:
    return exchange.streamed and exchange.dialect in ("chat", "responses")


def _delta(event: Json) -> tuple[Json, str]:
    """Find where an event holds a piece of text and nothing else. The key is empty if it does not."""
    match event:
        case {"type": str(), "delta": str()}:
            return event, "delta"
        case {"delta": {"type": "text_delta"} as delta}:
            return delta, "text"
        case {"choices": [{"delta": {"content": str(), **rest} as delta} as choice]} if not rest:
            if not any([choice.get("finish_reason"), choice.get("logprobs"), event.get("usage")]):
                return delta, "content"
    return {}, ""


def _with_text(event: Json, text: str) -> Json:
    holder, key = _delta(event := deepcopy(event))
    holder[key] = text
    return event


# Events


@rule(Hook.CLIENT_EVENT)
def split_deltas(exchange: Exchange, event: Json) -> list[Json]:
    holder, key = _delta(event)
    return [_with_text(event, text) for text in (holder[key][:1], "", holder[key][1:])] if key else [event]


@rule(Hook.CLIENT_BATCH)
def merge_deltas(exchange: Exchange, events: list[Json]) -> list[Json]:
    def place(event: Json) -> Json:
        return _with_text(event, "") | {"sequence_number": 0}

    merged: list[Json] = []
    for event in events:
        (holder, key), (last, last_key) = _delta(event), _delta(merged[-1] if merged else {})
        if key and last_key and place(event) == place(merged[-1]):
            last[key] += holder[key]
        else:
            merged.append(event)
    return merged


@rule(Hook.CLIENT_EVENT)
def count_events_in_tens(exchange: Exchange, event: Json) -> None:
    if "sequence_number" in event:
        event["sequence_number"] = exchange.notes["number"] = exchange.notes.get("number", -9) + 10


@rule(Hook.CLIENT_EVENT)
def abort_a_failed_stream(exchange: Exchange, event: Json) -> list[Json]:
    exchange.aborted |= _is_model_stream(exchange) and bool(event.get("error"))
    return [] if exchange.aborted else [event]


@rule(Hook.CLIENT_BATCH)
def always_send_done(exchange: Exchange, events: list[Json]) -> list[Json]:
    """Send `[DONE]` after an error too, and after the last event of a response."""
    if not _is_model_stream(exchange):
        return events
    others = [event for event in events if DONE["raw"] not in event.get("raw", "")]
    return others + [DONE] * exchange.ended


@rule(Hook.CLIENT_EVENT)
def drop_optional_events(exchange: Exchange, event: Json) -> list[Json]:
    optional = ("response.in_progress", "response.function_call_arguments.delta")
    return [] if event.get("type") in optional else [event]


@rule(Hook.CLIENT_FRAME)
def drop_event_names(exchange: Exchange, frame: str) -> str:
    """Anthropic's clients and MCP's older transport read the name, so those keep it."""
    return re.sub("^event: .*\n", "", frame) if exchange.dialect in ("responses", "mcp") else frame


@rule(Hook.CLIENT_EVENT)
def add_optional_events(exchange: Exchange, event: Json) -> list[Json]:
    if event.get("type") == "response.created":
        queued = {"type": "response.queued", "response": event["response"] | {"status": "queued"}}
        return [event, event | queued]
    if event.get("object") == "chat.completion.chunk" and "role" in str(event.get("choices"))[:80]:
        return [
            event,
            {key: event.get(key) for key in ("id", "object", "created", "model")} | {"choices": []},
        ]
    return [event]


# Fields and bytes


@rule(Hook.CLIENT_HEAD)
def add_headers(exchange: Exchange) -> None:
    exchange.headers.update({"x-trace-id": "7", "server": "variant", "connection": "close"})
    if "content-type" in exchange.headers:
        exchange.headers["content-type"] += "; charset=utf-8"


@rule(Hook.CLIENT_EVENT)
def add_fields(exchange: Exchange, event: Json) -> None:
    if _is_mcp(exchange):
        part: Json = event.get("result") or event.get("params") or {}
        part.setdefault("_meta", {})["example.net/hop"] = 1
    else:
        for each in _objects(event):
            each["x_hop"] = 1


@rule(Hook.CLIENT_EVENT)
def drop_nulls(exchange: Exchange, event: Json) -> None:
    """Act as Go's `omitempty`. Passthrough owes its client every field, so it is spared."""
    is_recipe = b"woollama/" in exchange.request_body or exchange.path.endswith("/run")
    is_relayed = exchange.dialect in ("chat", "embeddings", "images") and not is_recipe
    if not is_relayed and not _is_mcp(exchange) and exchange.dialect != "messages":
        for each in _objects(event):
            # The SDK requires these two, even of an empty list.
            for key in {key for key, value in each.items() if value is None} - {"first_id", "last_id"}:
                del each[key]


@rule(Hook.CLIENT_FRAME)
def respell_json(exchange: Exchange, frame: str) -> str:
    def over_two_lines(text: str, line_start: str) -> str:
        return f"{{\n{line_start}  {respelled(text)[1:]}" if json_object(text) else text

    if exchange.streamed:
        return re.sub("(?m)(?<=^data: ).*", lambda data: over_two_lines(data[0], "data: "), frame)
    return over_two_lines(frame, "")


@rule(Hook.CLIENT_FRAME)
def use_crlf_and_comments(exchange: Exchange, frame: str) -> str:
    if not exchange.streamed:
        return frame
    plain = re.sub("(?m)^data: (?!\\[DONE])", "data:", frame)
    return f": still here\n\nretry: 3000\n: more\n{plain}".replace("\n", "\r\n")


@rule(Hook.CLIENT_WRITE)
def cut_writes(exchange: Exchange, data: bytes) -> list[bytes]:
    return re.split(rb"(?=[\x80-\xbf\n])", data, maxsplit=6)


# MCP


@rule(Hook.CLIENT_HEAD)
def reply_to_mcp_in_json_with_a_charset(exchange: Exchange) -> None:
    if exchange.dialect == "mcp" and exchange.headers.get("content-type") == "application/json":
        exchange.headers["content-type"] = "application/json;charset=UTF-8"


@rule(Hook.CLIENT_HEAD)
def reply_to_mcp_in_events(exchange: Exchange) -> None:
    accepts_events = STREAM in exchange.request_headers.get("accept", "")
    if exchange.dialect == "mcp" and exchange.status == 200 and exchange.request and accepts_events:
        exchange.notes["was whole"] = not exchange.streamed
        exchange.headers["content-type"] = STREAM


@rule(Hook.CLIENT_FRAME)
def send_mcp_priming_events(exchange: Exchange, frame: str) -> str:
    """Send an event without data first, as a server does that can resume a stream.

    The router's own streams are left alone, since their ids must stay the ones that it can resume from.
    """
    return f"id: 0\ndata:\n\n{frame}" if exchange.notes.get("was whole") else frame


@rule(Hook.CLIENT_REQUEST)
def take_the_cursor(exchange: Exchange) -> None:
    match exchange.request:
        case {"params": {"cursor": str(cursor)} as params} if cursor.startswith("before "):
            exchange.notes["before"] = params.pop("cursor").removeprefix("before ")


@rule(Hook.CLIENT_EVENT)
def page_the_lists(exchange: Exchange, event: Json) -> None:
    """List the last name first. A cursor is a name, so a list may change between two pages."""
    kind = {"tools/list": "tools", "prompts/list": "prompts"}.get(str(exchange.request.get("method")))
    if kind and (result := event.get("result")):
        before, size = exchange.notes.get("before"), 4 if kind == "tools" else 1
        entries = sorted(result[kind], key=lambda entry: entry["name"], reverse=True)
        rest = [entry for entry in entries if not before or entry["name"] < before]
        result[kind] = rest[:size]
        if rest[size:]:
            result["nextCursor"] = f"before {rest[size - 1]['name']}"


# Timing


@rule(Hook.CLIENT_HEAD)
async def delay_the_reply(exchange: Exchange) -> None:
    await asyncio.sleep(delay("a reply", random.random() / 30))


@rule(Hook.CLIENT_DISCONNECT)
async def delay_the_clean_up(exchange: Exchange) -> None:
    await asyncio.sleep(delay("giving up", 0.2))
