"""Settings of the process that suit a server."""

import ctypes
import gc
import resource
from contextlib import suppress

MAX_OPEN_FILES = 65536
KEPT_BYTES = 32 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def spare_memory_work() -> None:
    """Tune the garbage collector and glibc's allocator, once the router has started."""
    gc.freeze()  # What start-up made lives for ever, and need not be scanned again.
    gc.set_threshold(20_000)  # Most of what a request makes is then gone before a scan.
    gc.enable()
    # By default glibc returns each large buffer to the kernel, and the next request has to fault one in.
    # Keeping some halves the CPU time of a 200 kB request, and cuts that of a 4 MiB one to a third.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(_M_MMAP_THRESHOLD, KEPT_BYTES // 2)


def allow_many_connections() -> None:
    """Raise the limit on open files. A stream takes two, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
