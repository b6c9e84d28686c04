"""One router's whole world: its folders, its environment and the fakes behind it."""

import os
import shlex
import shutil
import site
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias, TypeVar

from woollama_fixtures.backend import Backend
from woollama_fixtures.journal import Journal, Overdue
from woollama_fixtures.provider import Provider
from woollama_fixtures.proxy import RefusingProxy

from .. import wire
from ..client import Client, Reply
from . import ports
from .config import KEY, Config
from .process import Process, kill_strays
from .router import Router

T = TypeVar("T")
B = TypeVar("B", bound=Backend)
Setup: TypeAlias = Callable[["Sandbox"], Config]
"""Prepares the fakes that a config needs. Cases that name the same one share a router."""

_PORTABLE: set[Setup] = set()


def portable(setup: Setup) -> Setup:
    """Mark a setup that any gateway can be given: its Config holds only `models` and `servers`."""
    _PORTABLE.add(setup)
    return setup


def is_portable(setup: Setup) -> bool:
    return setup in _PORTABLE


REFERENCE = shlex.join([sys.executable, "-P", "-m", "woollama_reference"])
# These find programs and libraries. Nothing else of the caller's environment gets in.
INHERITED = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "JAVA_HOME", "PYTHONPATH", "RUSTUP_HOME", "CARGO_HOME")
SETTLES_WITHIN = 0.5


@dataclass(frozen=True)
class Launch:
    command: str
    cwd: str
    scratch: str
    patience: float
    time_to_start: float


class NeverStarted(AssertionError):
    def __init__(self, why: str, output: str = "") -> None:
        super().__init__(f"the router {why}")
        self.output = output


class Sandbox:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.journal = Journal(launch.patience)
        self.processes: list[Process] = []
        self.replies: list[Reply] = []
        self.noticed: set[wire.Violation] = set()
        """Wire violations from clients that do their own checking."""
        self.stuck = False
        """Whether the router has left a request unanswered. It may never answer another."""
        self.cleanup = ExitStack()
        self._fakes: dict[type, Backend] = {}
        self.folder = Path(tempfile.mkdtemp(prefix="", dir=launch.scratch))
        self.home, self.config_dir, self.state_dir, self.runtime_dir, self.temp_dir, self.bin_dir = (
            self.mkdir(name) for name in ("home", "config", "state", "run", "tmp", "bin")
        )
        self.address_file = self.runtime_dir / "woollama.addr"
        self.socket_file = self.runtime_dir / "woollama.sock"
        self.provider = self.fake(Provider)
        self.outside = self.fake(RefusingProxy)
        self.env = self._hermetic_environment()
        self.configure(Config())

    def __repr__(self) -> str:
        return "target"

    def _hermetic_environment(self) -> dict[str, str]:
        claude = self.bin_dir / "claude"
        claude.write_text("#!/bin/sh\necho 'this case has no claude' >&2\nexit 1\n")
        claude.chmod(0o755)
        proxies = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"], self.outside.url)
        proxies["NO_PROXY"] = "127.0.0.1,localhost,::1"
        return {
            **{name: os.environ[name] for name in INHERITED if name in os.environ},
            **proxies,
            **{name.lower(): value for name, value in proxies.items()},
            "PATH": os.pathsep.join([str(self.bin_dir), *os.get_exec_path()]),
            "PYTHONUSERBASE": site.getuserbase(),
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "TMPDIR": str(self.temp_dir),
            "XDG_RUNTIME_DIR": str(self.runtime_dir),
            "WOOLLAMA_CONFIG_DIR": str(self.config_dir),
            "WOOLLAMA_STATE_DIR": str(self.state_dir),
            "WOOLLAMA_OLLAMA_URL": self.provider.url,
            "WOOLLAMA_CLAUDE_BIN": str(claude),
            "ANTHROPIC_BASE_URL": self.outside.url,
            "FAKE_API_KEY": KEY,
        }

    def mkdir(self, name: str) -> Path:
        (path := self.folder / name).mkdir(parents=True, exist_ok=True)
        return path

    def fake(self, kind: type[B]) -> B:
        """This sandbox's one fake of that kind, made on first use."""
        if kind not in self._fakes:
            self._fakes[kind] = kind(self.journal, self.mkdir(kind.__name__.lower()))
            self.cleanup.callback(self._fakes[kind].close)
        fake = self._fakes[kind]
        assert isinstance(fake, kind)
        return fake

    def configure(self, config: Config) -> None:
        self.env |= config.env
        for name, text in config.files(self.provider).items():
            self.write(name, text)

    def write(self, name: str, content: str | bytes) -> None:
        """Replace one config file."""
        (self.config_dir / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def free_address(self) -> str:
        host, port = self.cleanup.enter_context(ports.reserve()).getsockname()
        return f"{host}:{port}"

    def spawn(self, *args: str, env: Mapping[str, str | None] | None = None, talks: bool = False) -> Process:
        """Run the router's command. In `env`, None unsets a variable."""
        changed = {"WOOLLAMA_ADDRESS": "127.0.0.1:0", **self.env, **(env or {})}
        argv = [*shlex.split(self.launch.command), *args]
        try:
            kept = {name: value for name, value in changed.items() if value is not None}
            self.processes.append(Process(argv, kept, self.launch.cwd, self.journal, talks))
        except OSError as error:
            raise NeverStarted(f"cannot be run: {error}{self._remedy(argv[0])}") from None
        return self.processes[-1]

    def spawn_stdio(self, env: Mapping[str, str | None] | None = None) -> Process:
        """Start the gateway as an MCP server on stdio. The caller owns its stdin and stdout."""
        return self.spawn("mcp", env=env, talks=True)

    def _remedy(self, program: str) -> str:
        path = Path(self.launch.cwd, program)
        if not path.is_file():
            return ". Build it first. No shell runs, so set variables with `env NAME=value`"
        if "/" not in program:
            return ". For a program in this folder, put ./ before its name"
        if not os.access(path, os.X_OK):
            return ". Make it executable with `chmod +x`, or name its interpreter first"
        return ". A script needs a first line such as #!/bin/sh, which names a program that exists"

    def run(self, *args: str, env: Mapping[str, str | None] | None = None) -> Process:
        """Run a command that should end by itself. One that starts serving instead fails at once."""
        address = (env or {}).get("WOOLLAMA_ADDRESS") or self.free_address()
        process = self.spawn(*args, env={**(env or {}), "WOOLLAMA_ADDRESS": address})
        process.expected_to_exit = True
        if self._comes_up(process, address):
            process.expected_to_exit = False
            raise AssertionError("the router should have exited, but it serves")
        process.wait()
        return process

    def start(self, config: Config | None = None, env: Mapping[str, str | None] | None = None) -> Router:
        if config:
            self.configure(config)
        address = self.free_address()
        return self.connect(self.spawn(env={"WOOLLAMA_ADDRESS": address, **(env or {})}), address)

    def connect(self, process: Process, address: str) -> Router:
        """Ready means answering HTTP. The address file proves nothing: a router may write it first."""
        if not self._comes_up(process, address):
            status = process.wait()
            hint = "" if status else ". It should stay in the foreground and serve HTTP at WOOLLAMA_ADDRESS"
            raise NeverStarted(f"exited with status {status} before it answered{hint}", process.output)
        return Router(address, process, self.journal, self.replies)

    def _comes_up(self, process: Process, address: str) -> bool:
        limit = self.launch.time_to_start
        deadline = time.monotonic() + limit
        host, _, port = address.rpartition(":")
        probe = f"GET /v1/conversations HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n\r\n".encode()
        while process.status is None:
            if (left := deadline - time.monotonic()) <= 0:
                process.expected_to_exit = False
                raise NeverStarted(f"did not answer at WOOLLAMA_ADDRESS within {limit:g} s", process.output)
            with (
                suppress(OSError),
                socket.create_connection((host.strip("[]"), int(port)), left) as connection,
            ):
                connection.sendall(probe)
                if connection.recv(1 << 16).startswith(b"HTTP/"):
                    return True
            time.sleep(0.01)
        return False

    def over_the_socket(self, router: Router) -> Client:
        """Waits until it accepts: the file may be an old one, or come after the port."""

        def accepts() -> bool:
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(str(self.socket_file)) == 0

        self.poll("the socket", accepts)
        return router.over(self.socket_file)

    def poll(self, what: str, condition: Callable[[], T | None]) -> T:
        """Wait for something that no traffic announces, such as a file."""
        deadline = time.monotonic() + self.launch.time_to_start
        while not (value := condition()):
            if self.crashed or time.monotonic() > deadline:
                raise Overdue(f"gave up waiting for {what}")
            time.sleep(0.01)
        return value

    @property
    def crashed(self) -> Process | None:
        return next((p for p in self.processes if p.status is not None and not p.expected_to_exit), None)

    def violations(self) -> set[wire.Violation]:
        """What the wire checks find in this case's exchanges."""
        found = set(self.noticed)
        for reply in self.replies:
            if (exchange := reply.exchange) and (flaws := wire.check(exchange)):
                found |= flaws - self._relayed_flaws(reply, exchange)
        return found

    def _relayed_flaws(self, reply: Reply, exchange: wire.Exchange) -> set[wire.Violation]:
        """A relay is not blamed for flaws in what it was given to relay."""
        if str(reply.asked.get("model")).startswith("woollama/"):
            return set()
        return {
            flaw
            for request in self.provider.requests
            if (response := request.response) and request.path.endswith(exchange.path)
            if response.status == exchange.status
            for flaw in wire.check(replace(exchange, body=b"".join(request.sent)))
        }

    def reset(self) -> None:
        """Begin another case on the same router."""
        self.noticed.clear()
        self.journal.clear()
        self.replies.clear()
        for process in self.processes:
            process.begin_case()
        for fake in self._fakes.values():
            fake.reset()

    def settle(self) -> bool:
        """Whether the router is left with no work that could spill into another case."""
        fakes = self._fakes.values()
        try:
            self._hang_up()
            self.journal.wait_for("quiet", lambda: not any(fake.busy for fake in fakes), SETTLES_WITHIN)
        except Overdue:
            return False
        return not (self.crashed or self.stuck)

    def _hang_up(self) -> None:
        """Raises Overdue if the router has stopped accepting connections."""
        for reply in self.replies:
            reply.hang_up()

    def close(self) -> None:
        with suppress(Overdue):
            self._hang_up()
        for process in self.processes:
            process.end()
        kill_strays(self.folder)
        self.cleanup.close()
        shutil.rmtree(self.folder, ignore_errors=True)
