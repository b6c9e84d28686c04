"""OpenAI's Chat Completions, which most clients and most providers speak."""

from .messages import decode_messages, encode_message
from .provider import DIALECT
from .settings import Function, decode_params, decode_tools, encode_settings, encode_tool, typed

__all__ = [
    "DIALECT",
    "Function",
    "decode_messages",
    "decode_params",
    "decode_tools",
    "encode_message",
    "encode_settings",
    "encode_tool",
    "typed",
]
