"""Decides, for each request, in which dialect a provider is asked.

If the provider speaks the client's dialect, the request is relayed. Otherwise it is translated. Only the
provider's `dialect` key counts, and never its name.
"""

from ..config import Inferencer
from ..dialects import chat, messages, ollama, responses
from ..dialects.base import Dialect, Fields, Prompt
from ..errors import InferenceError
from ..values import Json

DIALECTS = {
    dialect.name: dialect for dialect in (chat.DIALECT, messages.DIALECT, ollama.DIALECT, responses.DIALECT)
}


def for_relay(provider: Inferencer, client: Dialect, fields: Fields) -> Fields | None:
    """Return the client's request as it is relayed, or None if it must be translated."""
    spoken = provider.dialects
    if client is chat.DIALECT and "ollama" in spoken:
        return client.for_relay(fields) if ollama.v1_honours(fields) else None
    return client.for_relay(fields) if client.name in spoken else None


def translate(prompt: Prompt) -> tuple[Dialect, Json]:
    """Build the request in the first of the provider's dialects that can carry it, or raise why none can."""
    spoken = prompt.provider.dialects
    refusals = []
    # Ollama's other routes would accept what its own refuses, and then ignore it.
    for name in ["ollama"] if "ollama" in spoken else spoken:
        try:
            return DIALECTS[name], DIALECTS[name].request(prompt)
        except InferenceError as refusal:
            refusals.append(refusal)
    raise refusals[0]
