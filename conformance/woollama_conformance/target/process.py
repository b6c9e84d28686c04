"""Runs the router's command in a process group of its own."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from woollama_fixtures.journal import Journal

KEPT_OUTPUT = 1 << 18
GRACE_SECONDS = 3


class Output:
    """Reads a pipe so that it never fills, and keeps the last part of the output."""

    def __init__(self, pipe: IO[bytes] | None, journal: Journal) -> None:
        self._kept = bytearray()
        self._total = self._mark = 0
        self.drained = pipe is None
        if pipe:
            threading.Thread(target=self._drain, args=[pipe, journal], daemon=True).start()

    def _drain(self, pipe: IO[bytes], journal: Journal) -> None:
        with pipe:
            while data := os.read(pipe.fileno(), 1 << 16):
                self._kept += data
                self._total += len(data)
                del self._kept[:-KEPT_OUTPUT]
                journal.wake()
        self.drained = True
        journal.wake()

    def mark(self) -> None:
        self._mark = self._total

    def text(self, since_mark: bool = False) -> str:
        start = max(0, len(self._kept) - (self._total - self._mark)) if since_mark else 0
        return self._kept[start:].decode(errors="replace")


class Process:
    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, journal: Journal, talks: bool = False
    ) -> None:
        """Start the process.

        With `talks`, the caller reads `popen.stdout` and writes `popen.stdin` itself.
        """
        self._journal = journal
        self.expected_to_exit = False
        self.popen = subprocess.Popen(
            argv,
            env=env,
            cwd=cwd,
            stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._stdout = Output(None if talks else self.popen.stdout, journal)
        self._stderr = Output(self.popen.stderr, journal)
        threading.Thread(target=self._watch, daemon=True).start()

    def __repr__(self) -> str:
        return "process"

    def _watch(self) -> None:
        self._journal.note("router", "", f"(exits with status {self.popen.wait()})")

    @property
    def status(self) -> int | None:
        """Return the exit status: None while the process runs, and negative if a signal ended it."""
        return self.popen.returncode

    @property
    def stdout(self) -> str:
        return self._stdout.text()

    @property
    def stderr(self) -> str:
        return self._stderr.text()

    def begin_case(self) -> None:
        self._stdout.mark()
        self._stderr.mark()

    def written_in_case(self) -> tuple[str, str]:
        """Return what the process wrote to stdout and stderr during this case.

        If it has exited, return all its output, because the cause may lie further back.
        """
        running = self.status is None
        return self._stdout.text(since_mark=running), self._stderr.text(since_mark=running)

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def wait(self, seconds: float | None = None) -> int:
        self.expected_to_exit = True
        self._journal.wait_for("the router to exit", lambda: self.status is not None, seconds)
        # A child that outlives it may hold the pipes open.
        with suppress(AssertionError):
            self._journal.wait_for("its output", lambda: self._stdout.drained and self._stderr.drained, 0.5)
        return self.popen.wait()

    def send_signal(self, number: int) -> None:
        """Send a signal to the process alone, not to its group, as a service manager would."""
        self.expected_to_exit |= number != signal.SIGHUP
        self._journal.note("client", "router", f"({signal.Signals(number).name})")
        self.popen.send_signal(number)

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.send_signal(number)
        return self.wait()

    def signal_group(self, number: int) -> None:
        self.expected_to_exit = True
        self.signal_all(number)

    def signal_all(self, number: int) -> None:
        """Send the process group a signal after which it should live on."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.popen.pid, number)

    def end(self) -> None:
        """Send SIGTERM to the process group, wait briefly for the router to exit, and then send SIGKILL."""
        self.signal_group(signal.SIGTERM)
        with suppress(AssertionError):
            self._journal.wait_for("the router to exit", lambda: self.status is not None, GRACE_SECONDS)
        self.signal_group(signal.SIGKILL)
        self.wait()


def why_it_cannot_run(program: str, cwd: str) -> str:
    """Give the likely remedy for a program that could not be started."""
    path = Path(cwd, program)
    if not path.is_file():
        return "Build it first. No shell runs, so set variables with `env NAME=value`"
    if "/" not in program:
        return "For a program in this folder, put ./ before its name"
    if not os.access(path, os.X_OK):
        return "Make it executable with `chmod +x`, or name its interpreter first"
    return "A script needs a first line such as #!/bin/sh, which names a program that exists"
