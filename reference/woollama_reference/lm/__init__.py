"""The provider-neutral model interface. Standard library only, no I/O."""

from .errors import LmConfigError, LmError
from .frames import (
    Context,
    GenerationFailed,
    GenerationFinished,
    GenerationStarted,
    Interrupt,
    Respond,
    Transcript,
)
from .messages import Assistant, Content, Conversation, Event, Image, Message, Part, System, ToolResult, User
from .model import Finish, GenParams, LanguageModel, ModelDelta, ModelStream, Outcome, Text, Usage, joined
from .stage import LmStage
from .tools import ToolCall, ToolDefinition, distinct_tools

__all__ = [
    "Assistant",
    "Content",
    "Context",
    "Conversation",
    "Event",
    "Finish",
    "GenParams",
    "GenerationFailed",
    "GenerationFinished",
    "GenerationStarted",
    "Image",
    "Interrupt",
    "LanguageModel",
    "LmConfigError",
    "LmError",
    "LmStage",
    "Message",
    "ModelDelta",
    "ModelStream",
    "Outcome",
    "Part",
    "Respond",
    "System",
    "Text",
    "ToolCall",
    "ToolDefinition",
    "ToolResult",
    "Transcript",
    "Usage",
    "User",
    "distinct_tools",
    "joined",
]
