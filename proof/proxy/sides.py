"""Puts the proxy between a router and its clients, and between the router and the fakes.

Both sides need only the launch protocol: the variables that a router is given, and the files that they name.
Each changes the environment in which the router is then started.
"""

import asyncio
import os
import re
import socket
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import Rule, Side
from .connection import Connection

LOOPBACK = "127.0.0.1"
_LOCAL_URL = re.compile(r"(http://(?:127\.0\.0\.1|localhost):)(\d{1,5})")


class Relay:
    """Passes connections from a socket of its own to another port, through the rules of one side."""

    def __init__(self, side: Side, rules: Sequence[Rule]) -> None:
        self._side, self._rules = side, rules
        self._tasks: set[asyncio.Task[None]] = set()
        self.connections: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def serve(self, listener: socket.socket, port: int) -> None:
        while True:
            caller, _ = await asyncio.get_running_loop().sock_accept(listener)
            self.connections.add(task := self.spawn(self._carry(caller, port)))
            task.add_done_callback(self.connections.discard)

    async def _carry(self, caller: socket.socket, port: int) -> None:
        with caller, _new_socket() as server:
            try:
                await asyncio.get_running_loop().sock_connect(server, (LOOPBACK, port))
            except OSError:
                return
            await Connection(caller, server, self._side, self._rules).carry()


def _new_socket() -> socket.socket:
    new = socket.socket()
    new.setblocking(False)
    new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    return new


class ClientSide(Relay):
    """Takes the port that the router is asked to listen on, and gives the router another.

    A router that is left to choose its port, or is asked for one that is not a free port of 127.0.0.1, keeps
    its address. Such cases are about the address. A Unix socket does not pass through the proxy either.
    """

    def __init__(self, rules: Sequence[Rule], env: dict[str, str]) -> None:
        super().__init__("CLIENT", rules)
        self._address = env.get("WOOLLAMA_ADDRESS", "")
        self._runtime_dir = env.get("XDG_RUNTIME_DIR")
        host, _, port = self._address.partition(":")
        if host != LOOPBACK or not port.isdecimal() or not 0 < int(port) < 1 << 16:
            return
        self._listener, self._reservation = _new_socket(), _new_socket()
        with suppress(OSError):
            self._listener.bind((LOOPBACK, int(port)))
            # While this socket is bound and does not listen, only a server that asks for its port gets it.
            self._reservation.bind((LOOPBACK, 0))
            inner_port = self._reservation.getsockname()[1]
            env["WOOLLAMA_ADDRESS"] = f"{LOOPBACK}:{inner_port}"
            self.spawn(self._serve_once_ready(inner_port))

    async def _serve_once_ready(self, port: int) -> None:
        await _first_answer(port)
        self._correct_address_files(f"{LOOPBACK}:{port}")
        self._listener.listen(socket.SOMAXCONN)
        await self.serve(self._listener, port)

    def _correct_address_files(self, inner_address: str) -> None:
        """Publish the proxy's address. Each file keeps its times, so the router still knows it as its own."""
        for path in Path(self._runtime_dir).glob("*") if self._runtime_dir else ():
            if path.is_file() and inner_address in (text := path.read_text(errors="replace")):
                before = path.stat()
                path.write_text(text.replace(inner_address, self._address))
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


async def _first_answer(port: int) -> None:
    loop = asyncio.get_running_loop()
    while True:
        with suppress(OSError), _new_socket() as probe:
            await loop.sock_connect(probe, (LOOPBACK, port))
            await loop.sock_sendall(probe, f"GET / HTTP/1.1\r\nhost: {LOOPBACK}\r\n\r\n".encode())
            if await loop.sock_recv(probe, 1 << 16):
                return
        await asyncio.sleep(0.02)


class UpstreamSide(Relay):
    """Replaces each local URL in the router's variables and config files with one that leads to the proxy.

    HTTP_PROXY would not do, since routers rightly reach loopback addresses without it. The router reads a
    copy of its config folder, so that the suite's own files stay as they are for the next start.
    """

    def __init__(self, rules: Sequence[Rule], env: dict[str, str], copy: Path) -> None:
        super().__init__("UPSTREAM", rules)
        self._ports: dict[int, int] = {}
        self._original, self._copy = Path(env["WOOLLAMA_CONFIG_DIR"]), copy
        env |= {name: self._diverted(value) for name, value in env.items() if name.upper()[-6:] != "_PROXY"}
        env["WOOLLAMA_CONFIG_DIR"] = str(copy)
        self.copy_config()

    def copy_config(self) -> None:
        for stale in self._copy.iterdir():
            stale.unlink()
        for path in self._original.glob("*"):
            text = path.read_bytes().decode("latin-1") if path.is_file() else ""
            if (diverted := self._diverted(text)) == text:
                (self._copy / path.name).symlink_to(path)
            else:
                (self._copy / path.name).write_bytes(diverted.encode("latin-1"))

    def _diverted(self, text: str) -> str:
        return _LOCAL_URL.sub(lambda url: f"{url[1]}{self._port_for(int(url[2]))}", text)

    def _port_for(self, port: int) -> int:
        if port not in self._ports:
            listener = _new_socket()
            listener.bind((LOOPBACK, 0))
            listener.listen(socket.SOMAXCONN)
            self._ports[port] = listener.getsockname()[1]
            self.spawn(self.serve(listener, port))
        return self._ports[port]
