"""Talks to a Messages provider: builds a request for it, and watches a reply that is relayed from it.

If a client's history has lost the thinking before a call, the budget for thinking is left out.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from ...errors import invalid
from ...lm import (
    ERROR_MARK,
    Assistant,
    Content,
    ForcedTool,
    GenParams,
    LmError,
    Reasoning,
    System,
    ToolCall,
    ToolDefinition,
    ToolResult,
)
from ...values import Json, present
from ..base import BadReplyError, Dialect, Fields, Prompt, ReportedError, WholeReplyWatcher, decoded, peek
from ..framing import located_events
from ..history import Turn, one_system_message, results_after_calls
from ..native import native_settings, parts_for
from ..schemas import object_schema
from .blocks import NAME, encode_call, encode_part, own_thinking
from .history import acceptable
from .reader import MessagesReader

DEFAULT_MAX_TOKENS = 32_000
"""The API demands a limit, and thinking counts against it. Every model from Claude 4 on allows this one."""

# What a chat request, a recipe's `params` or `extra_body` may set under Anthropic's own name.
_OWN_SETTINGS = ("cache_control", "inference_geo", "output_config", "stop_sequences", "thinking", "top_k")
# Up to Claude 4.5, a model takes a budget of tokens to think with. Later ones take an effort.
_TAKES_A_BUDGET = re.compile(r"claude-(3-|[a-z]+-4(-[015])?(-20\d{6})?$)")
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}


def request(prompt: Prompt) -> Json:
    params = prompt.params
    own = native_settings(params, NAME, takes=_OWN_SETTINGS)
    turns = list(results_after_calls(one_system_message(prompt.conversation)))
    systems = [turn for turn in turns if isinstance(turn, System)]
    max_tokens = DEFAULT_MAX_TOKENS if params.max_tokens is None else params.max_tokens
    thinking, effort = _thinking(prompt.model, params, max_tokens)
    messages = acceptable(_messages(turn for turn in turns if not isinstance(turn, System)))
    output_config = present({"effort": effort, "format": _format(params)})
    # Writing to the cache costs extra, so it is asked for only where another turn is likely.
    goes_on = prompt.tools or any(isinstance(turn, Assistant) for turn in turns)
    body = {
        "system": [block for system in systems for block in _blocks(system.content)] or None,
        "temperature": params.temperature,
        "top_p": params.top_p,
        "stop_sequences": params.stop or None,
        "tools": list(map(_tool, prompt.tools)) or None,
        "tool_choice": _tool_choice(params, has_tools=bool(prompt.tools)),
        "thinking": thinking,
        "cache_control": {"type": "ephemeral"} if goes_on else None,
        **own,
        "output_config": output_config | own.get("output_config", {}) or None,
        "model": prompt.model,
        "messages": messages,
        "max_tokens": max_tokens,
        "stream": True,  # Anthropic advises it for any long answer, since a silent connection may be cut.
    }
    match body["thinking"]:
        case {"type": "enabled"} if _has_lost_its_thinking(messages):
            del body["thinking"]
    return present(body)


def _has_lost_its_thinking(messages: list[Json]) -> bool:
    """Tell whether the model is in a tool loop that does not begin with its thinking.

    A model that takes a budget refuses to think in such a loop. It thinks again after the next question.
    """
    opening = None
    for turn, results in reversed(list(pairwise(messages))):
        if turn["role"] == "assistant":
            if results["content"][0]["type"] != "tool_result":
                break
            opening = turn["content"][0]["type"]
    return opening not in (None, "thinking", "redacted_thinking")


def _messages(turns: Iterable[Turn]) -> list[Json]:
    """Write the turns, so that roles alternate and all results of one turn are in one message."""
    messages: list[Json] = []
    for turn in turns:
        role = "assistant" if isinstance(turn, Assistant) else "user"
        if isinstance(turn, Assistant):
            blocks = list(_assistant_blocks(turn))
        else:
            blocks = [_result(turn)] if isinstance(turn, ToolResult) else _blocks(turn.content)
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    return messages


def _blocks(content: Content) -> list[Json]:
    """Write content as blocks, without the blank text that Anthropic refuses."""
    return [
        encode_part(part) for part in parts_for(content, NAME) if not isinstance(part, str) or part.strip()
    ]


def _assistant_blocks(turn: Assistant) -> Iterator[Json]:
    for part in turn.parts:
        if isinstance(part, ToolCall):
            yield _call(part)
        elif not isinstance(part, Reasoning):
            yield from _blocks((part,))
        elif block := own_thinking(part):
            yield block


def _call(call: ToolCall) -> Json:
    try:
        return encode_call(call)
    except LmError:
        return encode_call(call.presentable())


def _result(result: ToolResult) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id}
    if content := _blocks(result.content) or _blocks(ERROR_MARK if result.is_error else ""):
        block["content"] = content
    if result.is_error:
        block["is_error"] = True
    return block


def _tool(tool: ToolDefinition) -> Json:
    fields: Json = {"name": tool.name, "input_schema": object_schema(tool.parameters)}
    if tool.description:
        fields["description"] = tool.description
    if tool.strict:
        fields["strict"] = True
    return fields


def _tool_choice(params: GenParams, has_tools: bool) -> Json | None:
    choice = params.tool_choice
    one_at_a_time = params.parallel_tool_calls is False and choice != "none"
    if choice in (None, "auto", "none") and not (has_tools and (choice or one_at_a_time)):
        return None
    if isinstance(choice, ForcedTool):
        fields: Json = {"type": "tool", "name": choice.name}
    else:
        fields = {"type": "any" if choice == "required" else choice or "auto"}
    return fields | ({"disable_parallel_tool_use": True} if one_at_a_time else {})


def _thinking(model: str, params: GenParams, max_tokens: int) -> tuple[Json | None, str | None]:
    """Turn an effort into Anthropic's two settings: `thinking`, and the effort in `output_config`."""
    if params.effort is None:
        return None, None
    if params.effort == "none":
        return {"type": "disabled"}, None
    if _TAKES_A_BUDGET.search(model):
        budget = min(_BUDGETS.get(params.effort, max_tokens), max_tokens * 3 // 4)
        return {"type": "enabled", "budget_tokens": max(budget, _BUDGETS["minimal"])}, None
    # The default display would hide the text of the thinking.
    thinking = {"type": "adaptive", "display": "summarized"}
    return thinking, "low" if params.effort == "minimal" else params.effort


def _format(params: GenParams) -> Json | None:
    if not isinstance(params.extra.get("output_config", {}), dict):
        raise invalid("output_config", "must be an object")
    if params.format is None:
        return None
    if params.format.schema is None:
        raise invalid("response_format", "(or `text.format`) needs a schema: Messages has no plain JSON mode")
    return {"type": "json_schema", "schema": _closed(dict(params.format.schema))}


def _closed(schema: Any) -> Any:
    """Forbid further properties wherever a schema leaves them open, as Anthropic demands of an output."""
    if isinstance(schema, list):
        return list(map(_closed, schema))
    if not isinstance(schema, dict):
        return schema
    closed = dict(schema)
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs", "definitions") and isinstance(value, dict):
            # These keys are the user's names, and one of them may look like a keyword.
            closed[keyword] = {name: _closed(each) for name, each in value.items()}
        elif keyword not in ("const", "enum"):
            closed[keyword] = _closed(value)
    is_open = schema.get("type") == "object" and "properties" in schema
    return {"additionalProperties": False} | closed if is_open else closed


class _Typed(Struct):
    type: str = ""
    content: Raw = Raw()


_TYPED = Decoder(_Typed)


class _Watcher(WholeReplyWatcher):
    """Passes the provider's bytes on. A stream is whole only if it has a `message_stop`."""

    def check(self, data: bytes) -> None:
        super().check(data)
        if not decoded(data, _TYPED).content:
            raise BadReplyError("sent a reply with no content", data)

    def relay(self, block: bytes) -> Iterator[bytes]:
        if b"error" in block:
            for start, name, data in located_events(block, b"error"):
                if name == b"error" or decoded(data, _TYPED).type == "error":
                    yield block[:start]
                    raise ReportedError(data)
        if b"message_stop" in block:
            stops = located_events(block, b"message_stop")
            self.closed = any(decoded(data, _TYPED).type == "message_stop" for _, _, data in stops)
        yield block


def _for_relay(fields: Fields) -> Fields:
    messages = peek(fields, "messages")
    if isinstance(messages, list) and (cleaned := acceptable(messages)) != messages:
        return {**fields, "messages": cleaned}
    return fields


def _runs_tools(fields: Fields) -> bool:
    return bool(peek(fields, "mcp_servers") or peek(fields, "container"))


DIALECT = Dialect(
    NAME,
    "messages",
    request,
    MessagesReader,
    _Watcher,
    for_relay=_for_relay,
    has_effects=_runs_tools,
    runs_tools=_runs_tools,
)
COUNTING = replace(DIALECT, route="messages/count_tokens", watcher=WholeReplyWatcher)
"""Relays a request to count tokens, which has the same form."""
