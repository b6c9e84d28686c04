"""What the generator remembers of the histories that it has begun.

It has to guess how each action ends. A wrong guess does no harm: a later action then names something that
does not exist, and every router must refuse that alike.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class OpenCall(NamedTuple):
    id: str
    """A reference to the `call_id` in the reply."""
    kind: str = "function"


class KeptTurn(NamedTuple):
    name: str
    open_calls: list[OpenCall]
    history: list[Any]
    """The input that a client without state would have sent for this turn."""
    outputs: int
    """How many items its output has."""

    @property
    def id(self) -> str:
        return f"${self.name}.id"

    @property
    def path(self) -> str:
        return f"/v1/responses/{self.id}"


@dataclass
class Talk:
    """A conversation, or else a tree of responses that name each other."""

    model: str
    id: str = ""
    """For a conversation, a reference to the reply that holds its id."""
    key: str = ""
    is_rich: bool = False
    """Whether its turns use the whole dialect, which leaves the model little to check."""
    turns: list[KeptTurn] = field(default_factory=list)
    is_deleted: bool = False

    @property
    def path(self) -> str:
        return f"/v1/conversations/{self.id}"

    @property
    def has_executor(self) -> bool:
        return self.model.startswith("claude-")

    @property
    def open_calls(self) -> list[OpenCall]:
        return self.turns[-1].open_calls if self.turns else []
