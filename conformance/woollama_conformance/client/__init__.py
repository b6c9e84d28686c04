"""The client's side of an exchange: raw HTTP that is journalled and checked."""

from .chat import ChatReply
from .client import Client
from .reply import Hung, Reply
from .responses import ResponseReply

__all__ = ["ChatReply", "Client", "Hung", "Reply", "ResponseReply"]
