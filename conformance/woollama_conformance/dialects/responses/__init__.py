"""OpenAI's Responses API."""

from ...client import ResponseReply
from ..dialect import ClientDialect
from .requests import write

SPELLINGS = {
    "max_tokens": ["max_output_tokens"],
    "output": ["text", "format"],
    "reasoning_effort": ["reasoning"],
    "tools": ["tool"],
    "images": ["image"],
    "image_detail": ["detail"],
    "strict_tools": ["strict"],
    "tool_history": ["function_call"],
    "earlier_reasoning": ["reasoning"],
}
DIALECT = ClientDialect("/v1/responses", write, ResponseReply, SPELLINGS)
