"""/v1/conversations."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct
from msgspec.json import encode
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...conversations.conversations import Conversations
from ...conversations.handle import Handle
from ...errors import checked, invalid
from ...nesting import is_deeper
from ...values import Json
from ..http.bodies import read_json
from ..http.endpoint import route
from ..http.replies import json_reply
from .items import decode_items, encode_item

T = TypeVar("T")

# What a handle holds is written again with every change to any conversation, so it is kept small.
Label = Annotated[str, Meta(max_length=4096)]
MAX_METADATA_BYTES = 64 << 10
MAX_METADATA_DEPTH = 16


class _Creation(Struct):
    model: Label | None = None
    backend: Label | None = None
    key: Label | None = None
    title: Label | None = None
    metadata: Json | None = None
    items: list[Any] | None = None


class _Change(Struct, forbid_unknown_fields=True):
    title: Label | None = None
    metadata: Json | None = None


class _Addition(Struct):
    items: list[Any]


def routes(conversations: Conversations) -> list[Route]:
    def shown(handle: Handle) -> Json:
        return {
            "id": handle.id,
            "object": "conversation",
            "created_at": handle.created_at,
            "updated_at": handle.updated_at,
            "metadata": handle.metadata or {},
            "backend": handle.backend or None,
            "model": handle.model or None,
            "status": conversations.status(handle),
            "title": handle.title,
            "key": handle.key,
        }

    async def create(request: Request, body: bytes) -> Response:
        asked = checked(read_json(body or b"{}"), _Creation)
        handle, is_new = await conversations.create(
            asked.model or "",
            asked.backend or "",
            asked.key or None,
            decode_items(asked.items or [], "items"),
            title=asked.title,
            metadata=_bounded(asked.metadata),
        )
        return json_reply(shown(handle), 201 if is_new else 200)

    async def listing(request: Request, body: bytes) -> Response:
        return _page(request, await conversations.all(), lambda handle: handle.id, shown)

    async def get(request: Request, body: bytes) -> Response:
        return json_reply(shown(await conversations.get(request.path_params["id"])))

    async def update(request: Request, body: bytes) -> Response:
        checked(change := read_json(body), _Change)
        if "metadata" in change:
            change["metadata"] = _bounded(change["metadata"])
        return json_reply(shown(await conversations.update(request.path_params["id"], **change)))

    async def delete(request: Request, body: bytes) -> Response:
        await conversations.delete(id := request.path_params["id"])
        return json_reply({"id": id, "object": "conversation.deleted", "deleted": True})

    async def items(request: Request, body: bytes) -> Response:
        id = request.path_params["id"]
        if request.method != "POST":
            found = await conversations.items(id)
        elif messages := decode_items(checked(read_json(body), _Addition).items, "items"):
            found = await conversations.add(id, messages)
        else:
            raise invalid("items", "must hold at least one message")
        encoded = [each for item in found for each in encode_item(item)]
        return _page(request, encoded, lambda item: item["id"], dict)

    return [
        route("POST", "/v1/conversations", create),
        route("GET", "/v1/conversations", listing),
        route("GET", "/v1/conversations/{id}", get),
        route("POST", "/v1/conversations/{id}", update),
        route("DELETE", "/v1/conversations/{id}", delete),
        route("GET", "/v1/conversations/{id}/items", items),
        route("POST", "/v1/conversations/{id}/items", items),
    ]


def _bounded(metadata: Json | None) -> Json:
    if is_deeper(metadata, MAX_METADATA_DEPTH) or len(encode(metadata)) > MAX_METADATA_BYTES:
        raise invalid(
            "metadata", f"is limited to {MAX_METADATA_BYTES >> 10} KiB and {MAX_METADATA_DEPTH} levels"
        )
    return metadata or {}


def _page(request: Request, rows: Sequence[T], id: Callable[[T], str], show: Callable[[T], Json]) -> Response:
    """OpenAI's paging, with woollama's defaults: everything, oldest first."""
    query = {} if request.method == "POST" else dict(request.query_params)
    order, after, limit = (query.get(name) for name in ("order", "after", "limit"))
    if order not in (None, "asc", "desc"):
        raise invalid("order", "must be asc or desc")
    if limit is not None and not re.fullmatch("[1-9][0-9]{0,8}", limit):
        raise invalid("limit", "must be a positive integer")
    rows = rows[::-1] if order == "desc" else rows
    if after:
        if after not in (ids := list(map(id, rows))):
            raise invalid("after", "is not the id of anything in this list")
        rows = rows[ids.index(after) + 1 :]
    page = rows[: int(limit)] if limit else rows
    first, last = (id(page[0]), id(page[-1])) if page else (None, None)
    more = len(page) < len(rows)
    return json_reply(
        {
            "object": "list",
            "data": list(map(show, page)),
            "first_id": first,
            "last_id": last,
            "has_more": more,
        }
    )
