"""Defines what the router needs from the owner of a transcript. Every failure is an InferenceError."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ..errors import InferenceError
from ..lm import Conversation, GenParams, RunEvent, ToolDefinition
from ..values import Json
from .handle import Handle
from .responses import Record
from .storage import Storage


@dataclass(frozen=True, slots=True)
class Turn:
    """Holds what a client asks of a model. An executor honours each part, or refuses it by name."""

    messages: Conversation
    instructions: str
    """These apply to this turn only."""
    params: GenParams
    tools: Sequence[ToolDefinition]


class Transcript(NamedTuple):
    items: Sequence[Json] = ()
    """The items, oldest first. Each has an id, which is the same on every read."""
    length: int = 0
    """The position of the next entry, as the backend counts."""


class Addition(NamedTuple):
    """Says what to add to a conversation."""

    items: Sequence[Json] = ()
    position: int = 0
    """The length of the transcript, as it was last read under the conversation's lock."""
    record: Record | None = None
    """The response that these items came from, if they are a turn."""
    inherited: int = 0
    """How many of the items are an earlier history. The rest are the response's input and its answer."""


class ConversationBackend(ABC):
    name: ClassVar[str]
    """The backend's name, as clients and conversations.json spell it."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    @abstractmethod
    async def read(self, handle: Handle, through: str | None = None) -> Transcript:
        """Give the transcript, or its start up to the end of the response `through`."""

    @abstractmethod
    async def keep(self, draft: Handle, addition: Addition) -> None:
        """Save the changed handle together with what is added to its transcript."""

    async def delete(self, handle: Handle) -> None:
        """Remove a transcript that lies outside the state folder. If this raises, the handle stays."""
        return

    async def delete_item(self, handle: Handle, id: str) -> None:
        raise InferenceError("not_implemented", f"the backend {self.name} cannot delete a single item")

    async def close(self) -> None:
        return

    async def _save_first_handle(self, draft: Handle) -> None:
        """Save the first handle of a new transcript.

        If that fails, nobody could ever find the transcript, so it is deleted.
        """
        try:
            await self._storage.put(draft)
        except InferenceError:
            with suppress(InferenceError):
                await self.delete(draft)
            raise


class Executor(ConversationBackend):
    """Runs the model itself, and remembers each turn in a session of its own.

    So a client cannot add items, change the model, branch, or take a turn that is not kept.
    """

    @abstractmethod
    def turn(self, draft: Handle, turn: Turn) -> AsyncGenerator[RunEvent]:
        """Run one turn on `draft.model`, ending with Done. Closing the generator stops the work.

        Set `native_id`, `workdir`, `required_action` and `pending_tool_use_id` on the draft as needed. It
        replaces the handle only after Done, and a `required_action` left on it pauses the conversation.
        """

    async def keep(self, draft: Handle, addition: Addition) -> None:
        is_first = addition.record and len(draft.response_ids) == 1
        await (self._save_first_handle(draft) if is_first else self._storage.put(draft))
        if addition.record:
            self._storage.responses.remember(addition.record)
