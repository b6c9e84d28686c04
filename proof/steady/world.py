"""Sets up one reference, with a backend behind it and a client in front."""

import asyncio
import json
import re
import shlex
import signal
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing
from typing import Any, NamedTuple

import aiohttp
import psutil
from aiohttp import web

from bench.programs import CHILD, tool_server
from woollama_conformance.target import Config, Launch, Process, Sandbox, recipe

from .backend import Backend

TIMEOUT = 60


class Unsteady(Exception):
    """The property does not hold."""


def expect(received: object, expected: object, what: str) -> None:
    if received != expected:
        raise Unsteady(f"{what}: expected {expected!r:.300}, received {received!r:.300}")


async def until(what: str, condition: Callable[[], object], seconds: float = TIMEOUT) -> None:
    for _ in range(int(seconds * 200)):
        if condition():
            return
        await asyncio.sleep(0.005)
    raise Unsteady(f"gave up waiting for {what}")


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Census(NamedTuple):
    tasks: int
    connections: int
    """Clients' connections that are still in memory, whether open or closed."""
    blocks: int
    """Python's live allocations, which show a leak long before the resident size does."""
    descriptors: int
    children: int
    megabytes: int


def _client() -> aiohttp.ClientSession:
    timeout = aiohttp.ClientTimeout(sock_read=TIMEOUT)
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=timeout)


class World:
    def __init__(self, box: Sandbox, backend: Backend, server: web.AppRunner) -> None:
        self.box, self.backend, self.http = box, backend, _client()
        self._server, self._url = server, f"http://127.0.0.1:{server.addresses[0][1]}"
        (box.bin_dir / "claude").write_text(f'#!/bin/sh\nexec {shlex.join(CHILD)} "$@"\n')

    def start(self, tools: bool = True) -> None:
        recipes = {"plain": recipe(system="In {{language}}."), "claude": recipe("claude-code/haiku")}
        config = Config(
            providers={"fake": {"base_url": f"{self._url}/v1"}},
            recipes=recipes | ({"tools": recipe(tools=["box.echo"])} if tools else {}),
            servers={"box": tool_server(1)} if tools else {},
            store={"type": "http", "url": self._url},
            env={"WOOLLAMA_OLLAMA_URL": self._url, "WOOLLAMA_REQUEST_LOG": "0"},
        )
        self.router = self.box.start(config)
        self.watch(self.router.process)

    def watch(self, process: Process) -> None:
        self.process = psutil.Process(process.popen.pid)

    def open(self, method: str, path: str, body: object = None, **headers: str) -> Any:
        """Start a request. A dict or a list is sent as JSON, and any other body as it is."""
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        headers = {
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
        } | headers
        return self.http.request(method, self.router.url + path, data=data, headers=headers)

    async def send(self, method: str, path: str, body: object = None, **headers: str) -> Reply:
        async with self.open(method, path, body, **headers) as response:
            return Reply(response.status, response.headers, await response.read())

    async def drop_connections(self) -> None:
        """Close the client's connections to the router, and the router's connections to the backend."""
        await self.http.close()
        self.http = _client()
        assert self._server.server
        for connection in self._server.server.connections:
            connection.force_close()

    async def census(self) -> Census:
        (file := self.box.home / "census").unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        await until("the router's census", file.exists)
        tasks, connections, blocks = json.loads(file.read_text())
        children, resident = self.process.children(recursive=True), self.process.memory_info().rss
        return Census(tasks, connections, blocks, self.process.num_fds(), len(children), resident >> 20)

    def expect_no_traceback(self) -> None:
        if entry := re.search(r"^error: .*\n(?:  .*\n)+", self.router.process.stderr, re.MULTILINE):
            raise Unsteady(f"the router logged a traceback:\n{entry[0]}")


@asynccontextmanager
async def world(launch: Launch) -> AsyncIterator[World]:
    backend = Backend()
    server = web.AppRunner(
        backend.application, handler_cancellation=True, access_log=None, shutdown_timeout=1
    )
    await server.setup()
    try:
        await web.TCPSite(server, "127.0.0.1", 0, backlog=4096).start()
        with closing(Sandbox(launch)) as box:
            fresh = World(box, backend, server)
            try:
                yield fresh
            finally:
                await fresh.http.close()
    finally:
        await server.cleanup()
