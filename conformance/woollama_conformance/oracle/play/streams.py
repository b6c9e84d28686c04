"""Puts a stream together into JSON that does not depend on where its deltas were cut."""

from itertools import groupby
from typing import Any

from ...client import Reply
from ...dialects.messages.replies import MessageReply
from ...wire import sse
from ..data import Json, without

OPTIONAL_EVENTS = (
    "response.in_progress",
    "response.queued",
    "response.function_call_arguments.delta",
    "ping",
    "keepalive",
)
_COUNTERS = ("sequence_number", "obfuscation")
_LATEST_COUNTS = ("id", "created", "type", "role", "name")
"""For these keys the latest value wins. Other strings inside a delta are pieces of one text."""


def is_stream(reply: Reply) -> bool:
    return str(reply.headers.get("content-type")).startswith("text/event-stream")


def _objects(reply: Reply) -> list[Json]:
    return [event.json for event in reply.events if isinstance(event.json, dict)]


def document(reply: Reply) -> Any:
    """Return a whole reply's JSON, or what a client holds at the end of a stream."""
    if not is_stream(reply):
        return sse.json_or_text(reply.body.decode(errors="replace"))
    if isinstance(reply, MessageReply):
        return None if reply.result.failed else reply.message
    objects = _objects(reply)
    if any("type" in each for each in objects):
        return next((each["response"] for each in reversed(objects) if "response" in each), None)
    whole: Any = {}
    for chunk in objects:
        whole = _merged(whole, without(chunk, *_COUNTERS), in_delta=False)
    return whole


def _merged(old: Any, new: Any, in_delta: bool, key: str = "") -> Any:
    """Merge a chat chunk into the reply so far. Texts are joined, and list items are matched by `index`."""
    if new is None or (in_delta and new == ""):
        return old
    if isinstance(new, dict):
        old = old if isinstance(old, dict) else {}
        inside = in_delta or key == "delta"
        members = {name: _merged(old.get(name), each, inside, name) for name, each in new.items()}
        return old | {name: each for name, each in members.items() if each is not None}
    if isinstance(new, list):
        items = list(old or [])
        for item in new:
            index = item.get("index") if isinstance(item, dict) else None
            places = (n for n, each in enumerate(items) if index is not None and each.get("index") == index)
            place = next(places, len(items))
            items[place : place + 1] = [_merged(next(iter(items[place:]), None), item, in_delta)]
        return items
    if old is None or key in _LATEST_COUNTS:
        return new
    if in_delta and isinstance(old, str) and isinstance(new, str):
        return old + new
    # Chunks that disagree must not be hidden by the last one.
    distinct = old if isinstance(old, tuple) else (old,)
    return old if new in distinct else (*distinct, new)


def events(reply: Reply) -> Json:
    """Return what `document` does not show: the order of a stream's parts, and its typed events."""
    objects = _objects(reply)
    if not any("type" in each for each in objects):
        deltas = [choice.get("delta") or {} for each in objects for choice in each.get("choices") or []]
        kinds = ("reasoning", "reasoning_content", "content", "refusal", "tool_calls")
        return {"order": [kind for kind, _ in groupby(k for each in deltas for k in kinds if each.get(k))]}
    joined: list[Json] = []
    for each in objects:
        event = without(each, *_COUNTERS)
        if event.get("type") in OPTIONAL_EVENTS or event.get("delta") == "":
            continue
        if joined and "delta" in event and _place(event) == _place(joined[-1]):
            event["delta"] = _merged(joined.pop()["delta"], event["delta"], in_delta=True)
        joined.append(event)
    by_type: Json = {"order": [event.get("type") for event in joined]}
    # The last response is the document, and need not be compared twice.
    for event in joined[:-1] if joined and "response" in joined[-1] else joined:
        by_type.setdefault(str(event.get("type")), []).append(event)
    return by_type


def _place(event: Json) -> tuple[Json, Any]:
    delta = event.get("delta")
    return without(event, "delta"), delta.get("type") if isinstance(delta, dict) else type(delta)
