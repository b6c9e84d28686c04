"""Plays an agent: it sends each answer back with results for its calls, for several rounds.

Only here does a router meet its own signatures again. The agent may keep all of an answer or only its text
and calls, and may change its model between two rounds.
"""

import json
from collections.abc import Iterator

from msgspec.structs import replace

from woollama_fixtures.prompts import Message, Prompt, Reasoning, Text, ToolCall, ToolResult

from ...dialects import CLIENT_DIALECTS
from ..actions import Ask, Step
from ..data import Json
from ..scripts import Answer
from ..traces import TRACE
from .asks import AskMaker
from .context import Context, move
from .model_moves import models, recipes_without_tools
from .provider_moves import CLAUDES, mostly_for_two_routers
from .worlds import model_ids

HISTORY = {"chat": "messages", "messages": "messages", "responses": "input"}


@move(routes=2.5)
@mostly_for_two_routers
def work_as_an_agent(context: Context) -> Iterator[Step]:
    values = context.values
    model = values.choice(models(context))
    recipes = recipes_without_tools(context, context.world.dialect_of(model))
    is_claude = context.has("woollama.config", "provider.messages", "translation") and values.chance(0.2)
    if is_claude:
        model = f"fake-messages/{values.choice(CLAUDES)}"
    elif recipes and values.chance(0.35):
        model = values.choice(recipes)
    if not (dialects := [each for each in context.dialects_for(model) if each in HISTORY]):
        return
    maker = AskMaker(context, dialect := values.choice(dialects), model)
    maker.needs_tools = True
    if is_claude:
        # Whether Claude may go on thinking depends on what became of its earlier thoughts.
        maker.focus, maker.shuns = {"reasoning_effort"}, {"temperature", "top_p", "tool_choice", "max_tokens"}
    action = maker.ask(history=values.chance(0.3), plain=True)
    tools, key = [tool.name for tool in maker.prompt.functions], HISTORY[dialect]
    if not tools or not isinstance(action.body[key], list):
        yield action
        return
    keeps_everything = values.chance(0.5 if dialect == "chat" else 0.85)
    for _ in range(values.randint(1, 3)):
        answer = _calling_answer(maker, tools)
        yield (action := replace(action, name=context.name(), answers=[answer], unusual=True))
        rebuilt = _without_signatures(answer, with_reasoning=dialect == "chat" and values.chance(0.4))
        turn = _as_received(action) if keeps_everything else _written(dialect, [rebuilt])
        results = [
            Message("tool", [ToolResult(str(call.id), [Text(values.text("Result"))])])
            for call in answer.calls
        ]
        more = [Message.of("user", values.text("User"))] * values.chance(0.2)
        history = [*action.body[key], *turn, *_written(dialect, [*results, *more])]
        action = replace(action, name="", body=action.body | {key: history})
        if values.chance(0.5):
            yield _nearly(action, context)
    yield replace(action, answers=[Answer(text=[values.text("Answer")])])


def _calling_answer(maker: AskMaker, tools: list[str]) -> Answer:
    answer = maker.calling_answer(tools, maker.prompt)
    if maker.values.chance(0.7 * maker.context.rarity):
        calls, answer.calls = answer.calls, []
        # The agent names the calls by their ids, so they get no quirk that could change those.
        maker.add_styles(answer, maker.prompt)
        answer.calls, answer.finish = calls, ""
        more = ["chat: own fields in the last fragment", "messages: redacted thinking"]
        answer.style += [name for name in more if maker.values.chance(0.3)]
    return answer


def _written(dialect: str, messages: list[Message]) -> list[Json]:
    written: list[Json] = CLIENT_DIALECTS[dialect].write(Prompt(messages))[HISTORY[dialect]]
    return written


def _without_signatures(answer: Answer, with_reasoning: bool) -> Message:
    calls = [ToolCall(str(call.id), call.tool, call.parsed) for call in answer.calls]
    thought = [Reasoning("".join(answer.thought))] * with_reasoning
    return Message.of("assistant", *thought, *filter(None, ["".join(answer.text)]), *calls)


def _as_received(action: Ask) -> list[Json | str]:
    """Refer to the whole turn in the reply to this action."""
    if action.dialect == "chat":
        return [f"${action.name}.choices.0.{'delta' if action.stream else 'message'}"]
    if action.dialect == "messages":
        return [{"role": "assistant", "content": f"${action.name}.content"}]
    return [f"${action.name}.output"]


def _nearly(action: Ask, context: Context) -> Ask:
    """Return the same request to another model, or with one text changed.

    Signed reasoning belongs to one dialect. Where a router remembers it, it also belongs to one history.
    """
    values = context.values
    action = replace(action, answers=[Answer(text=[values.text("Answer")])])
    is_remembered = action.dialect == "chat"
    kind = values.choice(["", "User", "User", "Result", "System"]) if is_remembered else ""
    text = json.dumps(action.body)
    if traces := [each for each in TRACE.findall(text) if kind and each.startswith(kind)]:
        return replace(action, body=json.loads(text.replace(traces[0], values.trace(kind))))
    # A router that relays the request has to find its own signatures in it too.
    relayed = [
        id
        for id in model_ids(context.world, context.features)
        if context.world.dialect_of(id) == action.dialect
    ]
    candidates = relayed if values.chance(0.5) else models(context)
    others = [each for each in candidates if action.dialect in context.dialects_for(each)]
    return replace(action, model=values.choice(others or [action.model]))
