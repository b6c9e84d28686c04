"""POST /v1/responses: finds the history, asks the model, keeps the response and replies."""

import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import lru_cache, partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ...conversations.backend import Turn
from ...conversations.conversations import Conversations
from ...conversations.responses import Record, referred_to
from ...conversations.turns import Link, OpenTurn, open_turn
from ...dialects.responses import DIALECT
from ...dialects.responses.items import as_items, decode_items
from ...dialects.responses.relay import RelayedResponse, relayed_request
from ...dialects.responses.request import Asked, decode_settings, respell_param, response_head
from ...dialects.responses.tools import ClientTools
from ...dialects.responses.writer import ResponseWriter
from ...engine import Engine
from ...engine.truncation import dropping_the_oldest
from ...errors import InferenceError, checked, invalid
from ...lm import Done, System
from ...providers.fallbacks import first_to_answer
from ...providers.relay import Relay
from ...values import Json, new_id
from ..http.bodies import read_json
from ..http.endpoint import note_model, route
from ..http.intake import count_loaded
from ..http.replies import EventStream
from . import histories, past_responses

log = logging.getLogger(__name__)


def routes(engine: Engine, state: Conversations) -> list[Route]:
    create = route("POST", "/v1/responses", partial(_respond, engine, state))
    return [create, *histories.routes(engine, state), *past_responses.routes(state)]


async def _respond(engine: Engine, state: Conversations, http: Request, body: bytes) -> ASGIApp:
    exchange = _Exchange(engine, state, http, read_json(body))
    note_model(http, exchange.asked.model or "")
    if exchange.asked.stream:
        return EventStream(exchange.chunks(), failed=exchange.fail, headers=exchange.headers)
    [whole] = [chunk async for chunk in exchange.chunks()]
    return Response(whole, headers=exchange.headers, media_type="application/json")


class _Exchange:
    """Serves one request, by relaying it or by translating it."""

    def __init__(self, engine: Engine, state: Conversations, http: Request, fields: Json) -> None:
        self._engine = engine
        self._state = state
        self._http = http
        self._fields = fields
        self.asked = asked = checked(fields, Asked)
        self.headers: dict[str, str] = {}
        self._own_fields: Json = {"id": new_id("resp_"), "previous_response_id": asked.previous_response_id}
        """The fields of the response that come from the router's state, and never from a provider."""
        self._reply: ResponseWriter | RelayedResponse | None = None
        if asked.background:
            raise invalid("background", "is not supported by this router; leave it out")

    async def chunks(self) -> AsyncGenerator[bytes]:
        """Yield the events of a stream, or the one body of a whole reply."""
        asked = self.asked
        given = as_items(asked.input, "input")
        items = await self._state.storage.responses.resolved(given)
        link = Link(asked.conversation_id, asked.previous_response_id, asked.key or None)
        async with open_turn(self._state, link, asked.model or "", asked.store) as turn:
            count_loaded(self._http, [turn.history, referred_to(items, given)])
            self._own_fields["store"] = bool(turn.keep)
            self._own_fields["conversation"] = {"id": turn.draft.id} if turn.draft else None
            model_ids = self._engine.models.candidates(turn.model_id)
            async with aclosing(first_to_answer(model_ids, partial(self._ask, turn, items))) as chunks:
                async for chunk in chunks:
                    yield chunk
            reply = self._reply
            assert reply
            if turn.keep:
                record = Record(self._own_fields["id"], items, reply.response)
                await turn.keep(record, record.output[reply.answer_start :])
        yield reply.end()

    def fail(self, error: InferenceError) -> bytes:
        """End a stream whose status has gone out. Keep-alives may have sent it before any event."""
        reply = self._reply or ResponseWriter(self._head(self.asked.model or "", []), ClientTools(), True)
        return reply.fail(error)

    def _head(self, model_id: str, tools: list[Json]) -> Json:
        return {**self._own_fields, "model": model_id, **response_head(self.asked, self._fields, tools)}

    def _ask(self, turn: OpenTurn, items: Sequence[Json], model_id: str) -> AsyncGenerator[bytes]:
        """Ask the turn's model, or one of its fallbacks."""
        fields = relayed_request(self._fields, [*turn.history, *items])
        relay = None if turn.executor else self._engine.models.relay(DIALECT, model_id, fields)
        return self._relayed(relay, model_id) if relay else self._translated(turn, items, model_id)

    async def _relayed(self, relay: Relay, model_id: str) -> AsyncGenerator[bytes]:
        reply = self._reply = RelayedResponse(self._head(model_id, []), self._own_fields)
        if not self.asked.stream:
            reply.take_whole(await relay.whole())
            self.headers.update(relay.headers)
            return
        async with aclosing(relay.stream()) as blocks:
            async for block in blocks:
                self.headers.update(relay.headers)
                if chunk := reply.take_block(block):
                    yield chunk

    async def _translated(
        self, turn: OpenTurn, items: Sequence[Json], model_id: str
    ) -> AsyncGenerator[bytes]:
        asked, tools = self.asked, ClientTools()
        # Decoding the items offers the tools of any `additional_tools` among them.
        messages = decode_items(turn.history, "history", tools) + decode_items(items, "input", tools)
        head = self._head(model_id, tools.add(asked.tools or [], "tools"))
        params, definitions = decode_settings(
            asked, self._fields, tools, self._engine.has_own_tools(model_id)
        )
        if not messages:
            raise invalid("input", "must hold at least one message")
        for kind in tools.left_out:
            _warn_once(model_id, kind[:200])

        if turn.executor and turn.draft:
            events = turn.executor.turn(
                turn.draft, Turn(messages, asked.instructions or "", params, definitions)
            )
        else:
            run = partial(self._engine.events, model_id, params=params, tools=definitions)
            messages = [System(asked.instructions), *messages] if asked.instructions else messages
            events = dropping_the_oldest(run, messages) if params.truncate else run(messages)
        writer = self._reply = ResponseWriter(head, tools, params.stream)
        try:
            async with aclosing(events):
                async for event in events:
                    writer.take(event)
                    # The first flush waits for the model, so that a failure until then is a plain HTTP error.
                    if not isinstance(event, Done) and (chunk := writer.flush()):
                        yield chunk
        except InferenceError as error:
            respell_param(error, self._fields)
            raise
        if turn.draft and turn.draft.required_action:
            writer.response.update(status="requires_action", required_action=turn.draft.required_action)


@lru_cache(maxsize=256)
def _warn_once(model_id: str, kind: str) -> None:
    """Codex offers web search in every request, so a line for each would drown the log."""
    log.warning("%r has no hosted tool %r, so it is left out wherever a client offers it", model_id, kind)
