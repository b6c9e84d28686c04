"""Holds the helpers that the edits in variants.toml call. rules.py holds the variants' proxy rules."""

import asyncio
import codecs
import json
import re
import sys
import threading
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]

_PLAIN_WORD_OR_QUOTE = re.compile(r"`[^`]*`|'[^']*'|\): .*|(?<!\S)([a-z]+)(?=[,;:]?(?:\s|$))")
_REPEATED_IN_EACH_CHUNK = ("id", "model", "object", "role", "type", "system_fingerprint", "finish_reason")
_remembered: dict[str, tuple[float, Any]] = {}


def delay(before: str, seconds: float) -> float:
    """Note a delay in the log and return it. No clock can be trusted to show it on a busy machine."""
    print(f"delayed before {before}", file=sys.stderr)
    return seconds


def later(what: str, action: Callable[..., object], *arguments: object) -> None:
    threading.Timer(delay(what, 0.4), action, arguments).start()


def reworded(text: str) -> str:
    """Scramble the plain words of a message. Names, commands and quotations of other programs stay."""
    return _PLAIN_WORD_OR_QUOTE.sub(lambda m: codecs.encode(m[0], "rot13") if m[1] else m[0], text)


def respelled(text: str) -> str:
    """Return the same JSON with its keys sorted, wide spaces and nothing but ASCII."""
    return json.dumps(json.loads(text), sort_keys=True, separators=(" , ", " : ")).replace("/", "\\/")


def respelled_flags(arguments: Iterable[str]) -> list[str]:
    short = {"--print": "-p", "--resume": "-r", "--allowedTools": "--allowed-tools"}
    return [short.get(word, word) for argument in arguments for word in argument.split("=", 1)]


async def cached(key: str, fetch: Callable[[], Awaitable[T]]) -> T:
    if key not in _remembered or time.monotonic() > _remembered[key][0]:
        _remembered[key] = time.monotonic() + 30, await fetch()
    value: T = _remembered[key][1]
    return value


async def twice(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try once more after a failure that may pass."""
    try:
        return await attempt()
    except Exception as error:
        if getattr(error, "status", 0) not in (429, *range(500, 600)):
            raise
    await asyncio.sleep(0.02)
    return await attempt()


async def assembled(blocks: AsyncIterable[Iterable[tuple[bytes, bytes]]]) -> Json:
    """Build the completion that a chat stream's events add up to."""
    whole: Json = {}
    async for block in blocks:
        for _, data in block:
            if data != b"[DONE]":
                whole = _added(whole, json.loads(data))
    for choice in whole["choices"]:
        choice["message"] = {"role": "assistant", "content": None} | choice.pop("delta")
        for call in choice["message"].get("tool_calls") or []:
            call["id"] = call.get("id") or f"call_{uuid4().hex}"
    return whole | {"object": "chat.completion"}


def _added(old: Any, new: Any, key: str = "") -> Any:
    match old, new:
        case dict(), dict():
            return old | {name: _added(old.get(name), value, name) for name, value in new.items()}
        case list(), list() if key in ("choices", "tool_calls"):
            entries = {entry["index"]: entry for entry in old}
            for entry in new:
                entries[entry["index"]] = _added(entries.get(entry["index"]), entry)
            return list(entries.values())
        case (str(), str()) | (list(), list()) if key not in _REPEATED_IN_EACH_CHUNK:
            return old + new
    return old if new is None else new
