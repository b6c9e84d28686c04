"""Holds everything that belongs to one router: its folders, its processes and the fakes behind it."""

import shlex
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

import psutil

from woollama_fixtures.backend import Backend
from woollama_fixtures.journal import Entry, Journal, Overdue
from woollama_fixtures.provider import Provider
from woollama_fixtures.proxy import RefusingProxy

from .. import wire
from ..client import Client, Reply
from . import ports
from .config import Config
from .devices import device_violations
from .drivers import Env, driver_for
from .environment import Folders, hermetic_environment
from .gateway import host_and_port
from .launch import REFERENCE as REFERENCE
from .launch import Launch, NeverStarted
from .process import Process, why_it_cannot_run
from .readiness import answers_http, exited_early, wait_while_alive
from .router import Router
from .strays import kill_strays
from .violations import unfounded_params, violations_in

T = TypeVar("T")
B = TypeVar("B", bound=Backend)

SETTLES_WITHIN = 0.5


class Sandbox(Folders):
    def __init__(self, launch: Launch) -> None:
        super().__init__(Path(tempfile.mkdtemp(prefix="", dir=launch.scratch)))
        self.launch = launch
        self._older_processes = set(psutil.pids())
        self.journal = Journal(launch.timeout)
        self.processes: list[Process] = []
        self.replies: list[Reply] = []
        self.noticed: set[wire.Violation] = set()
        """Wire violations that were found by clients which run their own checks."""
        self.earlier_violations: dict[wire.Violation, list[Entry]] = {}
        """Wire violations from before the last reset in this case, each with the traffic that shows it."""
        self.stuck = False
        """Whether the router has left a request unanswered. It may never answer another."""
        self.cleanup = ExitStack()
        self._fakes: dict[type, Backend] = {}
        self.provider = self.fake(Provider)
        self.enforce_tool_names()
        if launch.gateway and launch.gateway.fakes:
            self._listen_at(launch.gateway.fakes)
        self.outside = self.fake(RefusingProxy)
        self.env = hermetic_environment(self, self.outside.url)
        self.driver = driver_for(self)
        self.configure(Config())

    def __repr__(self) -> str:
        return "target"

    def _listen_at(self, address: str) -> None:
        """Put the fake provider where a running gateway expects it."""
        try:
            self.provider.listen_at(host_and_port(address))
        except OSError as error:
            self.cleanup.close()
            raise NeverStarted(
                f"has no fake provider, since nothing can listen at {address}: {error}"
            ) from None

    def fake(self, kind: type[B]) -> B:
        """Return this sandbox's fake of that kind. It is made on first use."""
        if kind not in self._fakes:
            self._fakes[kind] = kind(self.journal, self.mkdir(kind.__name__.lower()))
            self.cleanup.callback(self._fakes[kind].close)
        fake = self._fakes[kind]
        assert isinstance(fake, kind)
        return fake

    def configure(self, config: Config) -> None:
        self.driver.configure(config)

    def free_address(self) -> str:
        host, port = self.cleanup.enter_context(ports.reserve()).getsockname()
        return f"{host}:{port}"

    def start(self, config: Config | None = None, env: Env | None = None) -> Router:
        """Start the target, whatever its kind, and wait until it serves."""
        if config:
            self.configure(config)
        return self.driver.start(env or {})

    def spawn_stdio(self, env: Env | None = None) -> Process:
        """Start the target as an MCP server on stdio. The caller owns its stdin and stdout."""
        return self.driver.spawn_stdio(env or {})

    def execute(self, argv: Sequence[str], env: Env, talks: bool = False) -> Process:
        """Start any program in this sandbox."""
        kept = {name: value for name, value in {**self.env, **env}.items() if value is not None}
        try:
            self.processes.append(Process(argv, kept, self.launch.cwd, self.journal, talks))
        except OSError as error:
            raise NeverStarted(
                f"cannot be run: {error}. {why_it_cannot_run(argv[0], self.launch.cwd)}"
            ) from None
        return self.processes[-1]

    def spawn(self, *args: str, env: Env | None = None, talks: bool = False) -> Process:
        """Run a woollama-style command with these arguments."""
        changed = {"WOOLLAMA_ADDRESS": "127.0.0.1:0", **self.env, **(env or {})}
        return self.execute([*shlex.split(self.launch.command), *args], changed, talks)

    def run(self, *args: str, env: Env | None = None) -> Process:
        """Run a woollama-style command that should end by itself. One that serves instead fails at once."""
        address = (env or {}).get("WOOLLAMA_ADDRESS") or self.free_address()
        process = self.spawn(*args, env={**(env or {}), "WOOLLAMA_ADDRESS": address})
        process.expected_to_exit = True
        if self._comes_up(process, address):
            process.expected_to_exit = False
            raise AssertionError("the router should have exited, but it serves")
        process.wait()
        return process

    def connect(self, process: Process, address: str) -> Router:
        """Wait until a woollama-style router answers HTTP. It may write its address file before that."""
        if not self._comes_up(process, address):
            raise exited_early(process, "WOOLLAMA_ADDRESS")
        return Router(f"http://{address}", process, self.journal, self.replies)

    def _comes_up(self, process: Process, address: str) -> bool | None:
        what, seconds = "answer at WOOLLAMA_ADDRESS", self.launch.time_to_start
        return wait_while_alive(process, what, lambda left: answers_http(address, left), seconds)

    def over_the_socket(self, router: Router) -> Client:
        """Return a client on the router's Unix socket, once that accepts connections.

        The socket file may be left from an earlier router, or appear later than the port.
        """

        def accepts() -> bool:
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(str(self.socket_file)) == 0

        self.poll("the socket", accepts)
        return router.over(self.socket_file)

    def poll(self, what: str, condition: Callable[[], T | None]) -> T:
        """Wait for something that causes no traffic, such as a file, by checking it repeatedly."""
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
        """Return what the wire checks find in this case's exchanges, and what the fake devices saw."""
        found = (
            self.noticed
            | self.earlier_violations.keys()
            | violations_in(self.replies, self.provider.requests)
            | device_violations(self.provider)
        )
        if "extras.hardening" in self.launch.claimed:
            found |= unfounded_params(self.replies, self.provider.requests, self.config_dir)
        return found

    def reset(self) -> None:
        """Prepare the sandbox for another case on the same router."""
        self.noticed.clear()
        self.earlier_violations = {}
        self.journal.clear()
        self.replies.clear()
        for process in self.processes:
            process.begin_case()
        for fake in self._fakes.values():
            fake.reset()
        self.enforce_tool_names()

    def enforce_tool_names(self) -> None:
        """Let the chat provider refuse the tool names that OpenAI refuses, except in woollama's own profile.

        Local backends take woollama's `box.echo`. LOOP-5 reports such a name, and should be alone in that.
        """
        claimed = self.launch.claimed
        if "recipes" not in claimed or "extras.recipes" in claimed:
            self.provider.enforce("function_names_are_plain")

    def settle(self) -> bool:
        """Disconnect all clients, and tell whether the router then stops using the fakes.

        If not, its work could disturb the next case.
        """
        fakes = self._fakes.values()
        try:
            self._disconnect_all()
            self.journal.wait_for("quiet", lambda: not any(fake.busy for fake in fakes), SETTLES_WITHIN)
        except Overdue:
            return False
        return not (self.crashed or self.stuck)

    def _disconnect_all(self) -> None:
        """Disconnect every open request. Raise Overdue if the router has stopped accepting connections."""
        for reply in self.replies:
            reply.disconnect()

    def close(self) -> None:
        with suppress(Overdue):
            self._disconnect_all()
        for process in self.processes:
            process.end()
        kill_strays(self.folder, self._older_processes)
        self.cleanup.close()
        shutil.rmtree(self.folder, ignore_errors=True)
