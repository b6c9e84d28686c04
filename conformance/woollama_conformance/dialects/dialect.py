"""What the suite needs to know of a dialect to speak it as a client."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from woollama_fixtures.prompts import Json, Prompt

from ..client import ModelReply


@dataclass(frozen=True)
class ClientDialect:
    path: str
    write: Callable[[Prompt], Json]
    """Gives the body of the request."""
    reply: type[ModelReply]
    """Reads the answer. Its `result` is the neutral form."""
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The words by which an error may name a trait of a request, where they differ from the trait's name."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """What every request must carry."""

    def names_of(self, trait: str) -> Sequence[str]:
        return self.spellings.get(trait, [trait])
