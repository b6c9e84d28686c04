"""Sends a router a few requests, to show that each variant really differs from the reference."""

import socket
from collections.abc import Iterable
from contextlib import suppress

from woollama_conformance.client.mcp_transports import McpOverHttp
from woollama_conformance.runner import launching
from woollama_conformance.target import Config, Sandbox, recipe
from woollama_conformance.wire.mcp import HANDSHAKE
from woollama_fixtures import STALL, Fault, Gate, call, calls, refuses, says
from woollama_fixtures.claude import Claude
from woollama_fixtures.journal import Overdue
from woollama_fixtures.toolbox import Toolbox


def observe(command: str, stops: Iterable[str]) -> dict[str, str]:
    """Return what each stop shows. A stop is a method of `_Tour`."""
    with launching(command, 30, 60) as launch:
        sandbox = Sandbox(launch)
        try:
            tour, seen = _Tour(sandbox), {}
            for stop in dict.fromkeys(stops):
                sandbox.reset()
                seen[stop] = getattr(tour, stop)()
            return seen
        finally:
            sandbox.close()


class _Tour:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._provider = sandbox, sandbox.provider
        self._toolbox, self._claude = sandbox.fake(Toolbox), sandbox.fake(Claude)
        self._router = sandbox.start(
            Config(
                servers={"box": self._toolbox.serve("box")},
                recipes={
                    "plain": recipe(),
                    "handy": recipe(tools=["box.ping"], params={"max_tokens": 9}),
                    "claude": recipe("claude-code/haiku"),
                },
                env={"WOOLLAMA_CLAUDE_BIN": str(self._claude.program)},
            )
        )

    def _traffic(self, *receivers: str) -> str:
        return "".join(e.text for e in self._sandbox.journal.entries if e.receiver in ("client", *receivers))

    def recipe(self) -> str:
        self._provider.script(says("é"))
        self._router.chat("woollama/handy")
        return self._traffic("provider")

    def passthrough(self) -> str:
        self._provider.script(says("ok"))
        self._router.chat("fake/m")
        return self._traffic("provider")

    def error(self) -> str:
        self._router.chat("woollama/nothing")
        return self._traffic()

    def stream(self) -> str:
        self._provider.script(says("one", "two").styled(merged=True))
        return self._router.chat("fake/m", stream=True).body.decode()

    def response(self) -> str:
        self._provider.script(says("ok"))
        return self._router.respond("fake/m", stream=True).body.decode()

    def failure(self) -> str:
        self._provider.script(says("par", Fault("E1")))
        self._router.chat("fake/m", stream=True)
        return self._traffic()

    def writes(self) -> str:
        """Say whether an error's body comes in one chunk.

        A raw socket is used, since a client would hide that.
        """
        host, _, port = self._router.address.partition(":")
        with (
            socket.create_connection((host, int(port)), 30) as connection,
            connection.makefile("rb") as reply,
        ):
            connection.sendall(b"GET /%c3%a9 HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
            body = reply.read().partition(b"\r\n\r\n")[2]
        return "several" if body.count(b"\r\n") > 4 else "one"

    def overload(self) -> str:
        self._provider.always(refuses(503, "E1"))
        self._router.chat("fake/m")
        return f"{len(self._provider.requests)} requests"

    def endless_run(self) -> str:
        self._provider.always(calls("box.ping"))
        self._router.chat("woollama/handy")
        return f"{len(self._provider.requests)} requests"

    def two_calls(self) -> str:
        self._toolbox.script("box.ping", gate := Gate())
        self._provider.script(says(call("box.ping"), call("box.ping")), says("ok"))
        reply = self._router.chat("woollama/handy", wait=False)
        self._toolbox.wait_for_calls(1)
        with suppress(Overdue):
            self._toolbox.wait_for_calls(2, seconds=2)
        seen = f"{len(self._toolbox.calls)} at once"
        gate.open()
        reply.wait()
        return seen

    def listings(self) -> str:
        self._router.models()
        self._router.models()
        return f"{len(self._provider.listings)} listings"

    def mcp(self) -> str:
        mcp = McpOverHttp(HANDSHAKE, self._router, set(), self._sandbox.launch.time_to_start)
        mcp.tool("box.ping")
        return self._traffic()

    def claude(self) -> str:
        self._claude.script(says("ok"))
        self._router.chat("woollama/claude")
        return str(self._claude.run.arguments)

    def disconnect(self) -> str:
        self._provider.script(says(STALL))
        reply = self._router.chat("fake/m", wait=False)
        self._provider.wait_for_requests()
        reply.disconnect()
        self._provider.wait_for_disconnect()
        return self._router.process.stderr

    def logs(self) -> str:
        self.passthrough()
        process = self._router.process
        # A router may write its log after it has replied.
        self._sandbox.journal.wait_for("the log", lambda: "/v1/chat/completions" in process.output)
        return f"stdout: {process.stdout}\nstderr: {process.stderr}"
