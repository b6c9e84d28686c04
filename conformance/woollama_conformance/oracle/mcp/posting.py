"""Sends an HTTP request exactly as a scenario has written it, and notes all of its reply."""

import re
from collections.abc import Iterator
from typing import Any

from ...client import Reply
from ...client.mcp_transports import McpOverHttp
from ...wire import sse
from ..data import Json, at
from .clients import Clients, Peer
from .data import Post
from .fakes import ROOTS

_REPLY_HEADERS = ("allow",)


def post(action: Post, mcp: McpOverHttp, peer: Peer, clients: Clients) -> Json:
    def named(text: str) -> str:
        return re.sub(r"<([^<>]+)>", lambda label: clients.name_of(label[1], "tools", peer), text)

    if "<" in action.text:
        clients.take_roots_away()  # Or a stateless post would be asked for new ones.
    headers = {"content-type": "application/json"} | action.headers
    headers = {name: value and named(value) for name, value in headers.items()}
    reply = mcp.http(action.method, headers=headers, content=named(action.text).encode() or None)
    found = _read_to_the_end(reply, peer, clients)
    kept = {name: reply.headers[name] for name in _REPLY_HEADERS if name in reply.headers}
    seen: Json = {"status": reply.status, "headers": kept, "new session": "mcp-session-id" in reply.headers}
    return seen | {"responses": sorted(found, key=lambda each: str(at(each, ["id"])))}


def _read_to_the_end(reply: Reply, peer: Peer, clients: Clients) -> list[Any]:
    """Return the messages of a reply. A server may ask for the client's roots in it, and gets them."""
    asked: list[Any] = []

    def has_ended() -> bool:
        ended = reply.ended
        for message in _flat([event.json for event in sse.parse(bytes(reply.received))]):
            if at(message, ["method"]) == ROOTS.method and message not in asked:
                asked.append(message)
                peer.mcp.respond(message["id"], peer.mcp.answer_to(message) or {})
        return ended

    clients.wait_for("a reply", has_ended)
    is_stream = reply.headers.get("content-type", "").startswith("text/event-stream")
    texts = [event.data for event in reply.events if event.data] if is_stream else [reply.body.decode()]
    return [each for each in _flat([sse.json_or_text(text) for text in texts if text]) if each not in asked]


def _flat(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, list) else [value]
