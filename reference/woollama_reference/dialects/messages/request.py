"""Reads a client's Messages request into the neutral types. Whatever is wrong raises a 400 that names it."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct
from msgspec.json import encode

from ...errors import checked, invalid
from ...lm import (
    Assistant,
    AssistantPart,
    Conversation,
    ForcedTool,
    GenParams,
    Message,
    Native,
    OutputFormat,
    Part,
    System,
    ToolCall,
    ToolChoice,
    ToolDefinition,
    ToolResult,
    User,
    content_of,
    parts_of,
)
from ...values import Json, Name, present, without
from ..chat.settings import Function, definitions, split_settings
from ..history import joined_text
from .blocks import NAME, as_blocks, decode_call, decode_content, decode_parts, decode_thinking

# These only label a request, or steer billing and caching.
_HINTS = ("cache_control", "metadata", "service_tier")
# These need a beta header, and only save tokens or time. Claude Code always sends `context_management`.
_DROPPED = ("context_management", "diagnostics", "speed")
# Other dialects know these under the same name.
_SHARED = ("top_k", "options", "num_ctx")
_BILLING_LINE = "x-anthropic-billing-header:"
_TOOL_CHANGES = ("tool_addition", "tool_removal")
_BYTES_IN_A_TOKEN = 3.5
_TOKENS_IN_AN_ATTACHMENT = 1600


class _Message(Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[Json]


class _Result(Struct):
    tool_use_id: Name
    content: str | list[Json] | None = None
    is_error: bool | None = None
    status: str | None = None


class _Tool(Struct):
    name: Name
    input_schema: Json
    description: str | None = None
    strict: bool | None = None


class _ToolChoice(Struct):
    type: Literal["auto", "any", "tool", "none"]
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class _Thinking(Struct):
    type: str
    budget_tokens: int | None = None


class _Format(Struct):
    type: Literal["json_schema"]
    schema: Json


class _OutputConfig(Struct, forbid_unknown_fields=True):
    effort: str | None = None
    format: _Format | None = None


class _Request(Struct):
    model: str
    messages: Annotated[list[_Message], Meta(min_length=1)]
    max_tokens: Annotated[int, Meta(ge=0)] | None = None
    system: str | list[Json] | None = None
    stream: bool | None = None
    temperature: int | float | None = None
    top_p: int | float | None = None
    stop_sequences: tuple[str, ...] | None = None
    tools: list[Json] | None = None
    tool_choice: _ToolChoice | None = None
    thinking: _Thinking | None = None
    output_config: _OutputConfig | None = None


class Asked(NamedTuple):
    conversation: Conversation
    params: GenParams
    tools: Sequence[ToolDefinition]


def decode_request(fields: Json) -> Asked:
    request = checked(fields, _Request)
    return Asked(_conversation(request), _params(request, fields), _tools(request))


def _conversation(request: _Request) -> list[Message]:
    # The billing line is for Anthropic. It differs between requests, so it would spoil another's cache.
    system = [
        part
        for part in decode_content(request.system or "", "system")
        if not (isinstance(part, str) and part.startswith(_BILLING_LINE) and "\n" not in part.strip())
    ]
    conversation: list[Message] = [System(joined_text(system))] if system else []
    for at, message in enumerate(request.messages):
        param = f"messages[{at}].content"
        blocks = as_blocks(message.content)
        if message.role == "assistant":
            conversation.append(Assistant(_assistant_parts(blocks, param)))
        elif message.role == "user":
            conversation += _results_then_user(blocks, param)
        elif parts := decode_content([b for b in blocks if b.get("type") not in _TOOL_CHANGES], param):
            _add_system_message(conversation, parts)
    return conversation


def _add_system_message(conversation: list[Message], parts: list[Part]) -> None:
    """Add a system message from among the turns, as Claude Code sends them.

    It becomes part of the user's turn. Many templates refuse it in its place, and moving it to the start
    would change the prompt's beginning on every turn, which spoils the provider's cache.
    """
    if all(isinstance(message, System) for message in conversation):
        conversation.append(System(joined_text(parts)))
        return
    last = conversation[-1]
    said = parts_of(last.content) if isinstance(last, User) else ()
    if isinstance(last, User):
        conversation.pop()
    conversation.append(
        User(content_of([*said, *parts_of(joined_text(["<system>", *parts, "</system>"], "\n"))]))
    )


def _assistant_parts(blocks: list[Json], param: str) -> Iterator[AssistantPart]:
    for at, block in enumerate(blocks):
        if block.get("type") == "tool_use":
            yield decode_call(block, f"{param}[{at}]")
        elif block.get("type") in ("thinking", "redacted_thinking"):
            yield decode_thinking(block, f"{param}[{at}]")
        else:
            yield from decode_parts(block, f"{param}[{at}]")


def _results_then_user(blocks: list[Json], param: str) -> Iterator[Message]:
    parts: list[Part] = []
    has_results = False
    for at, block in enumerate(blocks):
        if block.get("type") != "tool_result":
            parts += decode_parts(block, f"{param}[{at}]")
            continue
        has_results = True
        result = checked(block, _Result, f"{param}[{at}]")
        content = joined_text(decode_content(result.content or "", f"{param}[{at}].content"), "\n")
        yield ToolResult(
            result.tool_use_id, "", content, is_error=result.is_error or result.status == "failed"
        )
    if parts or not has_results:
        yield User(content_of(parts))


def _tools(request: _Request) -> tuple[ToolDefinition, ...]:
    """Define the tools, with those that system messages add or remove. Deferred ones are offered at once."""
    declared = definitions(_function(tool, f"tools[{at}]") for at, tool in enumerate(request.tools or ()))
    known = {tool.name: tool for tool in declared}
    removed: set[str] = set()
    for at, message in enumerate(request.messages):
        for block in message.content if message.role == "system" else ():
            match block:
                case {"type": "tool_addition", "tool": {"definition": dict(definition)}}:
                    [tool] = definitions([_function(definition, f"messages[{at}].content")])
                    known[tool.name] = tool
                    removed.discard(tool.name)
                case {"type": "tool_addition", "tool": {"name": str(name)}}:
                    removed.discard(name)
                case {"type": "tool_removal", "tool": {"name": str(name)}}:
                    removed.add(name)
    return tuple(tool for name, tool in known.items() if name not in removed)


def _function(fields: Json, param: str) -> Function:
    if (kind := fields.get("type")) not in (None, "custom"):
        problem = (
            f"is Anthropic's own tool {str(kind)[:200]!r}, which needs a provider of the messages dialect"
        )
        raise invalid(param, problem)
    tool = checked(fields, _Tool, param)
    return Function(tool.name, tool.description, tool.input_schema, tool.strict)


def _params(request: _Request, fields: Json) -> GenParams:
    output = request.output_config or _OutputConfig()
    choice = request.tool_choice
    effort = _effort(request.thinking, output.effort)
    hints = present({name: fields.get(name) for name in (*_HINTS, "thinking")})
    others = without(fields, *_Request.__struct_fields__, *_HINTS, *_DROPPED, *_SHARED)
    native = {name: value for name, value in others.items() if value not in (None, [])}
    _, extra = split_settings({name: fields[name] for name in _SHARED if name in fields})
    return GenParams(
        max_tokens=request.max_tokens,
        temperature=request.temperature,
        stream=bool(request.stream),
        extra=extra,
        top_p=request.top_p,
        stop=request.stop_sequences or None,
        tool_choice=_tool_choice(choice) if choice else None,
        parallel_tool_calls=False if choice and choice.disable_parallel_tool_use else None,
        format=OutputFormat(output.format.schema, strict=True) if output.format else None,
        effort=effort,
        effort_is_hint=effort is not None,  # Claude Code asks every model to think.
        native=Native(NAME, native) if native else None,
        hints=Native(NAME, hints) if hints else None,
        detailed=True,
    )


def _tool_choice(choice: _ToolChoice) -> ToolChoice:
    if choice.type != "tool":
        return "required" if choice.type == "any" else choice.type
    if not choice.name:
        raise invalid("tool_choice.name", "is required")
    return ForcedTool(choice.name)


def _effort(thinking: _Thinking | None, effort: str | None) -> str | None:
    match thinking:
        case _Thinking("disabled"):
            return "none"
        case _Thinking("enabled", int(budget)) if not effort:
            return "low" if budget < 4096 else "medium" if budget < 16384 else "high"
    return effort


def estimate_tokens(asked: Asked) -> int:
    """Estimate a prompt's tokens from its size, for a provider that cannot count them."""
    texts: list[Any] = [(tool.name, tool.description, tool.parameters) for tool in asked.tools]
    attachments = 0
    for message in asked.conversation:
        for part in message.parts if isinstance(message, Assistant) else parts_of(message.content):
            shown = part.stand_in if isinstance(part, Native) else part
            if isinstance(shown, str):
                texts.append(shown)
            elif isinstance(shown, ToolCall):
                texts.append((shown.name, shown.arguments))
            elif not isinstance(message, Assistant):
                attachments += 1
    return round(len(encode(texts)) / _BYTES_IN_A_TOKEN) + attachments * _TOKENS_IN_AN_ATTACHMENT
