"""Puts a workload on a router: with wrk over HTTP, or with a small driver over stdio."""

import http.client
import json
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from .processes import cpu_clock, megabytes
from .results import Sample
from .routers import Running, on_stdio
from .workloads import Workload, rpc

CLIENTS = 4
TIMEOUT = 60
STORED_TURNS = 10
IDLE_SESSIONS = 2000
REVISION = "2025-06-18"
_HELLO = json.dumps(
    rpc("initialize", protocolVersion=REVISION, capabilities={}, clientInfo={"name": "b", "version": "1"})
)
_READY = json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"})
_LIST = json.dumps(rpc("tools/list"))
_SERIAL = '"$SERIAL"'


class Failed(Exception):
    """A wrong reply, or none. The run that met it yields no figure."""


Driver = Callable[[float], Sample]
"""Takes the seconds for which the clients start requests. It awaits every reply."""


def driver(router: Running, workload: Workload) -> Driver:
    return _over_stdio(router, workload) if workload.via == "stdio" else _over_http(router, workload)


def _first_tool(listing: str) -> str:
    """Find the router's own spelling of the first tool's name."""
    tools = json.loads(listing[listing.index('{"') : listing.rindex("}") + 1])["result"]["tools"]
    if not (names := [tool["name"] for tool in tools if tool["name"].endswith("echo")]):
        raise Failed("the tool server's tools are not listed")
    return str(names[0])


def _post(address: str, path: str, body: str, headers: Mapping[str, str]) -> tuple[str, Any]:
    """Send one request, and return the text and the headers of its reply."""
    with closing(http.client.HTTPConnection(address, timeout=TIMEOUT)) as connection:
        connection.request("POST", path, body.replace(_SERIAL, "0").encode(), dict(headers))
        reply = connection.getresponse()
        if reply.status >= 300:
            raise Failed(f"a wrong reply: {reply.status} {reply.read(200).decode(errors='replace')}")
        return reply.read().decode(), reply.headers


def _open_session(address: str, path: str, headers: Mapping[str, str]) -> dict[str, str]:
    """Open an MCP session, and return the headers for its requests."""
    session = _post(address, path, _HELLO, headers)[1]["mcp-session-id"]
    headers = {**headers, "Mcp-Session-Id": session, "MCP-Protocol-Version": REVISION}
    _post(address, path, _READY, headers)
    return headers


def kilobytes_a_session(router: Running, workload: Workload) -> float:
    """Return the memory that one idle MCP session takes. The router must be new, or it reuses free memory."""
    _over_http(router, workload)  # Its tool server has connected once this has listed the tools.
    before = megabytes(router.pid)
    for _ in range(IDLE_SESSIONS):
        _open_session(router.address, router.path(workload), router.headers)
    return (megabytes(router.pid) - before) * 1024 / IDLE_SESSIONS


def _over_http(router: Running, workload: Workload) -> Driver:
    address, path, headers = router.address, router.path(workload), dict(router.headers)
    body = router.body(workload)
    if workload.client == "mcp":
        headers = _open_session(address, path, headers)
        body = body.replace("$TOOL", _first_tool(_post(address, path, _LIST, headers)[0]))
    if workload.provider == "store":
        previous = None
        for _ in range(STORED_TURNS):
            reply, _ = _post(address, path, body.replace('"$PREVIOUS"', json.dumps(previous)), headers)
            previous = json.loads(reply)["id"]
        body = body.replace("$PREVIOUS", str(previous))

    cpu_seconds = cpu_clock(router.pid)

    def drive(seconds: float) -> Sample:
        with tempfile.NamedTemporaryFile("w") as file:
            print(body.replace(_SERIAL, "$SERIAL"), end="", file=file, flush=True)
            argv = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{TIMEOUT * 2}", f"--timeout={TIMEOUT}"]
            argv += [f"-H{name}: {value}" for name, value in headers.items()]
            argv += ["-s", str(Path(__file__).with_name("check.lua")), f"http://{address}", "--"]
            argv += [path, file.name, str(seconds)]
            argv += [str(word) for pair in workload.needles.items() for word in pair]
            before = cpu_seconds()
            answered, elapsed = _wrk(argv, seconds + TIMEOUT)
            return Sample(answered, elapsed, cpu_seconds() - before)

    return drive


def _wrk(argv: list[str], limit: float) -> Any:
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as wrk:
        assert wrk.stderr
        spoke = select.select([wrk.stderr], [], [], limit)[0]
        verdict = wrk.stderr.readline().strip() if spoke else f"no reply within {limit:.0f} s"
        # wrk misses a SIGINT that comes just before it starts to sleep, so the signal is repeated.
        while wrk.poll() is None:
            wrk.send_signal(signal.SIGINT if verdict == "done" else signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                wrk.wait(1)
        output, _ = wrk.communicate()
    if verdict != "done":
        raise Failed(verdict)
    return json.loads(output.splitlines()[-1])


def _over_stdio(router: Running, workload: Workload) -> Driver:
    """Return a driver for MCP on stdio. There is one session, so a client is one call in flight."""
    process, serials = on_stdio(router), count()
    stdin, stdout = process.stdin, process.stdout
    assert stdin
    assert stdout

    def send(text: str) -> None:
        stdin.write(text.replace(_SERIAL, str(next(serials))).encode() + b"\n")
        stdin.flush()

    def receive() -> str:
        for line in map(bytes.decode, stdout):
            if "method" not in json.loads(line):
                return line
        raise Failed("the router closed its output")

    send(_HELLO)
    receive()
    send(_READY)
    send(_LIST)
    request = router.body(workload).replace("$TOOL", _first_tool(receive()))
    cpu_seconds = cpu_clock(process.pid)

    def drive(seconds: float) -> Sample:
        before, began = cpu_seconds(), time.perf_counter()
        for _ in range(CLIENTS):
            send(request)
        sent, answered = CLIENTS, 0
        while answered < sent:
            line = receive()
            answered += 1
            if any(line.count(needle) < least for needle, least in workload.needles.items()):
                raise Failed(f"a wrong reply: {line[:200]}")
            if time.perf_counter() - began < seconds:
                send(request)
                sent += 1
        return Sample(answered, time.perf_counter() - began, cpu_seconds() - before)

    return drive
