"""The seam between conversations and whatever owns their transcripts. Every failure is an InferenceError."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from ..engine.events import RunEvent
from ..lm import Conversation, GenParams, Message, System, ToolDefinition
from .handle import Handle


@dataclass(frozen=True, slots=True)
class Turn:
    """What a client asks for. A backend honours each part, or refuses it by name."""

    messages: Conversation
    """The new input alone."""
    instructions: str = ""
    """For this turn only."""
    params: GenParams = field(default_factory=GenParams)
    tools: Sequence[ToolDefinition] = ()

    def after(self, history: Conversation = ()) -> Conversation:
        """All that a model without a memory must be shown."""
        return [*([System(self.instructions)] if self.instructions else []), *history, *self.messages]


class Item(NamedTuple):
    id: str
    """The same on every read."""
    message: Message


class ConversationBackend(ABC):
    name: ClassVar[str]
    """As clients and conversations.json spell it."""
    replays: ClassVar[bool] = False
    """Whether the router shows the model the transcript on each turn, and writes it through `record`.

    Only then can a client add items, change the model, or take a turn that is not kept.
    """

    def check(self, model_id: str) -> None:
        """Raise if no conversation could run on this model. Calls nothing."""
        return

    @abstractmethod
    def turn(self, draft: Handle, turn: Turn) -> AsyncGenerator[RunEvent]:
        """Run one turn on `draft.model`, ending with Done. Closing the generator stops the work.

        Set `native_id`, `workdir`, `required_action` and `pending_tool_use_id` on the draft as needed. It
        replaces the handle only after Done, and a `required_action` left on it pauses the conversation.
        Turns on one conversation never overlap.
        """

    async def record(self, draft: Handle, messages: Conversation) -> None:
        """Add to the transcript, all or nothing. Only for a backend that `replays`."""
        return

    @abstractmethod
    async def items(self, handle: Handle) -> Sequence[Item]:
        """The transcript, oldest first."""

    @abstractmethod
    async def delete(self, handle: Handle) -> None:
        """Remove the transcript, if there is one. If this raises, the handle stays."""

    async def close(self) -> None:
        """The router is stopping."""
        return
