"""Runs a router as a child, behind the proxy: `python -m proof.proxy RULES COMMAND...`.

RULES is a list of `module:name`, with commas between them. The proxy stands only on a side that has a rule.
To its own parent it behaves as the router does: it passes signals on, and ends with the router's status.
"""

import asyncio
import ctypes
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from . import Rule
from .sides import ClientSide, UpstreamSide

_PR_SET_PDEATHSIG = 1
LAST_REPLIES_SECONDS = 1


def _die_with_the_proxy() -> None:
    """Let Linux pass on SIGKILL, which the proxy cannot catch."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _start(command: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, env=env, preexec_fn=_die_with_the_proxy)


async def run(rules: list[Rule], command: list[str], scratch: Path) -> int:
    env, sides = dict(os.environ), {rule.hook.side for rule in rules}
    upstream = UpstreamSide(rules, env, scratch) if "UPSTREAM" in sides else None
    clients = ClientSide(rules, env) if "CLIENT" in sides else None

    def pass_on(number: int) -> None:
        if upstream and number == signal.SIGHUP:
            upstream.copy_config()
        router.send_signal(number)

    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        asyncio.get_running_loop().add_signal_handler(number, pass_on, number)
    router = _start(command, env)
    status = await asyncio.to_thread(router.wait)
    if clients and clients.connections:
        await asyncio.wait(clients.connections, timeout=LAST_REPLIES_SECONDS)
    return status


def main() -> None:
    names, *command = sys.argv[1:]
    rules = [rule for name in names.split(",") for rule in pkgutil.resolve_name(name)]
    with tempfile.TemporaryDirectory() as scratch:
        status = asyncio.run(run(rules, command, Path(scratch)))
    if status < 0:
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    raise SystemExit(status)


main()
