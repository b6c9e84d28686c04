"""Properties of the parsers with which the reference reads providers, tool servers and `claude`."""

import json
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

from msgspec import convert

from woollama_conformance import recording, wire
from woollama_reference.config import Inferencer, Settings
from woollama_reference.dialects import chat
from woollama_reference.dialects.chat.reply import chunks
from woollama_reference.downstream.servers import as_text
from woollama_reference.engine import loop
from woollama_reference.errors import InferenceError
from woollama_reference.lm import GenParams, Outcome, Text, User
from woollama_reference.mcp_protocol.messages import RpcError, encode, guess_id, member, parse
from woollama_reference.mcp_protocol.revisions import TOOLS
from woollama_reference.mcp_protocol.shapes import check_tool_result, checked_entry
from woollama_reference.providers.claude.model import ClaudeCode
from woollama_reference.providers.connections import Connections
from woollama_reference.providers.provider import Provider
from woollama_reference.providers.relay import Relay
from woollama_reference.providers.remote import RemoteModel

from ..client import CHAT
from .parser import Parser, lines, runner

KEY = "sk-never-shown"
SETTINGS = Settings.from_env({"KEY": KEY})
RECORDINGS = recording.load(recording.SHIPPED).values()


def provider_that_sends(data: bytes, piece: int, dialect: str = "chat") -> Provider:
    """Return a provider whose every reply is `data`, arriving in pieces of that size."""
    pieces = (data[at : at + piece] for at in range(0, len(data), piece))

    async def readany() -> bytes:
        return next(pieces, b"")

    async def request(*_: object, **__: object) -> object:
        content = SimpleNamespace(readany=readany, total_bytes=len(data))
        return SimpleNamespace(
            status=200,
            content_type="text/event-stream",
            content=content,
            headers={},
            closed=True,
            release=bool,
        )

    vars(connections := Connections(None))["session"] = lambda _: SimpleNamespace(request=request)
    inferencer = convert(
        {"base_url": "http://127.0.0.1/v1", "api_key_env": "KEY", "dialect": dialect}, Inferencer
    )
    return Provider("p", inferencer, SETTINGS, connections)


def _by_character(stream: bytes) -> Iterator[object]:
    """Yield what a chat stream says, in order, with its text and arguments one character at a time.

    The reference joins the pieces that arrive in one read, so only their boundaries may depend on the reads.
    """
    for event in stream.split(b"\n\n"):
        match json.loads(event[6:]) if event.startswith(b"data: {") else None:
            case {"choices": [{"delta": {"tool_calls": [dict(call)]}}]}:
                index, function = call.pop("index"), call.pop("function")
                arguments = function.pop("arguments")
                yield from [(index, call, function)] if call or function else []
                yield from ((index, character) for character in arguments)
            case {"choices": [{"delta": dict(delta)}]} if list(map(type, delta.values())) == [str]:
                yield from ((name, character) for name, text in delta.items() for character in text)
            case _:
                yield event


def _whatever_the_cuts(
    data: bytes,
    read: Callable[[Provider], AsyncIterator[bytes]],
    dialect: str = "chat",
    substance: Callable[[bytes], Iterable[object]] = bytes.split,
) -> bytes | None:
    """Return what the client gets, or None for a failure. Check that it does not depend on the pieces."""

    async def outcome(piece: int) -> bytes | None:
        try:
            return re.sub(
                rb'call_\w{32}|chatcmpl-\w+|(?<="created":)\d+',
                b"0",
                b"".join([out async for out in read(provider_that_sends(data, piece, dialect))]),
            )
        except InferenceError as error:
            if KEY in json.dumps(error.payload):
                raise
            return None

    whole, cut = (runner().run(outcome(piece)) for piece in (len(data) or 1, 13))
    assert (whole is None) == (cut is None)
    assert whole is None or cut is None or list(substance(whole)) == list(substance(cut))
    return whole


def translated(data: bytes, stream: bool, native: bool) -> bool:
    """Check that a reply fails as the provider's fault, or becomes a stream that passes the wire checks."""
    params = GenParams(stream=stream)
    sent = _whatever_the_cuts(
        data,
        lambda provider: chunks(loop.run(RemoteModel(provider, "m"), [User("hi")], params, ()), "m", True),
        "ollama" if native else "chat",
        _by_character,
    )
    if sent:
        assert wire.check(wire.Exchange("POST", CHAT, True, 200, "text/event-stream", sent)) == set()
    return bool(sent)


def relayed(data: bytes) -> bool:
    route, fields, watcher = chat.DIALECT.route, {"model": "m", "stream": True}, chat.DIALECT.watcher
    assert watcher
    sent = _whatever_the_cuts(data, lambda provider: Relay(provider, route, fields, watcher).stream())
    assert sent is None or (b'"finish_reason"' in sent and sent.endswith(b"data: [DONE]\n\n"))
    return bool(sent)


def refusal(data: bytes) -> bool:
    """Check that any error body becomes an OpenAI error object without the key in it."""
    body = json.dumps(provider_that_sends(b"", 1, "ollama").own_error(data, 404).payload).encode()
    assert KEY.encode() not in body
    assert wire.check(wire.Exchange("POST", CHAT, False, 404, "application/json", body)) == set()
    return True


def tool_message(data: bytes) -> bool:
    """Check that a tool's listing or result is either refused or usable."""
    try:
        if not (result := getattr(parse(data), "result", None)):
            return False
        if "tool" in result:
            return bool(checked_entry(TOOLS, member(result, "tool", dict)))
        check_tool_result(result)
        checked = json.loads(encode(result))
    except (RpcError, ValueError, RecursionError):
        return False
    return bool(as_text(checked))


def message_id(data: bytes) -> bool:
    """Check that `guess_id` finds the message's own id or none, and never another."""
    found = guess_id(data)
    with suppress(ValueError, RecursionError):
        members = json.loads(data, object_pairs_hook=tuple)
        assert found is None or ("id", found) in members
    return found is not None


def claude_output(data: bytes) -> bool:
    async def read() -> None:
        printed = iter(data.splitlines())

        async def receive() -> object:
            try:
                return json.loads(next(printed))
            except (StopIteration, ValueError, RecursionError):
                raise InferenceError("upstream_error", "no more") from None

        params = GenParams(stream=True)
        cli: Any = SimpleNamespace(receive=receive, send=json.dumps)
        async for delta in ClaudeCode(SETTINGS, "m")._deltas(cli, {}, params, outcome := Outcome()):
            assert isinstance(delta, Text)
        assert outcome.usage
        assert type(outcome.usage.input_tokens + outcome.usage.output_tokens) is int

    try:
        runner().run(read())
    except InferenceError:
        return False
    return True


def recorded(dialect: str, streamed: bool) -> list[bytes]:
    alike = (each for each in RECORDINGS if (each.dialect, each.streamed) == (dialect, streamed))
    return [b"".join(each.writes) for each in alike if each.answer.finish]


def _rpc(**result: object) -> bytes:
    return lines({"jsonrpc": "2.0", "id": 1, "result": result})


_ERROR = {"message": f"model 'm' not found with {KEY}", "type": "t", "code": 1, "param": None}
_BLOCKS = [
    {"type": "text", "text": "a"},
    {"type": "image", "data": "QUJD", "mimeType": "image/png"},
    {"type": "resource", "resource": {"uri": "file:///a", "text": "a"}},
]
_ANSWER = {
    "type": "result",
    "is_error": False,
    "result": "a",
    "session_id": "s",
    "usage": {"input_tokens": 1},
}
_CLAUDE = lines(
    {"type": "control_request", "request_id": 1, "request": {"message": {"id": 1, "method": "tools/list"}}},
    {"type": "stream_event", "event": {"type": "message_start"}},
    {"type": "stream_event", "event": {"delta": {"text": "a"}}},
    {"type": "stream_event", "event": {"delta": {"stop_reason": "end_turn"}}},
    _ANSWER | {"errors": ["e"]},
)

PARSERS = {
    f"{dialect}-{'stream' if stream else 'reply'}": Parser(
        partial(translated, stream=stream, native=dialect == "ollama"), recorded(dialect, stream)
    )
    for dialect in ("openai", "ollama")
    for stream in (True, False)
} | {
    "relay": Parser(relayed, recorded("openai", True)),
    "refusal": Parser(refusal, [lines({"error": _ERROR}), lines([{"error": _ERROR}]), KEY.encode()]),
    "tool-message": Parser(
        tool_message,
        [
            _rpc(content=_BLOCKS, structuredContent={"a": 1}, isError=False, _meta={"a": 1}),
            _rpc(tool={"name": "t", "inputSchema": {"required": ["a"]}, "outputSchema": {"type": "object"}}),
        ],
    ),
    "message-id": Parser(message_id, [_rpc(id=2), lines({"params": {"a": 1, "id": 2}, "id": "a", "b": 1})]),
    "claude-output": Parser(claude_output, [_CLAUDE]),
}
