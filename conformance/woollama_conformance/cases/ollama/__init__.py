"""Cases on OpenAI requests that the router translates to Ollama's own API."""

from collections.abc import Sequence
from typing import Any

from ...client import ChatReply, Client

CONTEXT = {"num_ctx": 8192}


def ask(router: Client, messages: str | Sequence[Any] = "hi", **fields: Any) -> ChatReply:
    """Send a chat request that only Ollama's own API can honour."""
    return router.chat("ollama/m", messages, **{"options": CONTEXT, **fields})
