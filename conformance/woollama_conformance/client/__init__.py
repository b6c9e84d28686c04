"""Plays the client in raw HTTP. Every exchange goes into the journal and through the wire checks."""

from .chat import ChatReply
from .client import Client
from .model_reply import ModelReply
from .reply import Hung, Reply
from .responses import ResponseReply

__all__ = ["ChatReply", "Client", "Hung", "ModelReply", "Reply", "ResponseReply"]
