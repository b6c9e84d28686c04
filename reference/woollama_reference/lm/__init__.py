"""The provider-neutral model interface. Standard library only, no I/O."""

from .errors import LmConfigError, LmError
from .messages import Assistant, Content, Conversation, Event, Image, Message, Part, System, ToolResult, User
from .model import Finish, GenParams, LanguageModel, ModelDelta, ModelStream, Outcome, Text, Usage, joined
from .tools import ToolCall, ToolDefinition, distinct_tools

__all__ = [
    "Assistant",
    "Content",
    "Conversation",
    "Event",
    "Finish",
    "GenParams",
    "Image",
    "LanguageModel",
    "LmConfigError",
    "LmError",
    "Message",
    "ModelDelta",
    "ModelStream",
    "Outcome",
    "Part",
    "System",
    "Text",
    "ToolCall",
    "ToolDefinition",
    "ToolResult",
    "Usage",
    "User",
    "distinct_tools",
    "joined",
]
