"""Moves for what a router knows of its providers: which refusals it can avoid, and which API takes what."""

from collections.abc import Iterable, Iterator
from functools import wraps

from msgspec.structs import replace

from ..actions import Ask, Request, Step
from ..data import Json, without
from ..scripts import Answer
from .asks import AskMaker
from .chat_requests import ollamas_fields
from .context import Context, Maker, move
from .model_moves import models, recipe_models, recipes_without_tools
from .values import Values
from .worlds import model_ids

CLAUDES = [
    "claude-3-7-sonnet-latest",
    "claude-sonnet-4-20250514",
    "claude-opus-4-0",
    "claude-opus-4-1-20250805",
    "claude-haiku-4-5",
    "claude-sonnet-4-5-20250929",
    "anthropic/claude-opus-4-5",
    "claude-sonnet-4-6",
    "claude-opus-4-7",
    "claude-opus-5",
]
"""Up to 4.5 a model thinks within a budget, which has to fit below the token limit."""
SHARES = {"chat": 9, "messages": 6, "ollama": 3, "responses": 2}
"""How often each dialect is the provider's. Chat providers have the most quirks."""
THINKING = {"reasoning_effort", "max_tokens"}
TOO_LONG = [
    "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
    "Your input exceeds the context window of this model.",
    "the request exceeds the available context size, try increasing it",
    "prompt is too long: 200001 tokens > 200000 maximum",
]
"""The errors for a long prompt, in the words of OpenAI, vLLM, llama.cpp and Anthropic."""
TOO_LONG_FOR_OLLAMA = [
    "the input length exceeds the context length",
    "the prompt is longer than the available context size",
]


def mostly_for_two_routers(make: Maker) -> Maker:
    """Make a move rare where only the model judges, since the model checks little of it."""

    @wraps(make)
    def perhaps(context: Context) -> Iterable[Step]:
        return make(context) if context.values.chance(context.rarity**3) else ()

    return perhaps


def _maker(context: Context, model: str, focus: set[str], *dialects: str) -> AskMaker:
    """Return a maker for one of these dialects, or for any if the target has none of them."""
    possible = context.dialects_for(model)
    maker = AskMaker(
        context, context.values.choice([d for d in dialects if d in possible] or possible), model
    )
    maker.focus = focus
    return maker


def _refusal(complaint: str, status: int = 400) -> Answer:
    return Answer(fails=f"status {status}", complaint=complaint, until_amended=True)


def _about_a_setting(values: Values, model: str, limit: int) -> Answer:
    """Refuse a setting as a real provider does. The request may or may not have that setting."""
    most = values.choice([limit - 1, limit - 1, limit // 2, limit, limit + 1, 0])
    complaints = [
        f'"{model}" does not support thinking',
        "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
        "Reasoning is not enabled for this model",
        "output_config.effort: Extra inputs are not permitted",
        f"The model {model} does not take images",
        f"max_tokens is too large: {limit}. This model supports at most {most} completion tokens.",
        f"`max_completion_tokens` must be less than or equal to `{most}`",
        f"max_tokens: {limit} > {most}, which is the maximum allowed number of output tokens",
        *["Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."] * 2,
    ]
    return _refusal(
        f"{values.choice(complaints)} {values.trace('Complaint')}",
        values.choice([400] * 5 + [422, 422, 403, 500]),
    )


@move("translation", routes=18)
@mostly_for_two_routers
def vary_much_at_once(context: Context) -> Iterator[Step]:
    """Send a request full of variations, mostly on a translated route, and answer with several quirks.

    Left to chance, a quirk of calls would seldom meet all that it needs: its dialect, tools and a stream.
    """
    values, world = context.values, context.world
    (wanted,) = values.choices(list(SHARES), list(SHARES.values()))
    direct = [id for id in model_ids(world, context.features) if world.dialect_of(id) == wanted]
    recipes = recipes_without_tools(context, wanted)
    # Only a recipe makes a router read and write again what it would otherwise relay.
    if recipes and values.chance(0.3):
        model, keeps_the_dialect = values.choice(recipes), values.chance(0.85)
    else:
        model, keeps_the_dialect = values.choice(direct or ["fake/m"]), values.chance(0.15)
    possible = context.dialects_for(model)
    fitting = [each for each in possible if (each == wanted) == keeps_the_dialect]
    maker = AskMaker(context, values.choice(fitting or possible), model)
    maker.is_eager, maker.needs_tools = True, values.chance(0.7)
    yield maker.ask()


@move("translation", routes=2.5, recipes=0.5)
@mostly_for_two_routers
def meet_a_model_that_refuses_a_setting(context: Context) -> Iterator[Step]:
    values = context.values
    model = values.choice(
        recipe_models(context) if context.world.recipes and values.chance(0.2) else models(context)
    )
    if context.has("woollama.config") and model.endswith("/m") and values.chance(0.4):
        model += "-thinking"  # An error that names this model is not for that reason about thinking.
    maker = _maker(context, model, THINKING, "messages", "messages", "responses", "chat")
    action = maker.ask(history=False, plain=True)
    limit = maker.prompt.settings.max_tokens or 4096
    refusals = [
        _about_a_setting(values, maker.upstream.partition("/")[2], limit)
        for _ in range(values.choice([1, 1, 2, 3]))
    ]
    yield replace(action, answers=[*refusals, *action.answers], unusual=True)
    if values.chance(0.2):
        yield replace(action, unusual=True)  # What was corrected for one request must not stick.


@move("translation", "woollama.config", "provider.messages", routes=1.5)
@mostly_for_two_routers
def let_claude_think(context: Context) -> Iterator[Step]:
    values = context.values
    focus = THINKING | values.choice([set(), {"tool_history", "earlier_reasoning"}, {"tool_history"}])
    maker = _maker(context, f"fake-messages/{values.choice(CLAUDES)}", focus, "chat", "responses")
    maker.shuns = {"temperature", "top_p", "tool_choice"}
    action = maker.ask(plain=True)
    for name in action.body.keys() & {"max_tokens", "max_completion_tokens", "max_output_tokens"}:
        action.body[name] = values.choice([1025, 1400, 2800, 11_000, 21_000, 64_000])
    yield replace(action, unusual=True)


@move("extras.ollama", "woollama.config", "client.chat", routes=1.5)
@mostly_for_two_routers
def ask_ollama_for_one_thing(context: Context) -> Iterator[Step]:
    """Give a chat request one field that Ollama's /v1 would ignore. With two, either could hide the other."""
    values = context.values
    tools = {"tools": [{"type": "function", "function": {"name": "f"}}]}
    fields: Json = ollamas_fields(values) | {
        "options": [{}, {"num_ctx": None}, {"seed": 0}],
        "max_completion_tokens": [values.whole_number()],
        "logit_bias": [{}, {"50256": 0}],
        "web_search_options": [{}],
        "tool_choice": ["auto", "none", "required"],
        "parallel_tool_calls": [False, True],
    }
    for name in values.sample([*fields, "tool_choice", "parallel_tool_calls", "options"], 2):
        body = {"messages": [{"role": "user", "content": values.text("User")}], **values.some(0.6, **tools)}
        body[name] = None if values.chance(0.15) else values.choice(fields[name])
        yield Ask(model="ollama/m", body=body, stream=values.chance(0.5), unusual=True)


@move("extras.ollama", "woollama.config", routes=0.5)
@mostly_for_two_routers
def outgrow_ollamas_context(context: Context) -> Iterator[Step]:
    """Let Ollama find prompts too long. The size that a router then chooses lasts, so the model is new."""
    values = context.values
    model = f"ollama/{values.trace('Model')}"
    for name in (model, model, *values.several([model, f"{model}:2"], 1, least=0)):
        maker = _maker(context, name, set(), "messages", "responses", "chat")
        action = maker.ask(history=False, plain=True)
        body = without(action.body, *(["options", "num_ctx"] if values.chance(0.8) else []))
        if action.dialect == "chat":
            body["keep_alive"] = "5m"
            _make_longer(body, values)
        refusals = [
            _refusal(values.choice(TOO_LONG_FOR_OLLAMA)) for _ in range(values.choice([0, 1, 1, 1, 2, 4, 5]))
        ]
        yield replace(action, body=body, answers=[*refusals, *action.answers], unusual=True)


def _make_longer(body: dict[str, object], values: Values) -> None:
    """Add 13 kB of text, of tools or of an image. Only the first two take room in the context."""
    filler = "word " * 2600
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{'QUJD' * 3300}"}}
    longer: list[dict[str, object]] = [
        {"messages": [{"role": "user", "content": values.text("User") + filler}]},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": values.text("User")}, image]}]},
        {"tools": [{"type": "function", "function": {"name": "long", "description": filler}}]},
        {"truncate": True},
    ]
    body |= values.choice(longer)


@move("client.responses", "extras.responses", routes=0.8, recipes=0.2)
def overflow_the_context(context: Context) -> Iterator[Step]:
    """Send a history that the provider finds too long. Mostly, the router is allowed to shorten it."""
    values = context.values
    if "responses" not in context.dialects_for(model := values.choice(models(context))):
        return
    items: list[dict[str, str]] = []
    for _ in range(values.randint(1, 8)):
        items.append({"role": "user", "content": values.text("User")})
        if values.chance(0.4):
            call = {"call_id": values.trace("Call")}
            items.append({"type": "function_call", "name": "f", "arguments": "{}", **call})
            items.append({"type": "function_call_output", "output": values.text("Result"), **call})
        items.append({"role": "assistant", "content": values.text("Earlier")})
    for _ in range(values.randint(1, 3)):
        place = values.choice([at for at, item in enumerate(items) if "role" in item])
        items.insert(
            place, {"role": values.choice(["system", "developer"]), "content": values.text("System")}
        )
    truncation = values.choice([{"truncation": "auto"}] * 4 + [{"truncation": "disabled"}, {}])
    body = {"input": [*items, {"role": "user", "content": values.text("User")}], **truncation}
    # Ollama's own words would make the router choose a larger context for this model, from now on.
    complaint = TOO_LONG[1] if context.world.dialect_of(model) == "ollama" else values.choice(TOO_LONG)
    refusal = _refusal(complaint, values.choice([400, 400, 413]))
    if values.chance(0.2):
        # Neither is a reason to try again: another mistake, or a failure after the answer has begun.
        late = Answer(text=[values.text("Answer")], fails="error event", fails_after=-1, until_amended=True)
        late.error = {"error": {"message": complaint, "code": 400}}
        refusal = values.choice([_refusal(values.text("Complaint")), _refusal(complaint, 500), late])
    elif body.get("truncation") == "auto":
        refusal = replace(refusal, until_amended=False, until_shortened=True)
    answers = [*[refusal] * values.randint(1, 2), Answer(text=[values.text("Answer")])]
    yield Ask(
        dialect="responses",
        model=model,
        body=body,
        answers=answers,
        stream=refusal.fails_after is not None or values.chance(0.4),
        unusual=True,
    )


@move("client.messages", "translation", "woollama.config", routes=1, lists=1)
@mostly_for_two_routers
def count_tokens(context: Context) -> Iterator[Step]:
    values = context.values
    model = values.choice(
        recipe_models(context) if context.world.recipes and values.chance(0.25) else models(context)
    )
    asked = AskMaker(context, "messages", model).ask()
    yield Request(
        method="POST",
        path="/v1/messages/count_tokens" + values.choice(["", "?beta=true"]),
        body={"model": model, **without(asked.body, "max_tokens")},
        headers={**asked.headers, "anthropic-version": "2023-06-01"},
        reply={"input_tokens": values.choice([0, values.whole_number()])},
        answer=Answer(fails="status 429", complaint=values.text("Complaint"))
        if values.chance(0.15)
        else None,
        unusual=True,
    )
