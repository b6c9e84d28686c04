"""The routes of /v1/conversations."""

from msgspec import Struct
from msgspec.json import encode
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...conversations.conversations import Conversations
from ...conversations.handle import Handle
from ...dialects.responses.request import Label
from ...errors import checked, invalid
from ...nesting import is_deeper
from ...values import Json
from ..http.bodies import read_json
from ..http.endpoint import route
from ..http.replies import json_reply
from .pages import page

# What a handle holds is written again with every change to any conversation, so it is kept small.
MAX_METADATA_BYTES = 64 << 10
MAX_METADATA_DEPTH = 16


class _Creation(Struct):
    model: Label | None = None
    backend: Label | None = None
    key: Label | None = None
    title: Label | None = None
    metadata: Json | None = None
    items: list[Json] | None = None


class _Change(Struct, forbid_unknown_fields=True):
    title: Label | None = None
    metadata: Json | None = None


class _Addition(Struct):
    items: list[Json]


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
            asked.items or [],
            title=asked.title,
            metadata=_bounded(asked.metadata),
        )
        return json_reply(shown(handle), 201 if is_new else 200)

    async def listing(request: Request, body: bytes) -> Response:
        return page(list(map(shown, await conversations.storage.handles())), request.query_params)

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
        return page(await conversations.items(request.path_params["id"]), request.query_params)

    async def add_items(request: Request, body: bytes) -> Response:
        if not (added := checked(read_json(body), _Addition).items):
            raise invalid("items", "must hold at least one message")
        return page(await conversations.add(request.path_params["id"], added), {})

    async def get_item(request: Request, body: bytes) -> Response:
        return json_reply(await conversations.item(**request.path_params))

    async def delete_item(request: Request, body: bytes) -> Response:
        return json_reply(shown(await conversations.delete_item(**request.path_params)))

    return [
        route("POST", "/v1/conversations", create),
        route("GET", "/v1/conversations", listing),
        route("GET", "/v1/conversations/{id}", get),
        route("POST", "/v1/conversations/{id}", update),
        route("DELETE", "/v1/conversations/{id}", delete),
        route("GET", "/v1/conversations/{id}/items", items),
        route("POST", "/v1/conversations/{id}/items", add_items),
        route("GET", "/v1/conversations/{id}/items/{item_id}", get_item),
        route("DELETE", "/v1/conversations/{id}/items/{item_id}", delete_item),
    ]


def _bounded(metadata: Json | None) -> Json:
    if is_deeper(metadata, MAX_METADATA_DEPTH) or len(encode(metadata)) > MAX_METADATA_BYTES:
        raise invalid(
            "metadata", f"is limited to {MAX_METADATA_BYTES >> 10} KiB and {MAX_METADATA_DEPTH} levels"
        )
    return metadata or {}
