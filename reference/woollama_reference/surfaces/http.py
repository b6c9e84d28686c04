"""What every HTTP route shares: reading the request, replying, and stopping when the client has gone."""

import asyncio
import gc
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from io import BytesIO
from typing import Any, TypeAlias

import msgspec
from msgspec.json import Decoder
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import NO_RETRY, InferenceError

Handler: TypeAlias = Callable[[Request, bytes], Awaitable[ASGIApp]]
"""Takes the request and its body. Returns a reply, or raises InferenceError."""

MAX_BODY_BYTES = 64 << 20
MAX_DEPTH = 128
"""Well below where any later step gives up: the MCP SDK at 200, and Python at about 1,000."""
_MAX_UNSENT_BYTES = 64 << 10
_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
STREAM_START = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
_OBJECT = Decoder(dict[str, Any])

log = logging.getLogger(__name__)


def route(method: str, path: str, handler: Handler) -> Route:
    return Route(path, _Endpoint(handler), methods=[method])


def read_json(body: bytes, decoder: Decoder[Any] = _OBJECT) -> Any:
    """A JSON object, unless `decoder` asks for something else."""
    try:
        return _shallow(decoder.decode(body))
    except RecursionError as error:
        raise _too_deep() from error
    except ValueError as error:
        raise InferenceError("invalid_request_error", f"the body must be a JSON object: {error}") from error


def check_limits(message: bytes) -> None:
    """For JSON that the MCP SDK will read. What else is wrong with it is for the SDK to say."""
    if len(message) > MAX_BODY_BYTES:
        raise too_large()
    if message.count(b"[") + message.count(b"{") > MAX_DEPTH:
        try:
            with suppress(ValueError):
                _shallow(msgspec.json.decode(message))
        except RecursionError as error:
            raise _too_deep() from error


def is_deeper(value: object, levels: int) -> bool:
    level = [value]
    for _ in range(levels):
        if not (level := gc.get_referents(*level)):  # The members of every list and dict, at C's speed.
            return False
    return any(isinstance(member, list | dict) for member in level)


def _shallow(value: Any) -> Any:
    if is_deeper(value, MAX_DEPTH):
        raise _too_deep()
    return value


def _too_deep() -> InferenceError:
    return InferenceError("invalid_request_error", f"the body is nested more than {MAX_DEPTH} levels deep")


def note_model(request: Request, model_id: str) -> None:
    """Name the model in this request's log line."""
    request.scope["model"] = model_id


def json_reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def error_reply(error: InferenceError) -> Response:
    return json_reply(error.payload, error.status, error.headers)


def sse(value: object, name: str = "") -> bytes:
    data = b"data: %b\n\n" % msgspec.json.encode(value)
    return b"event: %b\n%b" % (name.encode(), data) if name else data


def explained(error: BaseException) -> InferenceError:
    """Any failure as something a client can be told."""
    if isinstance(error, InferenceError):
        return error
    if isinstance(error, asyncio.CancelledError):  # Or the client has gone, and hears nothing.
        return InferenceError("server_error", "the router is shutting down", status=503)
    if isinstance(error, RecursionError):
        return InferenceError("invalid_request_error", "the request is nested too deeply")
    log.error("a request failed", exc_info=error)
    return InferenceError("server_error", "the router has a bug; its log has the details", headers=NO_RETRY)


class EventStream:
    """A reply of server-sent events.

    The status waits for the first chunk, so a failure before it is a plain HTTP error. One after it is
    a last event that holds the error.
    """

    def __init__(self, chunks: AsyncGenerator[bytes]) -> None:
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unsent = bytearray()

        async def flush() -> None:
            # This runs only once the producer has to wait, so chunks that come together go together.
            while unsent:
                body = bytes(unsent)
                unsent.clear()
                await send({"type": "http.response.body", "body": body, "more_body": True})

        async with aclosing(self._chunks) as chunks:
            unsent += await anext(chunks)
            await send(STREAM_START)
            scope["streaming"] = True
            flushing = asyncio.create_task(flush())
            try:
                async for chunk in chunks:
                    unsent += chunk
                    if flushing.done():
                        flushing = asyncio.create_task(flush())
                    if len(unsent) > _MAX_UNSENT_BYTES:
                        await flushing
            except (Exception, asyncio.CancelledError) as error:
                failure = explained(error)
                scope.setdefault("ended", failure.kind)
                unsent += sse(failure.payload)
        rest = bytes(unsent)
        unsent.clear()
        await flushing
        await send({"type": "http.response.body", "body": rest})


class _Endpoint:
    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        watcher = None
        try:
            body = await read_body(receive)
            watcher = asyncio.create_task(_cancel_on_hang_up(scope, receive, asyncio.current_task()))
            reply = await self._handler(Request(scope), body)
            await reply(scope, receive, send)
        except ClientDisconnect:
            scope["ended"] = "hang-up"
        except (Exception, asyncio.CancelledError) as error:
            if "streaming" not in scope and "ended" not in scope:
                await error_reply(explained(error))(scope, receive, send)
        finally:
            if watcher:
                watcher.cancel()


async def read_body(receive: Receive) -> bytes:
    body, more = BytesIO(), True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body.write(message.get("body", b""))
        more = message.get("more_body", False)
        if body.tell() > MAX_BODY_BYTES:
            raise too_large()
    return body.getvalue()


def too_large() -> InferenceError:
    return InferenceError("request_too_large", f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB")


async def _cancel_on_hang_up(scope: Scope, receive: Receive, task: asyncio.Task[Any] | None) -> None:
    assert task
    await receive()  # With the body read, the only message left is the disconnection.
    scope["ended"] = "hang-up"
    task.cancel()
