"""Rewrites the captured requests of the real clients, by running each through the reference."""

import os
from contextlib import closing

from ..real_clients import REAL_CLIENTS, captures
from ..real_clients.readers import READERS
from ..target import REFERENCE, Sandbox, launching
from .prerequisites import Prerequisites, usual_cache
from .tap import Tap, converse

TIMEOUT = 300


def main() -> None:
    os.environ.update(Prerequisites(usual_cache(), may_install=True).clients())
    with launching(REFERENCE, TIMEOUT, TIMEOUT) as launch, closing(Sandbox(launch)) as sandbox:
        router = sandbox.start()
        for client in REAL_CLIENTS:
            sandbox.reset()
            with closing(Tap(router, sandbox.folder)) as tap:
                converse(sandbox, tap, router.model(), client)
            requests, replies = zip(*tap.exchanges, strict=True)
            captures.save(client, captures.capture_of(requests, READERS[client](replies[0]).calls[0].id))
            print(f"Captured {len(requests)} requests of {REAL_CLIENTS[client].title}")


if __name__ == "__main__":
    main()
