"""Varies the settings, the input and the failures of requests to Claude Code and to managed agents."""

import json
from collections.abc import Iterator

from ..actions import Ask, Change, Step
from ..backend_quirks import (
    AGENT_FAILS,
    AGENT_RECOVERS,
    AGENT_REFUSES,
    CLAUDE_FAILS,
    CLAUDE_RECOVERS,
    LOSE_A_BEGINNING,
)
from ..data import Json
from ..scripts import Answer, Call
from .answers import tool_result
from .context import Context, move
from .model_moves import an_ask, recipe_models
from .values import Values

CLAUDE_MODELS = ("claude-code/haiku", "claude-code/sonnet", "claude-code/claude-opus-4-5")
AGENT_MODELS = (
    "claude-agent/haiku",
    "claude-agent/opus",
    "claude-agent/sonnet",
    "claude-agent/claude-opus-4-5",
)
EFFORTS = ("low", "medium", "high", "xhigh", "max")
MOST_TURNS = 8
"""How often Claude may ask its model in a run of a recipe."""
_LIMITS = {"chat": "max_completion_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}


def _settings(values: Values, dialect: str, takes_effort: bool) -> tuple[Json, Json]:
    """Return some settings that an executor can accept, and one that it has to refuse."""

    def effort(level: str) -> Json:
        own = {
            "responses": {"reasoning": {"effort": level}},
            "messages": {"output_config": {"effort": level}},
        }
        return own.get(dialect, {"reasoning_effort": level})

    harmless = values.some(0.3, temperature=1, top_p=1, tools=[])
    refused: list[Json] = [{"temperature": 0}, {"top_p": 0}, {"temperature": values.fraction()}, {"top_k": 5}]
    refused += [effort("minimal" if takes_effort else "low")]
    if dialect != "messages":
        harmless |= values.some(0.3, tool_choice="auto", parallel_tool_calls=False, user="someone")
        function = {"name": "f", "parameters": {"type": "object"}}
        tool = {"type": "function"} | ({"function": function} if dialect == "chat" else function)
        shape = {"type": "json_object"}
        refused += [{"response_format": shape} if dialect == "chat" else {"text": {"format": shape}}]
        refused += [{"tools": [tool]}, {"stop": ["x"]}, {"seed": 0}]
    return harmless | (effort(values.choice(EFFORTS)) if takes_effort else {}), values.choice(refused)


def _with_settings(context: Context, action: Ask, is_agent: bool) -> bool:
    """Add settings to a request, and say whether it will be refused for them."""
    values = context.values
    accepted, refused = _settings(values, action.dialect, takes_effort=not is_agent)
    if values.chance(0.3):
        action.body |= accepted
        action.unusual = True
    if not values.chance(0.12):
        return False
    others: list[Json] = [] if action.recipe else [{"max_output_tokens": 99}, {"store": False}]
    others += [{"instructions": values.text("System")}] if is_agent else []
    action.body |= values.choice([refused, refused, *others])
    action.unusual = True
    return True


def _input(values: Values) -> list[Json]:
    """Return a Responses input that is more than one user's text, or that the CLI may take for a command."""

    def text(role: str, start: str = "") -> Json:
        kind = {"user": "User", "assistant": "Earlier"}.get(role, "System")
        return {"role": role, "content": start + values.text(kind)}

    urls = [
        f"data:image/jpeg;base64,{values.base64('Image')}",
        f"https://images.invalid/{values.serial()}.png",
    ]
    parts = [{"type": "input_image", "image_url": url} for url in values.several(urls, 2)]
    parts += [{"type": "input_text", "text": f"/{values.text('User')}"}] * values.randint(0, 1)
    ids = [values.trace("Call") for _ in range(2)]
    calls = [{"type": "function_call", "call_id": id, "name": "f", "arguments": '{"n":1}'} for id in ids]
    results = [{"type": "function_call_output", "call_id": id, "output": values.text("Result")} for id in ids]
    system = text(values.choice(["system", "developer"]))
    choices = [
        [text("user", values.choice(["/", "-", "@/etc/hostname "]))],
        [{"role": "user", "content": values.sample(parts, len(parts))}],
        [system, text("user")],
        [system, text("system"), text("user")],
        [text("user"), text("assistant"), system, text("user")],
        [text("user"), *calls, *results],
        [text("user"), text("assistant")],
    ]
    return values.choice(choices)


def _for_claude(context: Context, action: Ask) -> bool:
    values, last = context.values, action.answers[-1]
    last.thought = [values.text("Thought")] if values.chance(0.3) else []
    if last.fails or not values.chance(0.5):
        return False
    if action.recipe and not action.through and values.chance(0.25):
        # Only a recipe's run can be stopped at a limit. In a conversation the CLI goes on.
        action.body[_LIMITS[action.dialect]] = values.whole_number()
        last.finish, action.unusual = values.choice(["length", "model_context_window_exceeded", ""]), True
        return False
    quirk = values.choice([*CLAUDE_RECOVERS, *CLAUDE_RECOVERS, *CLAUDE_FAILS])
    params = (context.world.recipe(action.recipe) or {}).get("params", {})
    if quirk == "continues at its limit" and "max_tokens" in params | action.body:
        return False
    action.quirks.append(quirk)
    return quirk in CLAUDE_FAILS or (quirk in LOSE_A_BEGINNING and action.stream)


def _for_an_agent(context: Context, action: Ask, is_first: bool) -> bool:
    values, last = context.values, action.answers[-1]
    action.quirks += values.several(AGENT_RECOVERS, 2) if values.chance(0.5) else []
    if {"no echo", "stream drops"} <= {*action.quirks} or {"no echo", "stream ends"} <= {*action.quirks}:
        action.quirks.remove("no echo")
    if values.chance(0.08):
        refusal = values.choice([each for each in AGENT_REFUSES if "input" in each or "stream" in each])
        action.quirks.append(refusal.replace("the stream", "a session") if is_first else refusal)
        return True
    if not last.fails and not last.calls and values.chance(0.2):
        ending = values.choice([*AGENT_FAILS, "", ""])
        action.quirks += [ending] if ending else []
        last.finish = "" if ending else "content_filter"
        return bool(ending)
    return False


def a_question(values: Values) -> Call:
    """Make the call with which a managed agent asks the user."""
    options = values.some(0.4, options=[values.trace("Option"), ""])
    return Call(tool="ask_user", arguments=json.dumps({"question": values.trace("Question"), **options}))


def vary(context: Context, action: Ask, is_first: bool = False) -> bool:
    """Change a request to an executor in place. Say whether it is now expected to fail."""
    values, is_agent = context.values, str(action.model).startswith("claude-agent")
    has_extras = context.has("extras.executors", "extras.responses")
    if is_agent and not action.answers[-1].fails and values.chance(0.4):
        text = action.answers[-1].text[: values.randint(0, 2)]
        action.answers, action.unusual = [Answer(text=text, calls=[a_question(values)])], True
    if not has_extras:
        return False
    if is_agent and not is_first and values.chance(0.12):
        # If this turn answers a question, the service has closed that question although the turn fails.
        action.answers = [Answer(fails="error event", complaint=values.text("Complaint"))]
    if action.dialect == "responses" and values.chance(0.45 * context.rarity):
        action.body["input"], action.unusual = _input(values), True
    if values.chance(context.rarity) and _with_settings(context, action, is_agent):
        return True
    return _for_an_agent(context, action, is_first) if is_agent else _for_claude(context, action)


def _rounds(context: Context, tools: list[str], count: int) -> list[Answer]:
    values = context.values

    def call() -> Call:
        arguments = json.dumps(values.data("Argument", depth=0))
        return Call(values.choice(tools), arguments, values.trace("Call"), result=tool_result(context))

    return [
        Answer(text=[values.text("Answer")][: values.randint(0, 1)], calls=[call()]) for _ in range(count)
    ]


@move("recipes", "extras.executors", executors=5)
def ask_claude_in_rare_ways(context: Context) -> Iterator[Step]:
    values = context.values
    action = an_ask(context, recipe_models(context, executors=True), plain=True)
    tools = (context.world.recipe(action.recipe) or {}).get("tools")
    if tools and values.chance(0.25):
        action.answers[:-1] = _rounds(context, tools, values.choice([MOST_TURNS - 1, MOST_TURNS]))
        action.unusual = True
    else:
        vary(context, action)
    yield action


@move("recipes", "extras.executors", "extras.hardening", executors=0.6)
def configure_claude(context: Context) -> Iterator[Step]:
    """Add a recipe on Claude with its own settings and the tools of any server, and ask it with others."""
    values = context.values
    params = values.some(0.7, reasoning_effort=values.choice(EFFORTS), max_tokens=values.whole_number())
    table = {
        "inferencer": values.choice(CLAUDE_MODELS),
        "system": values.choice([values.text("System"), values.text("System"), ""]),
        "tools": values.several([tool for tool in context.world.tools() if tool != "box.secret"], 3, least=0),
        "params": params | values.some(0.15, temperature=values.choice([0, 1])),
    }
    change = Change(what="reload", recipes={"claude": table})
    context.world = context.world.after(change)
    yield change
    for _ in range(3):
        vary(context, action := an_ask(context, ["woollama/claude"], plain=True))
        action.unusual = True
        yield action
