"""Stands between a real client and the gateway, so that the suite sees and checks what they exchange."""

from pathlib import Path

from woollama_fixtures.backend import CLOSE
from woollama_fixtures.http import HttpBackend, Request, Response
from woollama_fixtures.journal import Journal

from ..cases.clients import prepare
from ..client import ModelReply, Reply
from ..dialects import CLIENT_DIALECTS
from ..real_clients import REAL_CLIENTS
from ..real_clients.captures import OF_ONE_CONNECTION
from ..real_clients.script import ANSWERS, QUESTIONS, model_was_told_all
from ..target import Router, Sandbox
from .client_programs import Workplace

_READERS: dict[str, type[Reply]] = {dialect.path: dialect.reply for dialect in CLIENT_DIALECTS.values()}


class Tap(HttpBackend):
    """Passes each request on through `router`, which knows the gateway's own paths and key."""

    party = "tap"

    def __init__(self, router: Router, folder: Path) -> None:
        self._router = router
        # The router's own journal already shows this traffic.
        super().__init__(Journal(), folder)

    def reset(self) -> None:
        self.exchanges: list[tuple[Request, ModelReply]] = []
        """The requests for a model's answer, with their replies."""

    def respond(self, request: Request) -> Response:
        reply = self._router.send(
            _READERS.get(request.path, Reply),
            request.method,
            request.target,
            request.json if request.body else None,
            content=request.body or None,
            headers={name: value for name, value in request.headers.items() if name not in OF_ONE_CONNECTION},
        )
        if isinstance(reply, ModelReply):
            self.exchanges.append((request, reply))
        if reply.exchange is None:
            return Response(before=[CLOSE])
        headers = {name: value for name, value in reply.headers.items() if name not in OF_ONE_CONNECTION}
        return Response([reply.body, CLOSE] if reply.broken else reply.body, reply.status, headers)


def converse(sandbox: Sandbox, tap: Tap, model: str, client: str) -> None:
    """Let a real client hold the scripted conversation through the tap. Raise if anything is lost."""
    prepare(sandbox.provider, client)
    answers = Workplace(sandbox, tap.url, model).ask(client, QUESTIONS)
    model_was_told_all(sandbox.provider.prompts, 2, REAL_CLIENTS[client].tool)
    if answers != list(ANSWERS):
        raise AssertionError(f"expected the client to show the model's two answers, received {answers}")
