"""The client's side of an exchange: raw HTTP that is journalled and checked."""

from .chat import ChatReply
from .client import Client
from .model_reply import ModelReply
from .reply import Hung, Reply
from .responses import ResponseReply

__all__ = ["ChatReply", "Client", "Hung", "ModelReply", "Reply", "ResponseReply"]
