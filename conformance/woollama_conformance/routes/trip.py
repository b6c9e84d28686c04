"""One request through a gateway, from both ends."""

from collections.abc import Sequence
from dataclasses import dataclass

from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import Prompt
from woollama_fixtures.turns import Turn

from .route import Route


@dataclass(frozen=True)
class Trip:
    route: Route
    prompt: Prompt
    """What the client asked."""
    turn: Turn | None
    """What the provider was to answer, unless the case wrote the bytes of that answer itself."""
    outcome: Outcome
    """What the client got."""
    received: Sequence[Prompt]
    """What the model was given, for each request that the provider accepted."""
    provider_status: int | None = None
    """The status of the provider's last answer."""
    relayed: bool = False
    """Whether the client got the very bytes of that answer."""
    refused: bool = False
    """Whether the gateway refused a part of the prompt by name, as the contract allows."""
