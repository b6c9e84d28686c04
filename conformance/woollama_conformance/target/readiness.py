"""Waits until a router answers HTTP."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from .launch import NeverStarted
from .process import Process

T = TypeVar("T")


def answers_http(address: str, seconds: float) -> bool:
    """Tell whether anything answers a request there, with any status."""
    host, _, port = address.rpartition(":")
    probe = f"GET /v1/conversations HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n\r\n".encode()
    with suppress(OSError), socket.create_connection((host.strip("[]"), int(port)), seconds) as connection:
        connection.sendall(probe)
        return connection.recv(1 << 16).startswith(b"HTTP/")
    return False


def wait_while_alive(
    process: Process | None,
    what: str,
    attempt: Callable[[float], T | None],
    seconds: float,
    pause: float = 0.01,
) -> T | None:
    """Repeat an attempt, which is told how many seconds are left, until it gives a true value.

    Return None if the process exits first. Raise NeverStarted if the time runs out. `what` completes
    "the router did not".
    """
    deadline = time.monotonic() + seconds
    while not process or process.status is None:
        if (left := deadline - time.monotonic()) <= 0:
            if process:
                process.expected_to_exit = False
            raise NeverStarted(f"did not {what} within {seconds:g} s", process.output if process else "")
        if value := attempt(left):
            return value
        time.sleep(pause)
    return None


def exited_early(process: Process, where: str) -> NeverStarted:
    status = process.wait()
    hint = "" if status else f". It should stay in the foreground and serve HTTP at {where}"
    return NeverStarted(f"exited with status {status} before it answered{hint}", process.output)
