"""Pauses a fake or the router, so that a race happens in the same way every time."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from woollama_fixtures import Gate
from woollama_fixtures.http import Response
from woollama_fixtures.journal import Journal

from .router import Router


class WatchedGate(Gate):
    """A gate that tells the journal when a fake has come to it."""

    def __init__(self, journal: Journal) -> None:
        super().__init__()
        self.arrivals: set[threading.Thread] = set()
        """The threads that have come to it. A fake has one for each connection."""
        self._journal = journal

    def wait(self, timeout: float | None = None) -> bool:
        if threading.current_thread() not in self.arrivals:
            self.arrivals.add(threading.current_thread())
            self._journal.wake()
        return super().wait(timeout)


def held(response: Response, gate: Gate, share: float) -> Response:
    """Put a gate into a response, after this share of its writes."""
    if isinstance(response.body, bytes):
        return replace(response, before=[gate, *response.before])
    steps = list(response.body)
    steps.insert(int(share * len(steps)), gate)
    return replace(response, body=steps)


@contextmanager
def paused(router: Router) -> Iterator[None]:
    """Stop the router during the block, as a busy machine does.

    All that the fakes write meanwhile reaches it at the same instant. A gateway that the suite has not
    started goes on running.
    """
    if not router.has_a_process:
        yield
        return
    router.process.signal_all(signal.SIGSTOP)
    try:
        yield
    finally:
        router.process.signal_all(signal.SIGCONT)
