"""Anthropic's Messages API, which Claude Code speaks as a client and Anthropic as a provider."""

from .provider import COUNTING, DIALECT

__all__ = ["COUNTING", "DIALECT"]
