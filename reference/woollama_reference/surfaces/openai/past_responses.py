"""The routes below /v1/responses, which read or delete a response that was kept."""

from typing import NoReturn

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...conversations.conversations import Conversations
from ...dialects.responses.items import item_id, kind_of, listed
from ...errors import invalid
from ...values import Json
from ..http.endpoint import route
from ..http.replies import json_reply
from .pages import page


def routes(state: Conversations) -> list[Route]:
    responses = state.storage.responses

    async def get(request: Request, body: bytes) -> Response:
        if request.query_params.get("stream") == "true":
            raise invalid("stream", "works only for a background response, which this router does not make")
        return json_reply((await responses.get(request.path_params["id"])).response)

    async def delete(request: Request, body: bytes) -> Response:
        record = await responses.get(request.path_params["id"])
        if record.conversation and (await state.get(record.conversation)).native_id:
            problem = f"is a turn that the backend of {record.conversation} holds; delete that conversation"
            raise invalid("response_id", problem)
        await state.commit(responses.delete(record.id))
        return json_reply({"id": record.id, "object": "response", "deleted": True})

    async def input_items(request: Request, body: bytes) -> Response:
        record = await responses.get(request.path_params["id"])
        items: dict[str, Json] = {}
        for at, item in enumerate(record.input):
            if not isinstance(id := item.get("id"), str) or not id or id in items:
                id = item_id(kind_of(item), record.id, 0, at)
            items[id] = listed(item, id)
        return page(list(items.values()), {"order": "desc", "limit": "20", **request.query_params})

    async def cancel(request: Request, body: bytes) -> NoReturn:
        await responses.get(request.path_params["id"])
        raise invalid("response_id", "is not a background response; close a stream to stop its response")

    return [
        route("GET", "/v1/responses/{id}", get),
        route("DELETE", "/v1/responses/{id}", delete),
        route("GET", "/v1/responses/{id}/input_items", input_items),
        route("POST", "/v1/responses/{id}/cancel", cancel),
    ]
