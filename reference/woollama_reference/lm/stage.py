"""A LanguageModel as a stage in a pipeline of frames, such as a voice agent's.

    Frame in                                       Effect
    a user's final `Transcript`, or `Respond`      added to the history and answered
    a user's partial `Transcript`                  dropped
    `Context`                                      added to the history
    `Interrupt`                                    stops the reply within one delta, and is passed on
    anything else                                  passed on

A reply is `GenerationStarted`, growing partial `Transcript`s and `ToolCall`s, a final `Transcript` if there
was text, and `GenerationFinished`. Only then does it enter the history. A failure ends it with
`GenerationFailed` instead. Reasoning and tool calls never enter a transcript.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Self, TypeAlias

from .errors import LmError
from .frames import (
    Context,
    GenerationFailed,
    GenerationFinished,
    GenerationStarted,
    Interrupt,
    Respond,
    Transcript,
)
from .messages import Assistant, Message, System, User
from .model import LanguageModel, ModelDelta, Text, turn_parts
from .parts import Reasoning
from .settings import GenParams
from .tools import ToolCall, ToolDefinition, distinct_tools

Emit: TypeAlias = Callable[[object], Awaitable[None]]
"""Hands a frame to the next stage."""


class LmStage:
    """Keeps the history. An assistant's turn enters it whole, or not at all."""

    def __init__(self, model: LanguageModel, system: str = "", params: GenParams | None = None) -> None:
        self.history: list[Message] = [System(system)] if system else []
        self.tools: tuple[ToolDefinition, ...] = ()
        self._model = model
        self._params = replace(params or GenParams(), detailed=True)  # The history needs the signatures.
        self._turn = asyncio.Lock()
        self._interrupts = 0
        self._caller: asyncio.Task[object] | None = None
        self._reply: asyncio.Task[Assistant] | None = None
        self._deferred: deque[tuple[Message, bool, Emit, int]] = deque()

    @classmethod
    def with_tools(
        cls,
        model: LanguageModel,
        tools: Iterable[ToolDefinition],
        system: str = "",
        params: GenParams | None = None,
    ) -> Self:
        return cls(model, system, params).add_tools(tools)

    def add_tools(self, tools: Iterable[ToolDefinition]) -> Self:
        """Raises LmConfigError, and adds none, if a name would be there twice."""
        self.tools = distinct_tools((*self.tools, *tools))
        return self

    async def process(self, frame: object, emit: Emit) -> None:
        """Returns once the frame is dealt with. Messages wait their turn; an Interrupt does not.

        A message sent from within `emit`, such as a tool's result, is taken up after the present reply.
        """
        match frame:
            case Transcript("user", text, final=True):
                await self._take(User(text), emit, respond=True)
            case Transcript("user"):
                pass
            case Context(message) | Respond(message):
                await self._take(message, emit, respond=isinstance(frame, Respond))
            case Interrupt():
                self._interrupts += 1
                self._model.cancel()
                reply = self._reply
                # From within `emit`, the reply stops itself; cancelling would hit the caller instead.
                if reply and reply is not asyncio.current_task():
                    reply.cancel()
                await emit(frame)
            case _:
                await emit(frame)

    async def _take(self, message: Message, emit: Emit, respond: bool) -> None:
        entry, task = (message, respond, emit, self._interrupts), asyncio.current_task()
        if task in (self._caller, self._reply):
            self._deferred.append(entry)
            return
        async with self._turn:
            self._caller = task
            self._deferred.append(entry)
            try:
                while self._deferred:
                    message, respond, emit, interrupts = self._deferred.popleft()
                    self.history.append(message)
                    if respond and interrupts == self._interrupts:
                        await self._respond(emit)
            finally:
                self._caller = self._reply = None

    async def _respond(self, emit: Emit) -> None:
        interrupts = self._interrupts

        async def emit_unless_interrupted(frame: object) -> None:
            if self._interrupts == interrupts:
                await emit(frame)
            if self._interrupts != interrupts:
                raise asyncio.CancelledError

        self._reply = asyncio.create_task(self._generate(emit_unless_interrupted))
        try:
            turn = await self._reply
        except asyncio.CancelledError:
            if self._caller and self._caller.cancelling():
                raise
            return
        except LmError as error:
            if self._interrupts == interrupts:
                await emit(GenerationFailed(error))
            return
        if self._interrupts == interrupts:
            # The reply is whole now, and no interrupt may split its last frames from its commit.
            if text := "".join(part for part in turn.parts if isinstance(part, str)):
                await emit(Transcript("assistant", text))
            await emit(GenerationFinished())
            self.history.append(turn)

    async def _generate(self, emit: Emit) -> Assistant:
        text = ""
        deltas: list[ModelDelta] = []
        async with self._model.generate(tuple(self.history), self._params, self.tools) as stream:
            await emit(GenerationStarted())
            async for delta in stream:
                deltas.append(delta)
                if isinstance(delta, ToolCall):
                    delta.parse()
                    await emit(delta)
                elif isinstance(delta, Text) and delta.kind != "reasoning" and delta.text:
                    text += delta.text
                    await emit(Transcript("assistant", text, final=False))
        parts = turn_parts(deltas)
        if any(isinstance(part, Reasoning) and part.signature for part in parts):
            return Assistant(parts, extra=stream.outcome.extra)  # A signed turn must keep its order.
        turn = Assistant(parts)
        return Assistant(text, turn.calls, turn.reasoning, stream.outcome.extra)
