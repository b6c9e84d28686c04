"""Ctrl-C, SIGTERM and SIGHUP. A run that one of them ends has no verdict, so it never exits with 1."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ENDINGS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
NO_VERDICT = 2
SHOW_CURSOR = b"\x1b[?25h\n"

interrupted = threading.Event()
"""Set by the first signal. A library may turn KeyboardInterrupt into another error, or swallow it."""


def _interrupt(number: int, frame: object) -> None:
    if not interrupted.is_set():
        interrupted.set()
        raise KeyboardInterrupt
    # The user will not wait for the clean-up. The guard in target/strays.py does it once we are gone.
    if os.isatty(2):
        os.write(2, SHOW_CURSOR)
    os._exit(NO_VERDICT)


@contextmanager
def interruptible() -> Iterator[None]:
    """Let the first signal raise KeyboardInterrupt, and the second end the process at once."""
    if signal.getsignal(signal.SIGINT) is not _interrupt:
        interrupted.clear()
    # This also undoes the SIG_IGN that a shell gives a background job, which routers would inherit.
    before = {number: signal.signal(number, _interrupt) for number in ENDINGS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
