"""Lets a stateless client answer the questions of a server that has a session.

Such a server asks in the middle of a call, and waits. A stateless client cannot be sent a request: it
must get a result that says "input required", and then repeats its request with the answers. So the router
keeps the one call to the server open between the client's requests. The `requestState` that the client
echoes is the key to that call, and is good for one use. The tool is never called a second time.
"""

import asyncio
from itertools import count

from ...downstream import Caller, ToolServer
from ...mcp_protocol.messages import INTERNAL_ERROR, INVALID_PARAMS, Fields, RpcError, member
from ...mcp_protocol.revisions import STATELESS
from ...values import Json, new_id, without
from .client import ANSWER_SECONDS, Request

MOST_PAUSED = 1000
"""Past this number, the call that has waited longest for its client is cancelled."""


class _Call(Caller):
    revision = STATELESS

    def __init__(self, request: Request, server: ToolServer, params: Fields) -> None:
        self.client, self.capabilities, self.log_level = (
            request.client,
            request.capabilities,
            request.log_level,
        )
        self.request = request
        """The client's latest request."""
        self.subject = _subject(request)
        self.questions: dict[str, tuple[Json, asyncio.Future[Fields]]] = {}
        self.has_news = asyncio.Event()
        self.work = asyncio.create_task(server.relay(request.method, params, self))
        self.work.add_done_callback(self._on_done)
        self._keys = count(1)

    def _on_done(self, work: asyncio.Task[Fields]) -> None:
        if not work.cancelled():
            work.exception()  # Otherwise asyncio would log it as lost, if the client never comes back.
        self.has_news.set()

    def notify(self, method: str, params: Fields) -> None:
        self.request.notify(method, params)

    async def ask(self, method: str, params: Fields) -> Fields:
        if self.work.done():
            raise RpcError(INTERNAL_ERROR, f"the client's call has ended, so it cannot take {method}")
        key = f"input-{next(self._keys)}"
        answer: asyncio.Future[Fields] = asyncio.Future()
        self.questions[key] = {"method": method, "params": without(params, "_meta", "elicitationId")}, answer
        self.has_news.set()
        try:
            return await asyncio.wait_for(answer, ANSWER_SECONDS)
        except TimeoutError:
            raise RpcError(INTERNAL_ERROR, f"the client gave no answer in {ANSWER_SECONDS} s") from None
        finally:
            self.questions.pop(key, None)

    def resume(self, request: Request, answers: dict[str, Json]) -> None:
        self.request = request
        for key in answers.keys() & self.questions.keys():
            _, answer = self.questions.pop(key)
            if not answer.done():
                answer.set_result(answers[key])


class PausedCalls:
    def __init__(self) -> None:
        self._paused: dict[str, _Call] = {}

    async def relay(self, request: Request, server: ToolServer, params: Fields) -> Fields:
        """Start or resume a call, and return its result or its next questions."""
        if (state := member(params, "requestState", str)) is None:
            call = _Call(request, server, without(params, "inputResponses"))
        else:
            answers = member(params, "inputResponses", dict[str, Json]) or {}
            if state not in self._paused or self._paused[state].subject != _subject(request):
                raise RpcError(
                    INVALID_PARAMS, "`requestState` is unknown, or was used already, or has expired"
                )
            call = self._paused.pop(state)
            call.resume(request, answers)
        try:
            while not call.work.done() and not call.questions:
                call.has_news.clear()
                await call.has_news.wait()
        except asyncio.CancelledError:
            call.work.cancel()
            raise
        if call.work.done():
            return call.work.result()
        if len(self._paused) >= MOST_PAUSED:
            self._expire(next(iter(self._paused)))
        self._paused[state := new_id("paused_")] = call
        asyncio.get_running_loop().call_later(ANSWER_SECONDS, self._expire, state)
        questions = {key: question for key, (question, _) in call.questions.items()}
        return {"resultType": "input_required", "inputRequests": questions, "requestState": state}

    def _expire(self, state: str) -> None:
        if call := self._paused.pop(state, None):
            call.work.cancel()


def _subject(request: Request) -> tuple[str, str | None, str | None]:
    return request.method, member(request.params, "name", str), member(request.params, "uri", str)
