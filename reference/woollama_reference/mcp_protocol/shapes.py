"""Checks what a server lists and returns, and fits it to the revision of the client that gets it.

A client refuses a whole list for one malformed entry, so the fields that clients check are checked here
first. All other fields pass unread.
"""

from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from ..nesting import is_deeper
from ..values import Json, without
from .headers import marked_arguments
from .messages import Fields, Malformed, member, meta_of
from .revisions import (
    PROMPTS,
    RESOURCES,
    SERVER_INFO,
    STATELESS,
    TEMPLATES,
    TOOLS,
    WITH_AUDIO,
    WITH_LINKS,
    WITH_TASKS,
    ListKind,
)


class _Named(Struct, rename="camel", kw_only=True):
    name: str
    title: str = ""
    description: str = ""
    icons: list[Json] = []


class _Schema(Struct):
    type: Literal["object"]
    properties: dict[str, Json | bool] = {}
    required: list[str] = []


class _Hints(Struct, rename="camel"):
    title: str | None = None
    read_only_hint: bool | None = None
    destructive_hint: bool | None = None
    idempotent_hint: bool | None = None
    open_world_hint: bool | None = None


class _Tool(_Named):
    input_schema: _Schema
    output_schema: Json = {}
    annotations: _Hints | None = None
    execution: Json = {}


class _Argument(Struct):
    name: str
    description: str | None = None
    required: bool | None = None


class _Prompt(_Named):
    arguments: list[_Argument] = []


class _Resource(_Named):
    uri: str
    mime_type: str = ""


class _Template(_Named):
    uri_template: str
    mime_type: str = ""


_ENTRIES = {TOOLS: _Tool, PROMPTS: _Prompt, RESOURCES: _Resource, TEMPLATES: _Template}


class _Block(Struct, rename="camel"):
    """A block of content. Its members are Raw, since it only matters which of them are there."""

    type: str
    text: Raw = Raw()
    data: Raw = Raw()
    mime_type: Raw = Raw()
    uri: Raw = Raw()
    resource: Raw = Raw()


_BLOCKS = list[_Block]
_BLOCK_NEEDS = {
    "text": ("text",),
    "image": ("data", "mime_type"),
    "audio": ("data", "mime_type"),
    "resource_link": ("uri",),
    "resource": ("resource",),
}
_BLOCK_SINCE = {"audio": WITH_AUDIO, "resource_link": WITH_LINKS}
_STATELESS_ONLY = ("resultType", "ttlMs", "cacheScope")
_CACHEABLE = {"server/discover", "resources/read", *(kind.method for kind in _ENTRIES)}


def checked_entry(kind: ListKind, entry: Any) -> Json:
    """Return an entry of a list in a form that clients accept. Raises ValueError if there is none."""
    if not isinstance(entry, dict) or is_deeper(entry):
        raise ValueError("it is not an object, or is nested too deeply")
    entry = {name: value for name, value in entry.items() if value is not None}
    if kind is TOOLS and isinstance(schema := entry.get("inputSchema", {}), dict):
        entry["inputSchema"] = {"type": "object", **schema}
        marked_arguments(schema)
    msgspec.convert(entry, _ENTRIES[kind])
    return dict(entry)


def needs_task(tool: Json) -> bool:
    return bool("execution" in tool and tool["execution"].get("taskSupport") == "required")


def tool_for(revision: str, tool: Json) -> Json:
    """Leave out the fields of a tool's listing that a client of this revision cannot use."""
    if revision != WITH_TASKS:
        tool = without(tool, "execution")
    if revision != STATELESS and tool.get("outputSchema", {}).get("type") != "object":
        tool = without(tool, "outputSchema")
    return tool


def check_tool_result(result: Fields) -> None:
    """Raise Malformed if a client would refuse this result. Structured content alone is accepted."""
    if (blocks := member(result, "content", _BLOCKS)) is None:
        if "structuredContent" not in result:
            raise Malformed("`content` is missing")
        result["content"] = blocks = []
    for block in blocks:
        for name in _BLOCK_NEEDS.get(block.type, ()):
            if not getattr(block, name):
                raise Malformed(f"a block of type {block.type} has no {name}")


def result_for(revision: str, method: str, result: Fields) -> Fields:
    """Add what a result must have in this revision, and replace what it cannot have."""
    if "_meta" in result:
        meta = without(meta_of(result), SERVER_INFO) if method != "server/discover" else result["_meta"]
        result = result | {"_meta": meta} if meta else without(result, "_meta")
    if revision == STATELESS:
        uncached = {"ttlMs": 0, "cacheScope": "private"} if method in _CACHEABLE else {}
        return {"resultType": "complete", **uncached, **result}
    if "resultType" in result:
        result = without(result, *_STATELESS_ONLY)
    if type(value := result.get("structuredContent")) is Raw and memoryview(value)[0] != ord("{"):
        result = without(result, "structuredContent")
        if bytes(value) != b"null":
            result["structuredContent"] = {"result": value}
    if revision < WITH_LINKS:
        if blocks := member(result, "content", list[Json]):
            result["content"] = [_block_for(revision, block) for block in blocks]
        if messages := member(result, "messages", list[Json]):
            result["messages"] = [
                message | {"content": _block_for(revision, message.get("content"))} for message in messages
            ]
    return result


def _block_for(revision: str, block: Any) -> Any:
    if isinstance(block, dict) and revision < _BLOCK_SINCE.get(str(block.get("type")), ""):
        return {"type": "text", "text": block_as_text(block)}
    return block


def block_as_text(block: Json) -> str:
    """Say in text what a block holds, for a reader that cannot take its type."""
    match block:
        case {"text": str(text)} | {"resource": {"text": str(text)}}:
            return text
        case {"uri": uri} | {"resource": {"uri": uri}}:
            return f"[resource: {uri}]"
    return f"[{block.get('mimeType', block.get('type'))} content, which cannot be shown as text]"
