"""Starts each router with its default settings, in the suite's sandbox, in front of the cheap backend."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from woollama_conformance.routes.driver import NATIVE_OLLAMA
from woollama_conformance.target import Config, Launch, NeverStarted, Sandbox, recipe
from woollama_conformance.target.drivers import DescribedDriver
from woollama_conformance.target.gateway import Gateway, read
from woollama_conformance.target.launch import REFERENCE

from . import peers
from .bodies import MODEL, Json
from .programs import PROGRAMS, tool_server
from .workloads import PATHS, TOOLS, Workload

GATEWAYS = {
    "cliproxyapi": "CLIProxyAPI",
    "tensorzero": "TensorZero",
    "portkey": "Portkey",
    "litellm": "LiteLLM",
    "woollamad": "woollamad",
}
FLOORS = {"floor": "Bare relay", "nginx": "nginx"}
TITLES = {"reference": "Reference", **GATEWAYS, **FLOORS}

HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
    "anthropic-version": "2023-06-01",
}
_RELAYED = {"chat>chat", "responses>responses", "messages>messages", "embeddings>embeddings"}
_WOOLLAMAD = {"chat>chat", "chat>ollama", "responses>chat", "embeddings>embeddings", "chat>recipe"}
_WOOLLAMAD |= {"chat>pool", "mcp>tools"}
_OWN_MODELS = {"store": "fake/m", "pool": "pooled/m", "recipe": "woollama/calling"}
# To a file, as a service's log goes: a pipe would bill its reader's time to the routers that log.
_LOGGED = ("sh", "-c", 'if [ "$0" = mcp ]; then exec "$@" 2>>~/log; else exec "$@" >>~/log 2>&1; fi')


class Contender(NamedTuple):
    name: str
    argv: list[str]
    gateway: Gateway | None = None
    """Its file in examples/gateways, if it does not read woollama's config."""

    def serves(self, workload: Workload) -> bool:
        if self.name == "litellm" and workload.provider != "ollama" and workload.route != "chat>chat":
            return False  # It is slow, so it runs only one relayed route and the routes that no other has.
        if self.gateway:
            return (workload.client, workload.provider) in self.gateway.ways_in
        if self.name == "reference":
            return True
        if self.name == "floor":
            return workload.route in _RELAYED or workload.name in ("mcp,call", "mcp,stdio")
        return workload.route in _WOOLLAMAD


def contender(name: str) -> Contender:
    if name == "reference":
        return Contender(name, shlex.split(REFERENCE))
    if name == "floor":
        return Contender(name, [sys.executable, "-P", str(PROGRAMS / "floor.py")])
    if name == "woollamad":
        return Contender(name, [str(peers.program(name))])
    return Contender(name, ["env", f"PATH={peers.search_path(name)}"], read(peers.GATEWAYS / f"{name}.toml"))


class Running:
    """A router that serves, with what a request to it must say."""

    def __init__(self, contender: Contender, box: Sandbox) -> None:
        self.contender, self.box = contender, box
        began = time.perf_counter()
        self._router = box.start()
        self.seconds_to_start = time.perf_counter() - began
        self.address = self._router.address
        self.pid = self._router.process.popen.pid
        self.headers = dict(HEADERS)
        if isinstance(box.driver, DescribedDriver):
            self.headers |= box.driver.templates.table("headers", box.driver.gateway.headers)
            if key := box.driver.gateway.client_key:
                self.headers["Authorization"] = f"Bearer {key}"

    def path(self, workload: Workload) -> str:
        gateway, path = self.contender.gateway, PATHS[workload.client]
        return gateway.path_of(path) if gateway else path

    def body(self, workload: Workload) -> str:
        model = _OWN_MODELS.get(workload.provider) or self._router.model(workload.provider)
        if self.contender.name == "woollamad" and workload.route == "responses>chat":
            model = self._router.model("ollama")  # It serves Responses only from its built-in providers.
        is_native = workload.route == "chat>ollama" and not self.contender.gateway
        body = workload.body | (NATIVE_OLLAMA if is_native else {})
        return json.dumps(body, separators=(",", ":")).replace(MODEL, model)


@contextmanager
def backend() -> Iterator[str]:
    """Start the backend, and yield its address."""
    argv = [sys.executable, "-P", str(PROGRAMS / "backend.py")]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield f"127.0.0.1:{int(process.stdout.readline())}"


@contextmanager
def running(router: Contender, backend_address: str) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as scratch, closing(Sandbox(_launch(router, scratch))) as box:
        box.configure(_config(router, f"http://{backend_address}"))
        # Nothing can leave the network namespace, and a router that sets up proxies would pay for them.
        box.env = {name: value for name, value in box.env.items() if not name.lower().endswith("_proxy")}
        del box.env["SSL_CERT_FILE"]  # Users' routers load the system's certificates, some for each request.
        try:
            yield Running(router, box)
        except NeverStarted as error:
            log = box.home / "log"
            output = log.read_text(errors="replace")[-2000:] if log.exists() else error.output
            raise SystemExit(f"{router.name}: {error}\n{output}") from None


def on_stdio(router: Running) -> subprocess.Popen[bytes]:
    """Start a second process of the router, as an MCP server on stdio."""
    return router.box.execute([*_LOGGED, "mcp", *router.contender.argv, "mcp"], {}, talks=True).popen


def _launch(router: Contender, scratch: str) -> Launch:
    prints_its_address = router.gateway and router.gateway.address_pattern
    command = shlex.join(router.argv if prints_its_address else [*_LOGGED, "serve", *router.argv])
    gateway = router.gateway and replace(router.gateway, command=f"{command} {router.gateway.command}")
    return Launch(command, scratch, scratch, 30, 180, gateway)


def _config(router: Contender, url: str) -> Config:
    chat = {"base_url": f"{url}/v1"}
    providers: dict[str, Json] = {"fake": chat, "pooled": {**chat, "management_url": url, "parallel": 64}}
    if router.name == "reference":
        providers |= {f"fake-{name}": {**chat, "dialect": name} for name in ("responses", "messages")}
    return Config(
        providers=providers,
        recipes={"calling": recipe("fake/m", ["box.echo"])},
        servers={"box": tool_server(TOOLS)},
        env={"WOOLLAMA_OLLAMA_URL": url},
    )
