"""Ollama's own /api/chat, which some gateways serve too."""

from ..dialect import ClientDialect
from .replies import OllamaReply
from .requests import write

SPELLINGS = {
    "max_tokens": ["num_predict"],
    "output": ["format"],
    "reasoning_effort": ["think"],
    "tool_history": ["tool_calls", "tool"],
    "earlier_reasoning": ["thinking"],
}
DIALECT = ClientDialect("/api/chat", write, OllamaReply, SPELLINGS)
