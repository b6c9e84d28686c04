"""Runs the event loop, and turns signals into what they mean for the router."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import uvloop

SHUTDOWN_SECONDS = 20
"""A shutdown normally takes a second or two. After this long, the kernel ends the process."""


def run_until_stopped(serve: Callable[[asyncio.Event], Coroutine[Any, Any, None]]) -> None:
    """Run `serve` until it returns, or SIGTERM or SIGINT cancels it. Its argument is set by each SIGHUP."""

    async def run() -> None:
        loop, sighup = asyncio.get_running_loop(), asyncio.Event()
        serving = asyncio.create_task(serve(sighup))
        stopping = False

        def stop(*_: object) -> None:
            nonlocal stopping
            if not stopping:  # A second signal must not interrupt the clean-up.
                stopping = True
                signal.alarm(SHUTDOWN_SECONDS)  # SIGALRM has no handler, so it works whatever is stuck.
                call_in_loop(serving.cancel)

        def call_in_loop(callback: Callable[[], object]) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(callback)

        # Unlike the loop's own signal handlers, these also run while the loop is blocked.
        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGHUP, lambda *_: call_in_loop(sighup.set))
        with suppress(asyncio.CancelledError):
            await serving

    uvloop.run(run())
