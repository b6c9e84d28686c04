"""Settings of the process that suit a server."""

import ctypes
import gc
import resource
from contextlib import suppress

MAX_OPEN_FILES = 65536
KEPT_BYTES = 32 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def spare_memory_work() -> None:
    gc.freeze()  # What start-up made lives for ever, and need not be scanned again.
    gc.set_threshold(20_000)  # Most of what a request makes is then gone before a scan.
    # glibc gives each large buffer back at once, and faulting the next one in is half of its request's cost.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(_M_MMAP_THRESHOLD, KEPT_BYTES // 2)


def allow_many_connections() -> None:
    """A stream takes two descriptors, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
