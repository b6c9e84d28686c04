"""The reference under a cap on memory. On SIGUSR1 it writes to ~/census what only it can count."""

import asyncio
import gc
import json
import linecache
import resource
import signal
import sys
from pathlib import Path

MEMORY_CAP = 1 << 30


def census(*_: object) -> None:
    gc.collect()
    # Both caches are bounded, and large enough to pass for a leak.
    sys._clear_type_cache()
    linecache.clearcache()
    draft = Path.home() / "census.new"
    draft.write_text(json.dumps([len(asyncio.all_tasks()), sys.getallocatedblocks()]))
    draft.replace(draft.with_suffix(""))


if __name__ == "__main__":
    from woollama_reference.cli import main

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGUSR1, census)
    sys.exit(main())
