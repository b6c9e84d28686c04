"""A provider of every dialect that costs far less than any router, because it encodes each reply once.

The suite's own fakes render the replies. A request says what it wants with a script, `script:KIND:SHAPE:N`,
anywhere in its text. It is refused unless it arrives in the dialect KIND. The shapes are:

    say    N words, in one write
    paced  N words, in one write each, PACE seconds apart
    call   a call of the first tool, or N words once the request holds that tool's result
    embed  N vectors
"""

import asyncio
import random
import re
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import httptools
import uvloop

from woollama_fixtures.dialects import ENDPOINTS
from woollama_fixtures.http import Response, json_response
from woollama_fixtures.turns import Turn, calls, says

WORD = "Quip"  # JSON holds no other Q, so wrk finds the words quickly.
PACE = 0.002
DIMENSIONS = 3072
LAST_NUMBER = 1.5e-20
TOOL_RESULT = b"ran hi"

_SCRIPT = re.compile(rb"script:(\w+):(\w+):(\d+)")
_STREAM = re.compile(rb'"stream": ?true')
_TOOL = re.compile(rb'"name": ?"([^"]+)"')

Writes = tuple[bytes, ...]


def writes_of(response: Response, paced: bool = False) -> Writes:
    headers = "".join(f"{name}: {value}\r\n" for name, value in response.headers.items())
    head = f"HTTP/1.1 {response.status} Scripted\r\n{headers}".encode()
    if isinstance(response.body, bytes):
        return (b"%bcontent-length: %d\r\n\r\n%b" % (head, len(response.body), response.body),)
    frames = [step for step in response.body if isinstance(step, bytes) and step]
    writes = [b"%x\r\n%b\r\n" % (len(frame), frame) for frame in frames]
    writes[0] = head + b"transfer-encoding: chunked\r\n\r\n" + writes[0]
    writes[-1] += b"0\r\n\r\n"
    return tuple(writes) if paced else (b"".join(writes),)


def render(dialect: str, turn: Turn, stream: bool) -> Response:
    request = {"model": "m", "stream": stream, "stream_options": {"include_usage": True}}
    return ENDPOINTS[dialect].render(turn, request)


@cache
def words(dialect: str, count: int, stream: bool, paced: bool) -> Writes:
    # Neighbours differ, because LiteLLM takes a run of equal chunks for a model in a loop.
    turn = says(*(f"{WORD}{position % 10} " for position in range(count)))
    return writes_of(render(dialect, turn, stream), paced)


@cache
def call(dialect: str, tool: bytes, stream: bool) -> Writes:
    return writes_of(render(dialect, calls(tool.decode(), {"text": "hi"}, id="call_1"), stream))


@cache
def vectors(count: int) -> Writes:
    draw = random.Random(0)
    vector = [*(round(draw.uniform(-0.1, 0.1), 9) for _ in range(DIMENSIONS - 1)), LAST_NUMBER]
    data = [{"object": "embedding", "index": index, "embedding": vector} for index in range(count)]
    usage = {"prompt_tokens": count, "total_tokens": count}
    return writes_of(json_response({"object": "list", "data": data, "model": "m", "usage": usage}))


_LOADED = writes_of(json_response({"running": ["m"]}))
_REFUSED = writes_of(json_response({"error": {"message": "not what the script expects"}}, 400))


def answer(path: str, body: bytes) -> Writes:
    if path == "/api/v1/models/running":
        return _LOADED
    if not (script := _SCRIPT.search(body)):
        return _REFUSED
    dialect, shape, count = script[1].decode(), script[2], int(script[3])
    if shape == b"embed":
        return vectors(count)
    if not path.endswith(ENDPOINTS[dialect].path):
        return _REFUSED
    stream = bool(_STREAM.search(body))
    if shape != b"call" or TOOL_RESULT in body:
        return words(dialect, count, stream, shape == b"paced")
    tool = _TOOL.search(body)
    return call(dialect, tool[1], stream) if tool else _REFUSED


class Connection(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self._parser = httptools.HttpRequestParser(self)
        self._body: list[bytes] = []

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._path = url.decode().partition("?")[0]

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        writes = answer(self._path, b"".join(self._body))
        self._body.clear()
        self._write(iter(writes), len(writes))

    def _write(self, writes: Iterator[bytes], left: int) -> None:
        if not self._transport.is_closing():
            self._transport.write(next(writes))
            if left > 1:
                asyncio.get_running_loop().call_later(PACE, self._write, writes, left - 1)


async def serve() -> None:
    """Print the port, and serve until standard input ends."""
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(serve())
