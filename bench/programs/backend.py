"""Provider, Ollama and REST store in one, far cheaper than any router: each reply is encoded once.

A request names its script, `SHAPE-SIZE`, as its model or as its first text:

    say-N    N words, in one write                  paced-N  N words, one write each, PACE apart
    line-N   N words in one chunk                   read-N   a few words, if N bytes were sent
    call-N   a tool call in N fragments, then a few words once the tool's result has been sent
    embed-N  N vectors

A thread of the store holds N messages, once a turn that says `history-N` has been appended to it.
"""

import asyncio
import json
import random
import re
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import httptools
import uvloop

WORD = "Quip"  # JSON holds no other Q, so wrk finds the words quickly.
FEW = 20
PACE = 0.002
DIMENSIONS = 3072
LAST_NUMBER = 1.5e-20
TOOL_RESULT = "tool-ran"

_SCRIPT = re.compile(rb'"(say|paced|line|read|call|embed)-(\d+)"')
_STREAM = re.compile(rb'"stream": ?true')
_TOOL = re.compile(rb'"name": ?"([^"]+)"')
_HISTORY = re.compile(rb"history-(\d+)")
_HEAD = {"id": "chatcmpl-1", "created": 1_700_000_000, "model": "m", "system_fingerprint": "fp_ollama"}

Writes = tuple[bytes, ...]


def encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def whole(value: object, status: str = "200 OK") -> Writes:
    body = encode(value)
    head = f"HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
    return (head.encode() + body,)


def chunked(kind: bytes, frames: list[bytes], paced: bool) -> Writes:
    writes = [b"%x\r\n%b\r\n" % (len(frame), frame) for frame in frames]
    writes[0] = (
        b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ntransfer-encoding: chunked\r\n\r\n" % kind + writes[0]
    )
    writes[-1] += b"0\r\n\r\n"
    return tuple(writes) if paced else (b"".join(writes),)


def pieces(shape: str, size: int) -> list[str]:
    """Neighbours differ, because LiteLLM takes a run of equal chunks for a model in a loop."""
    texts = [f"{WORD}{at % 10} " for at in range(size)]
    return ["".join(texts)] if shape == "line" else texts


def openai(message: dict[str, Any], deltas: list[dict[str, Any]], stream: bool, paced: bool) -> Writes:
    finish = "tool_calls" if "tool_calls" in message else "stop"
    if not stream:
        usage = {"prompt_tokens": 9, "completion_tokens": len(deltas), "total_tokens": 9 + len(deltas)}
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
        return whole({**_HEAD, "object": "chat.completion", "choices": [choice], "usage": usage})
    choices: list[object] = [
        {"index": 0, "delta": {"role": "assistant", **d}, "finish_reason": None} for d in deltas
    ]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    events = [encode({**_HEAD, "object": "chat.completion.chunk", "choices": [one]}) for one in choices]
    return chunked(b"text/event-stream", [b"data: %b\n\n" % data for data in (*events, b"[DONE]")], paced)


@cache
def words(shape: str, size: int, stream: bool, native: bool) -> Writes:
    texts = pieces(shape, size)
    if not native:
        return openai({"content": "".join(texts)}, [{"content": t} for t in texts], stream, shape == "paced")

    def line(text: str, **rest: object) -> dict[str, object]:
        message = {"role": "assistant", "content": text}
        return {"model": "m", "created_at": "2025-01-01T00:00:00Z", "message": message, "done": False, **rest}

    end = {"done": True, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": size}
    if not stream:
        return whole(line("".join(texts), **end))
    lines = [*map(line, texts), line("", **end)]
    return chunked(b"application/x-ndjson", [encode(one) + b"\n" for one in lines], shape == "paced")


@cache
def call(tool: bytes, size: int, stream: bool) -> Writes:
    fragments = ['{"text":"', *["abcd"] * size, '"}']

    def calling(arguments: str) -> dict[str, Any]:
        function = {"name": tool.decode(), "arguments": arguments}
        return {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}

    rest = [{"tool_calls": [{"index": 0, "function": {"arguments": text}}]} for text in fragments]
    return openai({"content": "", **calling("".join(fragments))}, [calling(""), *rest], stream, paced=False)


@cache
def vectors(size: int) -> Writes:
    draw = random.Random(0)
    vector = [*(round(draw.uniform(-0.1, 0.1), 9) for _ in range(DIMENSIONS - 1)), LAST_NUMBER]
    data = [{"object": "embedding", "index": index, "embedding": vector} for index in range(size)]
    usage = {"prompt_tokens": size, "total_tokens": size}
    return whole({"object": "list", "data": data, "model": "m", "usage": usage})


@cache
def history(size: int) -> Writes:
    roles = ("user", "assistant")
    return whole([{"role": roles[at % 2], "content": "earlier words " * 15} for at in range(size)])


_OK = whole({"ok": True})
_REFUSED = whole({"error": {"message": "not what the script expects"}}, "400 Bad Request")
_threads: dict[bytes, int] = {}


def answer(method: bytes, path: bytes, body: bytes) -> Writes:
    if path.startswith(b"/threads/"):
        if method == b"GET":
            return history(_threads.get(path, 0))
        if asked := _HISTORY.search(body):
            _threads[path] = int(asked[1])
        return _OK
    # Routers order keys differently, and a search of the whole would tax those that put `model` last.
    ends = body[:4096] + body[-4096:]
    if not (script := _SCRIPT.search(ends)):
        return _REFUSED
    shape, size = script[1].decode(), int(script[2])
    if shape == "embed":
        return vectors(size)
    if shape == "read":
        return words("say", FEW, False, False) if len(body) >= size else _REFUSED
    stream = bool(_STREAM.search(ends))
    if shape != "call":
        return words(shape, size, stream, path == b"/api/chat")
    if TOOL_RESULT.encode() in body:
        return words("say", FEW, stream, False)
    tool = _TOOL.search(body)
    return call(tool[1], size, stream) if tool else _REFUSED


class Connection(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self._parser = httptools.HttpRequestParser(self)
        self._body: list[bytes] = []

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._path = url

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        writes = answer(self._parser.get_method(), self._path, b"".join(self._body))
        self._body.clear()
        self._write(iter(writes), len(writes))

    def _write(self, writes: Iterator[bytes], left: int) -> None:
        if not self._transport.is_closing():
            self._transport.write(next(writes))
            if left > 1:
                asyncio.get_running_loop().call_later(PACE, self._write, writes, left - 1)


async def serve() -> None:
    """Prints its port, and ends with its input."""
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(serve())
