"""Passthrough: the backend's own bytes, looked at only enough to tell success from failure."""

import re
from collections.abc import AsyncGenerator, Mapping
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from ..wire.framing import EVENT_END, events
from .backend import Backend
from .exchange import Exchange
from .openai_chat import ROUTE, UNFINISHED

DONE = b"data: [DONE]\n\n"

# Neither can match inside a JSON string, where quotes and line ends are escaped.
_FINISHED = re.compile(rb'"finish_reason"\s*:\s*"[^"]')
_CLOSED = re.compile(rb"data: ?\[DONE\] *\n")


class _Reply(Struct):
    error: Any = None
    choices: list[Raw] | None = None


_REPLY = Decoder(_Reply)


async def whole(backend: Backend, route: str, body: Mapping[str, Any]) -> bytes:
    async with Exchange(backend, route, body) as exchange:
        data = await exchange.read()
    reply = backend.decode(data, _REPLY)
    if reply.error:
        raise backend.refusal(data)
    if route == ROUTE and not reply.choices:
        raise backend.fault("sent a reply with no choices")
    return data


async def stream(backend: Backend, body: Mapping[str, Any], choices: int) -> AsyncGenerator[bytes]:
    """Whole events as they arrive. It closes with [DONE] only if every choice finished."""
    finished = 0
    async with Exchange(backend, ROUTE, body) as exchange:
        async for block in exchange.blocks(EVENT_END, kept=False):
            if closed := _holds(block, b"[DONE]") and _CLOSED.search(block):
                block = b"".join(block[: closed.start()].rpartition(EVENT_END)[:2])
            if _holds(block, b"error") and (failure := _failure(block)):
                if before := block[: failure[0]]:
                    yield before
                raise backend.refusal(failure[1])
            finished += len(_FINISHED.findall(block))
            if block:
                yield block
            if closed:
                choices = 1  # The backend ended on purpose, so it merely ignores `n`, as Ollama does.
                break
        if finished < choices:
            raise backend.fault(UNFINISHED)
        yield DONE


def _holds(block: bytes, word: bytes) -> bool:
    """On a large block, CPython searches four times faster backwards than `in` or a pattern does."""
    return block.rfind(word) >= 0


def _failure(block: bytes) -> tuple[int, bytes] | None:
    """Where the first error event of a block starts, and its data."""
    start = 0
    for event in block.split(EVENT_END):
        for name, data in events(event) if b"error" in event else ():
            try:
                if name == b"error" or _REPLY.decode(data).error:
                    return start, data
            except (ValueError, RecursionError):
                return start, data
        start += len(event) + len(EVENT_END)
    return None
