"""Turns a handler into a route. Its failures become replies, and it is cancelled if the client disconnects.

A request's scope gathers `model` and `ended` for the log, and `streaming` once its status has gone out.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from starlette.requests import ClientDisconnect, Request
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ... import effects
from .bodies import read_body
from .replies import error_reply, explained

Handler: TypeAlias = Callable[[Request, bytes], Awaitable[ASGIApp]]
"""Takes the request and its body. Returns a reply, or raises InferenceError."""
_DISCONNECTED = "hang-up"
"""The log's word for a client that disconnected. The manual has promised it since the first release."""


def route(method: str, path: str, handler: Handler) -> Route:
    return Route(path, _Endpoint(handler), methods=[method])


def note_model(request: Request, model_id: str) -> None:
    """Name the model in this request's log line."""
    request.scope["model"] = model_id


class _Endpoint:
    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        effects.watch()
        watcher = None
        try:
            body = await read_body(receive)
            watcher = asyncio.create_task(_cancel_on_disconnect(scope, receive, asyncio.current_task()))
            reply = await self._handler(Request(scope), body)
            await reply(scope, receive, send)
        except ClientDisconnect:
            scope["ended"] = _DISCONNECTED
        except (Exception, asyncio.CancelledError) as error:
            if "streaming" not in scope and "ended" not in scope:
                await error_reply(explained(error))(scope, receive, send)
        finally:
            if watcher:
                watcher.cancel()


async def _cancel_on_disconnect(scope: Scope, receive: Receive, task: asyncio.Task[Any] | None) -> None:
    assert task
    await receive()  # With the body read, the only message left is the disconnection.
    scope["ended"] = _DISCONNECTED
    task.cancel()
