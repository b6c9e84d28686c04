"""Runs the reference with its memory capped. On SIGUSR1 it counts its tasks and objects into ~/census."""

import asyncio
import gc
import json
import linecache
import resource
import signal
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

from woollama_reference.cli import main
from woollama_reference.conversations.responses import Responses
from woollama_reference.serving.connection import Connection

MEMORY_CAP = 1 << 30
RECENT_RESPONSE_BYTES = 64 << 10
"""The router keeps 64 MiB of recent responses, whose growth would hide a leak. A warm-up fills this much."""


def census(*_: object) -> None:
    gc.collect()
    # Both caches are bounded, and large enough to pass for a leak.
    sys._clear_type_cache()
    linecache.clearcache()
    draft = Path.home() / "census.new"
    connections = sum(type(each) is Connection for each in gc.get_objects())
    draft.write_text(json.dumps([len(asyncio.all_tasks()), connections, sys.getallocatedblocks()]))
    draft.replace(draft.with_suffix(""))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGUSR1, census)
    smaller = partial(Responses, memory_bytes=RECENT_RESPONSE_BYTES)
    with patch("woollama_reference.conversations.storage.Responses", smaller):
        sys.exit(main())
