"""The settings of one generation. None always means that the provider's own default applies."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

from .parts import Native


@dataclass(frozen=True, slots=True)
class ForcedTool:
    """Makes the model call the tool of this name."""

    name: str


ToolChoice: TypeAlias = Literal["auto", "none", "required"] | ForcedTool


@dataclass(frozen=True, slots=True)
class OutputFormat:
    """Asks for an answer in JSON. Without a `schema`, any JSON object will do."""

    schema: Mapping[str, Any] | None = None
    name: str = "answer"
    strict: bool | None = None
    description: str | None = None


@dataclass(frozen=True, slots=True)
class GenParams:
    max_tokens: int | None = None
    temperature: float | None = None
    grammar: Mapping[str, Any] | None = None
    """A JSON Schema that the answer must match. It is short for `format=OutputFormat(schema)`."""
    stream: bool = True
    """False when nobody watches the deltas arrive, so the provider may answer in one piece."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Any other setting, spelled as in an OpenAI chat request: `seed`, `verbosity`, `options`.

    A setting that has a field below is moved there before a dialect sees it.
    """
    _: KW_ONLY
    top_p: float | None = None
    stop: tuple[str, ...] | None = None
    tool_choice: ToolChoice | None = None
    parallel_tool_calls: bool | None = None
    format: OutputFormat | None = None
    effort: str | None = None
    """How hard the model should think: none, minimal, low, medium, high, xhigh or max."""
    effort_is_hint: bool = False
    """True if a model that cannot think should answer anyway. Some clients always send an effort."""
    truncate: bool | None = None
    """True if the client lets the provider drop the start of a prompt that does not fit."""
    native: Native | None = None
    """Settings of one dialect that can change the answer. Another dialect refuses them by name."""
    hints: Native | None = None
    """Settings of one dialect that cannot change the answer. Another dialect drops them."""
    detailed: bool = field(default=False, compare=False)
    """True if the caller also wants the deltas `CallDelta` and `Reasoning`. A model need not send any."""
