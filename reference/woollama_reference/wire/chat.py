"""This has moved to `dialects.chat`, and goes once nothing imports it."""

from ..dialects.chat import Function, decode_messages, decode_params, decode_tools, encode_message

__all__ = ["Function", "decode_messages", "decode_params", "decode_tools", "encode_message"]
