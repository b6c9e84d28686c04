"""Work that must not stop half-way.

A disconnect over HTTP and a signal cancel a task in asyncio's way, once. The MCP SDK uses anyio's scopes,
which cancel every wait from then on. Neither library's shield stops the other's kind.
"""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import anyio

T = TypeVar("T")


async def uninterrupted(work: Awaitable[T]) -> T:
    """Await `work`, and delay any cancellation until it is done."""
    task = asyncio.ensure_future(work)
    cancellation = None
    with anyio.CancelScope(shield=True):
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancellation = error
    if cancellation:
        raise cancellation
    return task.result()
