"""Puts a workload on a router: with wrk, or with a small driver where wrk cannot go."""

import http.client
import json
import select
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

from woollama_conformance.target import Process

from .programs.backend import WORD, pieces
from .routers import PROGRAMS, cpu_seconds
from .workloads import MCP, Workload, rpc

PATIENCE = 60
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
REVISION = "2025-06-18"
_HELLO = rpc(
    "initialize", protocolVersion=REVISION, capabilities={}, clientInfo={"name": "b", "version": "1"}
)
_READY = {"jsonrpc": "2.0", "method": "notifications/initialized"}


class Failed(Exception):
    """A wrong reply, or none. The run that met it yields no figure."""


class Sample(NamedTuple):
    """Times are in milliseconds."""

    rate: float
    cpu: float
    p50: float
    p99: float

    @classmethod
    def of(cls, latencies: list[float], seconds: float, cpu: float) -> Self:
        ranked, size = sorted(latencies), len(latencies)
        return cls(size / seconds, cpu / size * 1e3, ranked[size // 2] * 1e3, ranked[size * 99 // 100] * 1e3)


Driver = Callable[[int, float], Sample]
"""Takes a number of clients, and the seconds for which they start requests. It awaits every reply."""


def _text(body: object, tool: str = "") -> str:
    return json.dumps(body, separators=(",", ":")).replace('"$SERIAL"', "$SERIAL").replace("$TOOL", tool)


def _first_tool(listing: str) -> str:
    """Routers spell a tool's name differently."""
    tools = json.loads(listing[listing.index('{"') : listing.rindex("}") + 1])["result"]["tools"]
    return str(next(tool["name"] for tool in tools if tool["name"].endswith("t0")))


@contextmanager
def _post(address: str, path: str, body: object, headers: Mapping[str, str]) -> Iterator[Any]:
    with closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request("POST", path, _text(body).replace("$SERIAL", "0").encode(), dict(headers))
        reply = connection.getresponse()
        if reply.status >= 300:
            raise Failed(f"a wrong reply: {reply.status} {reply.read(200)!r}")
        yield reply


def first_token(address: str, workload: Workload) -> float:
    """Milliseconds from connecting to the first word of the reply."""
    began = time.perf_counter()
    with _post(address, workload.path, workload.body, HEADERS) as reply:
        if not any(WORD.encode() in line for line in reply):
            raise Failed("a reply with no words")
        elapsed = time.perf_counter() - began
        reply.read()
    return elapsed * 1e3


def median_first_token(address: str, workload: Workload) -> float:
    return statistics.median(first_token(address, workload) for _ in range(9))


def over_http(address: str, pid: int | None, workload: Workload) -> Driver:
    headers, tool = dict(HEADERS), ""
    if workload.path == MCP:
        with _post(address, MCP, _HELLO, headers) as reply:
            headers |= {"Mcp-Session-Id": reply.headers["mcp-session-id"], "MCP-Protocol-Version": REVISION}
            reply.read()
        for message in (_READY, rpc("tools/list")):
            with _post(address, MCP, message, headers) as reply:
                listing = reply.read().decode()
        tool = _first_tool(listing)

    def drive(clients: int, seconds: float) -> Sample:
        with tempfile.NamedTemporaryFile("w") as body:
            print(_text(workload.body, tool), end="", file=body, flush=True)
            argv = ["wrk", "-t1", f"-c{clients}", f"-d{PATIENCE * 2}", f"--timeout={PATIENCE}"]
            argv += [f"-H{name}: {value}" for name, value in headers.items()]
            argv += ["-s", str(Path(__file__).with_name("check.lua")), f"http://{address}", "--"]
            argv += [workload.path, body.name, str(seconds)]
            argv += [str(word) for pair in workload.needles.items() for word in pair]
            before = cpu_seconds(pid) if pid else 0
            answered, elapsed, p50, p99 = _wrk(argv, seconds + PATIENCE)
            cpu = cpu_seconds(pid) - before if pid else 0
        return Sample(answered / elapsed, cpu / answered * 1e3, p50 * 1e3, p99 * 1e3)

    return drive


def _wrk(argv: list[str], limit: float) -> Any:
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as wrk:
        assert wrk.stderr
        spoke = select.select([wrk.stderr], [], [], limit)[0]
        verdict = wrk.stderr.readline().strip() if spoke else f"no reply within {limit:.0f} s"
        wrk.send_signal(signal.SIGINT if verdict == "done" else signal.SIGKILL)
        output, _ = wrk.communicate()
    if verdict != "done":
        raise Failed(verdict)
    return json.loads(output.splitlines()[-1])


def over_stdio(process: Process, workload: Workload) -> Driver:
    """Here a client is one call in flight."""
    stdin, stdout, serials = process.popen.stdin, process.popen.stdout, count()
    assert stdin
    assert stdout

    def send(text: str) -> int:
        stdin.write(text.replace("$SERIAL", str(serial := next(serials))).encode() + b"\n")
        stdin.flush()
        return serial

    def receive() -> tuple[int, str]:
        for line in map(bytes.decode, stdout):
            if "method" not in (message := json.loads(line)):
                return message["id"], line
        raise Failed("the router closed its output")

    send(_text(_HELLO))
    receive()
    send(_text(_READY))
    send(_text(rpc("tools/list")))
    request = _text(workload.body, _first_tool(receive()[1]))

    def drive(clients: int, seconds: float) -> Sample:
        cpu, began, latencies = cpu_seconds(process.popen.pid), time.perf_counter(), []
        pending = {send(request): began for _ in range(clients)}
        while pending:
            serial, line = receive()
            latencies.append((now := time.perf_counter()) - pending.pop(serial))
            if any(line.count(needle) < least for needle, least in workload.needles.items()):
                raise Failed(f"a wrong reply: {line[:200]}")
            if now - began < seconds:
                pending[send(request)] = now
        return Sample.of(latencies, now - began, cpu_seconds(process.popen.pid) - cpu)

    return drive


def in_process(python: str, package: str, env: Mapping[str, str], workload: Workload) -> Driver:
    def drive(clients: int, seconds: float) -> Sample:
        model, expected = workload.body["model"], "".join(pieces("say", workload.needles[WORD]))
        arguments = json.dumps([package, model, expected, workload.body["stream"], clients, seconds])
        argv = [python, "-P", str(PROGRAMS / "library.py"), arguments]
        run = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=seconds + PATIENCE)
        if not run.stdout:
            raise Failed(f"status {run.returncode}: {run.stderr[-100:]}")
        return Sample.of(*json.loads(run.stdout))

    return drive
