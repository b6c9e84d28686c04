"""OpenAI's Chat Completions."""

from ...client import ChatReply
from ..dialect import ClientDialect
from .requests import write

SPELLINGS = {
    "output": ["response_format"],
    "reasoning_effort": ["reasoning_effort", "effort"],
    "images": ["image"],
    "image_detail": ["detail"],
    "strict_tools": ["strict"],
    "tool_history": ["tool_calls", "tool"],
    "earlier_reasoning": ["reasoning"],
}
DIALECT = ClientDialect("/v1/chat/completions", write, ChatReply, SPELLINGS)
