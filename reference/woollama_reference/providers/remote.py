"""A model behind an HTTP backend, as a LanguageModel."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager

from ..errors import InferenceError
from ..lm import Conversation, GenParams, LanguageModel, ModelStream, Outcome, ToolDefinition
from . import ollama_chat, openai_chat
from .backend import Backend
from .exchange import Exchange


class RemoteModel(LanguageModel):
    def __init__(self, backend: Backend, name: str) -> None:
        self._backend = backend
        self._name = name
        self._wanted: set[Exchange] = set()

    @asynccontextmanager
    async def generate(
        self, conversation: Conversation, params: GenParams, tools: Sequence[ToolDefinition] = ()
    ) -> AsyncIterator[ModelStream]:
        dialect = ollama_chat if ollama_chat.is_needed(self._backend, params.extra) else openai_chat
        body = dialect.request(self._backend, self._name, conversation, params, tools)
        exchange, outcome = Exchange(self._backend, dialect.ROUTE, body), Outcome()
        self._wanted.add(exchange)
        try:
            async with exchange, aclosing(dialect.deltas(exchange, params.stream, outcome)) as deltas:
                if exchange not in self._wanted:
                    raise InferenceError("server_error", "the generation was cancelled")
                yield ModelStream(deltas, outcome)
        finally:
            self._wanted.discard(exchange)

    def cancel(self) -> None:
        while self._wanted:
            self._wanted.pop().hang_up()
