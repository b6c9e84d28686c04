"""Anthropic's Messages API."""

from ..dialect import ClientDialect
from .replies import MessageReply
from .requests import write

SPELLINGS = {
    "stop": ["stop_sequences", "stop"],
    "output": ["output_config", "format"],
    "reasoning_effort": ["effort", "thinking"],
    "parallel_tool_calls": ["disable_parallel_tool_use", "parallel_tool_calls"],
    "tools": ["tool"],
    "images": ["image"],
    "strict_tools": ["strict"],
    "tool_history": ["tool_use", "tool_result"],
    "tool_errors": ["is_error"],
    "earlier_reasoning": ["thinking"],
}
DIALECT = ClientDialect("/v1/messages", write, MessageReply, SPELLINGS, {"anthropic-version": "2023-06-01"})
