"""A server that the router starts, as the pair of streams that the SDK's dispatcher takes."""

import json
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter

from .. import children
from ..children import LONGEST_MESSAGE, Child
from ..config import Server
from .rpc_id import rpc_id

TOO_LONG = f"it sent a message of more than {LONGEST_MESSAGE >> 20} MiB"

log = logging.getLogger(__name__)


@asynccontextmanager
async def over_stdio(
    server: Server, environ: Mapping[str, str], on_end: Callable[[str], None]
) -> AsyncIterator[tuple[Any, Any]]:
    """The SDK's own launcher reads lines of any length, and spares the children of a child that exits."""
    launch = children.running(
        [server.command, *server.args], {**environ, **server.env}, server.cwd, gently=True
    )
    async with AsyncExitStack() as stack:
        try:
            pipes = _Pipes(await stack.enter_async_context(launch), on_end)
        except OSError as error:
            what = f"{server.command!r} in {server.cwd!r}" if server.cwd else repr(server.command)
            raise OSError(f"cannot run {what}: {error.strerror}; check its entry in mcp.json") from error
        yield pipes, pipes


class _Pipes(AbstractAsyncContextManager["_Pipes"]):
    """Both of the dispatcher's streams, with no task or queue between it and the child."""

    def __init__(self, child: Child, on_end: Callable[[str], None]) -> None:
        self._child, self._on_end = child, on_end

    async def __aexit__(self, *_: object) -> None:
        pass

    async def send(self, item: SessionMessage) -> None:
        self._child.send(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode())

    async def __aiter__(self) -> AsyncIterator[SessionMessage]:
        try:
            while line := await self._child.output.readline():
                if message := _decode(line):
                    yield message
        except ValueError:
            self._on_end(TOO_LONG)
            return
        code = await self._child.finish(0.2)
        status = "closed its output" if code is None else f"exited with status {code}"
        self._on_end(f"it {status}; what it printed is in the router's log")


def _decode(line: bytes) -> SessionMessage | None:
    text = line.decode(errors="replace")
    with suppress(ValueError):
        return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
    try:
        fields = json.loads(text)
    except RecursionError:
        fields = {"id": rpc_id(line)}
    except ValueError:
        fields = None
    match fields:
        case {"id": int(id), **rest} if "method" not in rest and type(id) is int:
            # A broken reply must still end its call.
            error = ErrorData(
                code=PARSE_ERROR, message="its reply is not valid JSON-RPC, or is nested too deeply"
            )
            return SessionMessage(JSONRPCError(jsonrpc="2.0", id=id, error=error))
    if text.strip():
        log.warning("a tool server printed a line that is not JSON-RPC: %.200r", text)
    return None
