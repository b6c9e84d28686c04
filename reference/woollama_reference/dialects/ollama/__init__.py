"""Ollama's own API, /api/chat. Only a provider speaks it.

Ollama also serves OpenAI's chat format at /v1, but there it drops many settings and cuts a long prompt
without a word. So every request that the router builds goes to /api/chat.
"""

from ..base import Dialect
from ..framing import LINE_END
from .context import larger_context, with_context
from .reader import OllamaReader, advice
from .request import NAME, request, v1_honours

DIALECT = Dialect(NAME, "api/chat", request, OllamaReader, frame_end=LINE_END)

__all__ = ["DIALECT", "advice", "larger_context", "v1_honours", "with_context"]
