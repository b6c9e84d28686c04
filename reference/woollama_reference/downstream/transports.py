"""The two ways to reach a server, each as the pair of streams that the SDK's dispatcher takes."""

import asyncio
import json
import logging
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Self
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter

from ..config import Server, is_loopback
from .rpc_id import rpc_id

LONGEST_MESSAGE = 32 << 20
TOO_LONG = f"it sent a message of more than {LONGEST_MESSAGE >> 20} MiB"
GRACE = 1
"""Seconds that a child gets to exit after its input ends, and again after SIGTERM."""
# Its input is a pipe from the router, which ends even if the router is killed outright.
UNDERTAKER = f'read line; kill -TERM "-$0" && sleep {GRACE} && kill -KILL "-$0"'

log = logging.getLogger(__name__)


@asynccontextmanager
async def over_http(server: Server) -> AsyncIterator[tuple[Any, Any]]:
    client = httpx2.AsyncClient(
        headers=server.headers,
        timeout=httpx2.Timeout(None, connect=10),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=2),
        trust_env=not is_loopback(urlsplit(server.url).hostname or ""),
        event_hooks={"response": [_vet]},
    )
    transport = streamable_http_client(
        server.url, http_client=client, max_sse_event_size=LONGEST_MESSAGE, keep_open_on_network_error=True
    )
    async with client, transport as streams:
        yield streams


async def _vet(response: httpx2.Response) -> None:
    if response.status_code in (401, 403):
        raise httpx2.RequestError(f"it answered {response.status_code}; check its `headers` in mcp.json")
    if "json" in response.headers.get("content-type", ""):
        response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, body: Any) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            if (size := size + len(chunk)) > LONGEST_MESSAGE:
                raise httpx2.RequestError(TOO_LONG)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


@asynccontextmanager
async def over_stdio(
    server: Server, environ: Mapping[str, str], on_end: Callable[[str], None]
) -> AsyncIterator[tuple[Any, Any]]:
    """The SDK's own launcher reads lines of any length, and spares the children of a child that exits."""
    try:
        with anyio.CancelScope(shield=True):
            child = await asyncio.create_subprocess_exec(
                *(server.command, *server.args),
                stdin=PIPE,
                stdout=PIPE,
                env={**environ, **server.env},
                cwd=server.cwd,
                limit=LONGEST_MESSAGE,
                start_new_session=True,
            )
            undertaker = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", UNDERTAKER, str(child.pid)),
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=DEVNULL,
                env={"PATH": os.defpath},
                start_new_session=True,
            )
    except OSError as error:
        what = f"{server.command!r} in {server.cwd!r}" if server.cwd else repr(server.command)
        raise OSError(f"cannot run {what}: {error.strerror}; check its entry in mcp.json") from error
    # What it leaves behind could hold its output open, and so hide its death.
    exited = asyncio.create_task(child.wait())
    exited.add_done_callback(lambda _: _signal(child, signal.SIGTERM))
    try:
        pipes = _Pipes(child, exited, on_end)
        yield pipes, pipes
    finally:
        with anyio.CancelScope(shield=True):
            pipes.input.close()
            await asyncio.wait([exited], timeout=GRACE)
            _signal(child, signal.SIGTERM)
            with anyio.move_on_after(GRACE):
                while _signal(child, 0):  # noqa: ASYNC110 (only a parent can wait for a process)
                    await asyncio.sleep(0.02)
            _signal(child, signal.SIGKILL)
            _signal(undertaker, signal.SIGKILL)
            await asyncio.wait([exited, asyncio.create_task(undertaker.wait())], timeout=GRACE)


def _signal(leader: Process, number: int) -> bool:
    """Signal a whole process group. Returns whether any of it was left."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, number)
        return True
    return False


class _Pipes:
    """Both of the dispatcher's streams, with no task or queue between it and the child."""

    def __init__(self, child: Process, exited: asyncio.Task[int], on_end: Callable[[str], None]) -> None:
        assert child.stdin
        assert child.stdout
        self.input, self._output, self._exited, self._on_end = child.stdin, child.stdout, exited, on_end

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def send(self, item: SessionMessage) -> None:
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode()
        if not self.input.is_closing():
            self.input.write(line + b"\n")

    async def __aiter__(self) -> AsyncIterator[SessionMessage]:
        try:
            while line := await self._output.readline():
                if message := _decode(line):
                    yield message
        except ValueError:
            self._on_end(TOO_LONG)
            return
        await asyncio.wait([self._exited], timeout=0.2)
        status = f"exited with status {self._exited.result()}" if self._exited.done() else "closed its output"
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
