"""What flows through a pipeline that has an LmStage in it."""

from dataclasses import dataclass
from typing import Literal

from .errors import LmError
from .messages import Message


@dataclass(frozen=True, slots=True)
class Transcript:
    """All that a speaker has said so far in this turn."""

    speaker: Literal["user", "assistant"]
    text: str
    final: bool = True


@dataclass(frozen=True, slots=True)
class Context:
    """A message for the model to know of, without answering it."""

    message: Message


@dataclass(frozen=True, slots=True)
class Respond:
    """A message for the model to answer."""

    message: Message


@dataclass(frozen=True, slots=True)
class Interrupt:
    pass


@dataclass(frozen=True, slots=True)
class GenerationStarted:
    pass


@dataclass(frozen=True, slots=True)
class GenerationFinished:
    pass


@dataclass(frozen=True, slots=True)
class GenerationFailed:
    """Takes the place of the rest of a reply. The stage carries on."""

    error: LmError
