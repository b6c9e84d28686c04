"""A provider's model as a LanguageModel: each request is translated into the provider's dialect."""

import math
import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace

import msgspec

from ..dialects import chat, ollama
from ..dialects.base import BadReplyError, Dialect, Prompt, Reader, ReportedError
from ..dialects.framing import frames
from ..errors import InferenceError
from ..lm import (
    Conversation,
    GenParams,
    LanguageModel,
    ModelDelta,
    ModelStream,
    Text,
    ToolCall,
    ToolDefinition,
)
from .dialects import translate
from .exchange import Exchange
from .provider import Provider

_ABOUT_THINKING = re.compile("think|reasoning|effort", re.IGNORECASE)
# How OpenAI, Groq and Anthropic refuse a token limit above the model's own.
_MODELS_LIMIT = re.compile(
    r"max_\w*tokens(?: is too large.{0,40} at most |` must be less than or equal to `|: \d+ > )(\d{1,9})"
)


class RemoteModel(LanguageModel):
    def __init__(self, provider: Provider, name: str) -> None:
        self._provider = provider
        self._name = name
        self._wanted: set[Exchange] = set()

    @asynccontextmanager
    async def generate(
        self, conversation: Conversation, params: GenParams, tools: Sequence[ToolDefinition] = ()
    ) -> AsyncIterator[ModelStream]:
        prompt = Prompt(self._name, conversation, chat.typed(params), tools, self._provider.inferencer)
        async with AsyncExitStack() as stack:
            exchange, dialect, reader = await self._start(prompt, stack)
            if exchange not in self._wanted:
                raise InferenceError("server_error", "the generation was cancelled")
            deltas = await stack.enter_async_context(aclosing(_deltas(exchange, dialect, reader)))
            if not params.detailed:
                deltas = await stack.enter_async_context(aclosing(_without_details(deltas)))
            yield ModelStream(deltas, reader.outcome)

    async def _start(
        self, prompt: Prompt, stack: AsyncExitStack, grown: int | None = None
    ) -> tuple[Exchange, Dialect, Reader]:
        """Send the request. `grown` is a larger context for Ollama, after it has refused a smaller one."""
        dialect, asked = translate(prompt)
        context = grown or self._provider.context_sizes.get(self._name)
        body = ollama.with_context(asked, context)
        url = self._provider.url(dialect.route)
        has_effects, runs_tools = dialect.has_effects(body), dialect.runs_tools(body)
        exchange = Exchange(
            self._provider, self._name, url, body, has_effects=has_effects, runs_tools=runs_tools
        )
        self._wanted.add(exchange)
        stack.callback(self._wanted.discard, exchange)
        try:
            await stack.enter_async_context(exchange)
        except InferenceError as error:
            if exchange in self._wanted and (amended := _amended(prompt, error)):
                return await self._start(amended, stack, grown)
            may_grow = exchange in self._wanted and dialect is ollama.DIALECT
            if may_grow and (larger := ollama.larger_context(asked, error, context)):
                return await self._start(prompt, stack, larger)
            raise
        if grown:
            self._provider.context_sizes[self._name] = grown
        return exchange, dialect, dialect.reader(prompt.params, bool(body.get("stream")))

    def cancel(self) -> None:
        while self._wanted:
            self._wanted.pop().disconnect()


def _amended(prompt: Prompt, error: InferenceError) -> Prompt | None:
    """Return the prompt in another form, if the provider refused only something that nobody chose.

    Claude Code, for one, asks every model to think and to allow 32,000 tokens. No provider tells
    beforehand what a model accepts. A 400 has no effect, so it is safe to ask again.
    """
    params, provider = prompt.params, prompt.provider
    if error.status not in (400, 422):
        return None
    if params.effort_is_hint and _ABOUT_THINKING.search(error.message.replace(prompt.model, "")):
        return replace(prompt, params=replace(params, effort=None, effort_is_hint=False, hints=None))
    if (stated := _MODELS_LIMIT.search(error.message)) and 0 < int(stated[1]) < (
        params.max_tokens or math.inf
    ):
        # The model could not have said more anyway, and an answer that reaches this limit says so.
        return replace(prompt, params=replace(params, max_tokens=int(stated[1])))
    if provider.max_tokens_field == "max_tokens" and "'max_completion_tokens' instead" in error.message:
        return replace(
            prompt, provider=msgspec.structs.replace(provider, max_tokens_field="max_completion_tokens")
        )
    return None


async def _deltas(exchange: Exchange, dialect: Dialect, reader: Reader) -> AsyncGenerator[ModelDelta]:
    failure = None
    try:
        if reader.streamed:
            async for block in exchange.blocks(dialect.frame_end):
                for name, data in frames(block, dialect.frame_end):
                    reader.read(name, data)
                    if reader.closed:
                        break
                for delta in reader.deltas.take():
                    yield delta
                if reader.closed:
                    break
        else:
            reader.read(b"", await exchange.read())
        reader.finish()
    except (ReportedError, BadReplyError) as error:
        failure = exchange.provider.explain(error)
    # What the model said before a failure still counts.
    for delta in reader.deltas.take():
        yield delta
    if failure:
        raise failure


async def _without_details(deltas: AsyncIterator[ModelDelta]) -> AsyncGenerator[ModelDelta]:
    async for delta in deltas:
        if isinstance(delta, Text | ToolCall):
            yield delta
