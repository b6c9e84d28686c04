"""Starts each router with its default settings, in the suite's sandbox, in front of the cheap backend."""

import ctypes
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from woollama_conformance.target import Config, Launch, NeverStarted, Sandbox, recipe
from woollama_conformance.target.gateway import Gateway, read
from woollama_conformance.target.sandbox import REFERENCE

from . import peers
from .workloads import ALL, Workload, World

PROGRAMS = Path(__file__).parent / "programs"
TITLES = {
    "reference": "reference",
    "woollamad": "woollamad",
    "woollama": "woollama (PyPI)",
    "litellm": "LiteLLM",
    "portkey": "Portkey",
    "floor": "bare relay",
}
# To a file, as a service's log goes: a pipe would bill its reader's time to the routers that log.
_LOGGED = ("sh", "-c", 'if [ "$0" = mcp ]; then exec "$@" 2>>~/log; else exec "$@" >>~/log 2>&1; fi')


class Contender(NamedTuple):
    name: str
    argv: list[str]
    library: tuple[str, str] | None = None
    """The interpreter and the package of its embedding API."""
    gateway: Gateway | None = None
    """Its file in examples/gateways, if it does not read woollama's config."""

    def serves(self, workload: Workload) -> bool:
        if self.name in ("floor", "litellm", "portkey"):
            return workload.is_passthrough
        return workload.via != "library" or self.library is not None


def contender(name: str) -> Contender:
    if name == "reference":
        return Contender(name, shlex.split(REFERENCE), (sys.executable, "woollama_reference"))
    if name == "floor":
        return Contender(name, [sys.executable, "-P", str(PROGRAMS / "floor.py")])
    program = peers.program(name)
    if name in ("litellm", "portkey"):
        return Contender(
            name, ["env", f"PATH={peers.search_path(name)}"], gateway=read(peers.GATEWAYS / f"{name}.toml")
        )
    python = program.resolve().with_name("python")
    return Contender(name, [str(program)], (str(python), "woollama.core") if name == "woollama" else None)


@contextmanager
def backend() -> Iterator[str]:
    """Yields its address."""
    argv = [sys.executable, "-P", str(PROGRAMS / "backend.py")]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield f"127.0.0.1:{int(process.stdout.readline())}"


@contextmanager
def sandbox(router: Contender, world: World, backend_address: str, via: str = "http") -> Iterator[Sandbox]:
    command = shlex.join([*_LOGGED, "mcp" if via == "stdio" else "serve", *router.argv])
    gateway = router.gateway and replace(router.gateway, command=f"{command} {router.gateway.command}")
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(
            Sandbox(Launch(command, scratch, scratch, patience=10, time_to_start=90, gateway=gateway))
        ) as box,
    ):
        box.configure(_config(world, f"http://{backend_address}"))
        # Nothing can leave the network namespace, and a router that sets up proxies would pay for them.
        box.env = {name: value for name, value in box.env.items() if not name.lower().endswith("_proxy")}
        if world.conversations:
            (box.state_dir / "conversations.json").write_text(_state(world.conversations))
        try:
            yield box
        except NeverStarted as error:
            log = (box.home / "log").read_text(errors="replace")[-2000:]
            raise SystemExit(f"{router.name}: {error}\n{log}") from None


def _config(world: World, url: str) -> Config:
    models = [str(workload.body.get("model")).partition("/") for workload in ALL.values()]
    tools = [f"box.t{n}" for n in range(world.tools)]
    recipes = {
        name: recipe(f"fake/{name.rpartition('-')[0]}", tools)
        for provider, _, name in models
        if provider == "woollama" and name.endswith(f"-{world.tools}")
    }
    server = {"command": sys.executable, "args": ["-I", str(PROGRAMS / "tool_server.py"), str(world.tools)]}
    return Config(
        providers={"fake": {"base_url": f"{url}/v1"}},
        recipes=recipes or {"plain": recipe()},
        servers={"box": server} if world.tools else {},
        store={"type": "http", "url": url},
        env={"WOOLLAMA_OLLAMA_URL": url},
    )


def _state(count: int) -> str:
    """A state file of that many conversations, each five turns long."""
    same = {"backend": "store-backed", "model": "ollama/say-20", "created_at": 1, "updated_at": 1}
    turns = {f"conv_{n:032x}": [f"resp_{n:031x}{turn}" for turn in range(5)] for n in range(count)}
    records = [{"id": id, "native_id": id[5:], "response_ids": ids, **same} for id, ids in turns.items()]
    return json.dumps({"convs": records, "resp_to_conv": {r: id for id, ids in turns.items() for r in ids}})


def _tree(pid: int) -> list[psutil.Process]:
    """The router's processes, without the tool server."""
    root = psutil.Process(pid)
    family = [root, *root.children(recursive=True)]
    return [process for process in family if str(PROGRAMS / "tool_server.py") not in process.cmdline()]


def cpu_seconds(pid: int) -> float:
    """From each process's own clock, because /proc counts in hundredths of a second."""
    total, clock = 0.0, ctypes.c_int()
    for process in _tree(pid):
        if ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock)) == 0:
            total += time.clock_gettime(clock.value)
    return total


def settle(pid: int) -> None:
    """Wait for whatever a router still loads after its first answer, so that no workload is billed for it."""
    for _ in range(50):
        before = cpu_seconds(pid)
        time.sleep(0.2)
        if cpu_seconds(pid) - before < 0.01:
            return


def megabytes(pid: int) -> float:
    return sum(process.memory_info().rss for process in _tree(pid)) / 1e6
