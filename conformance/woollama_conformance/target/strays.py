"""Ends the processes that a run left behind, even if the suite itself was killed.

Each router has a session of its own, so a signal to the suite's process group does not reach it. A guard
process therefore waits on a pipe that only the suite holds open. When the suite dies, the pipe ends, and the
guard runs this file as a script.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def kill_strays(folder: Path, older: Set[int] = frozenset()) -> None:
    """End every process whose home is in this temporary folder, whichever process group it is in.

    Reading an environment is slow. So `older` may give the ids of processes that are older than the folder.
    """
    began = psutil.Process().create_time()
    for pid in set(psutil.pids()) - older:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            home = process.environ().get("HOME", "") if process.create_time() >= began else ""
            if f"{home}/".startswith(f"{folder}/"):
                process.kill()


def _clear(scratch: Path) -> None:
    kill_strays(scratch)
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def guarded(scratch: Path) -> Iterator[None]:
    """Remove the folder and its processes when the block ends, or when this process dies."""
    # The shell waits at no cost. Python starts only if there is work for it.
    argv = ["/bin/sh", "-c", 'read line; exec "$@"', "guard", sys.executable, "-P", __file__, str(scratch)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as guard:
        try:
            yield
        finally:
            _clear(scratch)
            guard.kill()


if __name__ == "__main__":
    _clear(Path(sys.argv[1]))
