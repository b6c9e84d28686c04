"""Moves that ask models, recipes and executors, and that read lists."""

import base64
import struct
from collections.abc import Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from ...routes import Route
from ...routes.traits import traits_of_prompt, traits_of_turn
from ..actions import Again, Ask, Mcp, Overlap, Request, Step, prompt_of
from ..data import Json, without
from ..scripts import Answer
from . import failures, worlds
from .asks import AskMaker
from .context import Context, move
from .fields import Types, with_a_mistake
from .schemas import may_be_reshaped

Repeatable = TypeVar("Repeatable", Ask, Request, Mcp)

MOST_DRAWS = 4
UNKNOWN_MODELS: list[Any] = [
    "nobody/m",
    "woollama/nothing",
    "m",
    "fake/",
    "/m",
    "",
    None,
    7,
    "together/m",
    "FAKE/m",
]


def models(context: Context) -> list[str]:
    """Return the models of one provider's dialect, so that each dialect is asked equally often."""
    ids = [id for id in worlds.model_ids(context.world, context.features) if context.dialects_for(id)]
    dialect = context.values.choice(sorted({context.world.dialect_of(id) for id in ids}))
    return [id for id in ids if context.world.dialect_of(id) == dialect]


def recipe_models(context: Context, executors: bool = False) -> list[str]:
    names = [*context.world.recipes, *context.world.patterns]
    return [f"woollama/{name}" for name in names if (name in worlds.CLAUDE_RECIPES) == executors]


def recipes_without_tools(context: Context, dialect: str) -> list[str]:
    """Return the recipes that take a client's tools, and that run on a provider of this dialect."""
    world, found = context.world, []
    for model in recipe_models(context) if context.has("recipes", "extras.recipes") else []:
        recipe = world.recipe(model.removeprefix("woollama/")) or {}
        if not recipe.get("tools") and world.dialect_of(recipe["inferencer"]) == dialect:
            found.append(model)
    return found


def an_ask(context: Context, choices: list[str], plain: bool = False, dialect: str = "") -> Ask:
    def draw() -> Ask:
        model = context.values.choice(choices)
        client = dialect or context.values.choice(context.dialects_for(model))
        return AskMaker(context, client, model).ask(plain=plain)

    return context.coverage.steer(draw)


def repeatable(context: Context, action: Repeatable) -> Repeatable:
    context.repeatable.append(named := replace(action, name=context.name()))
    return named


def variables(context: Context) -> Json:
    values = context.values
    return {
        name: values.choice([values.text("Value"), values.text("Value"), "{{tone}}", "", 0, False, 7])
        for name in values.several(["who", "tone", "n_1", "unused"], 3, least=0)
    }


@move(routes=7, recipes=1, lists=2, changes=3)
def ask_a_model(context: Context) -> Iterator[Step]:
    yield repeatable(context, an_ask(context, models(context)))


@move("recipes", recipes=10, changes=6)
def ask_a_recipe(context: Context) -> Iterator[Step]:
    yield repeatable(context, an_ask(context, recipe_models(context)))


def _through(context: Context, way: Any, choices: list[str]) -> Ask:
    action = an_ask(context, choices, plain=context.values.chance(0.8), dialect="chat")
    kept = (
        ("messages",)
        if way == "mcp"
        else ("messages", "temperature", "top_p", "max_tokens", "seed", "options")
    )
    body = {key: value for key, value in action.body.items() if key in kept}
    if not context.world.recipe(action.recipe).get("tools"):  # type: ignore[union-attr]
        action.answers[-1].calls = []
    has_variables = way == "pattern" or context.has("extras.mcp")
    return replace(
        action, through=way, body=body, headers={}, variables=variables(context) if has_variables else {}
    )


@move("recipes", recipes=4, lists=2, changes=1)
def run_a_pattern(context: Context) -> Iterator[Step]:
    action = _through(context, "pattern", recipe_models(context))
    own = context.world.dialect_of(context.world.recipe(action.recipe)["inferencer"])  # type: ignore[index]
    others = [
        id for id in worlds.model_ids(context.world, context.features) if context.world.dialect_of(id) == own
    ]
    if context.values.chance(0.25):
        action.inferencer = context.values.choice(others)
    yield repeatable(context, action)


@move("recipes", "mcp.chat", "mcp.clients", recipes=4, changes=1)
def call_the_chat_tool(context: Context) -> Iterator[Step]:
    action = _through(context, "mcp", recipe_models(context))
    yield repeatable(context, replace(action, client=mcp_client(context)))


def mcp_client(context: Context) -> str:
    # Most servers have a handshake, which a stateless client can use only by translation.
    stateless = "mcp.stateless", "mcp.translation"
    rarer = {"stateless": stateless, "sse": ("mcp.sse",), "older": ("mcp.details",)}
    return context.values.choice(
        ["first", "first", "second", *(n for n, f in rarer.items() if context.has(*f))]
    )


@move("recipes", executors=4)
def ask_claude(context: Context) -> Iterator[Step]:
    choices = recipe_models(context, executors=True)
    ways = ["", "", "pattern", *["mcp"] * context.has("mcp.chat", "mcp.clients")]
    way = context.values.choice(ways)
    yield repeatable(context, _through(context, way, choices) if way else an_ask(context, choices))


@move(routes=0.4, recipes=0.5)
def ask_for_an_unknown_model(context: Context) -> Iterator[Step]:
    if context.has("woollama.config"):
        action = an_ask(context, models(context), plain=True)
        yield replace(action, model=context.values.choice(UNKNOWN_MODELS), unusual=True)


@move(routes=2, recipes=4, lists=2, changes=5, mcp=1, conversations=2, executors=1)
def repeat_an_action(context: Context) -> Iterator[Step]:
    if not context.repeatable:
        return
    action, ways = context.values.choice(context.repeatable), [""]
    if isinstance(action, Ask) and action.unusual and context.rarity == 1 and context.values.chance(0.4):
        # Nearly all requests of such a session are unusual, and those can only be repeated as they are.
        yield from _ask_in_every_way(context, action.model)
        return
    if isinstance(action, Ask) and not action.unusual:
        ways += ["stream", "stream", *_other_dialects(context, action)]
    yield Again(of=action.name, way=context.values.choice(ways))


def _ask_in_every_way(context: Context, model: str) -> Iterator[Step]:
    """Make a usual request, and repeat it with streaming switched and in each other dialect."""
    drawn = (an_ask(context, [model], plain=True) for _ in range(MOST_DRAWS))
    if usual := next((each for each in drawn if not each.unusual), None):
        yield (action := repeatable(context, usual))
        yield from (Again(of=action.name, way=way) for way in ["stream", *_other_dialects(context, action)])


def _other_dialects(context: Context, action: Ask) -> Iterator[str]:
    prompt = prompt_of(action.dialect, action.body)
    if action.through or "options" in action.body or not prompt:
        return
    must_relay = any(may_be_reshaped(dict(tool.parameters or {})) for tool in prompt.functions)
    for dialect in context.dialects_for(action.model):
        maker = AskMaker(context, dialect, action.model)
        asked, answered = traits_of_prompt(prompt), traits_of_turn(action.script[-2].as_turn())
        route, first = maker.route, Route(action.dialect, maker.route.provider, maker.route.recipe)
        is_claimed = (
            not context.has("woollama.config") or route.extra_features(asked | answered) <= context.features
        )
        if (
            dialect != action.dialect
            and (route.may_relay or not must_relay)
            and route.can_ask(asked)
            and is_claimed
            and route.can_answer(answered)
            and first.can_answer(answered)
        ):
            yield dialect


@move(routes=0.7, recipes=2)
def race_two_requests(context: Context) -> Iterator[Step]:
    """Hold one request at its provider or in a tool, while another client asks the same model."""
    values = context.values
    choices = recipe_models(context) if context.world.recipes and values.chance(0.7) else models(context)
    first = an_ask(context, choices, plain=True)
    second = an_ask(context, [first.model] if values.chance(0.7) else choices, plain=True)
    in_a_tool = len(first.answers) > 1 and values.chance(0.5)
    yield Overlap(
        first=first,
        second=second,
        held_by="tool" if in_a_tool else "provider",
        disconnects=not in_a_tool and values.chance(0.3),
    )


@move("client.models", lists=2, changes=2)
def list_the_models(context: Context) -> Iterator[Step]:
    # Another gateway lists what its own file names.
    if context.has("woollama.config"):
        one = context.values.choice([*recipe_models(context), *models(context), "nobody/m"])
        yield (
            Request(path="/v1/models")
            if context.values.chance(0.6)
            else Request(path=f"/v1/models/{one}", unusual=True)
        )


@move("woollama.config", lists=4, recipes=1, changes=2)
def read_patterns_and_tools(context: Context) -> Iterator[Step]:
    values = context.values
    name = values.choice([*context.world.recipes, *context.world.patterns, "nothing"])
    body = {"input": values.text("User"), **values.some(0.8, variables=variables(context))}
    render = Request(method="POST", path=f"/w1/patterns/{name}/render", body=body)
    mistaken = replace(
        render,
        path=f"/w1/patterns/{name}/{values.choice(['render', 'run'])}",
        body=with_a_mistake(body, values),
        unusual=True,
    )
    elsewhere = Request(
        method=values.choice(["GET", "POST", "DELETE"]),
        path=values.choice(["/health", "/v1/models", "/v1/embeddings", "/v1/nothing", "/v1/models/"]),
        unusual=True,
    )
    lists = [Request(path="/w1/patterns"), *[Request(path="/v1/tools")] * context.has("mcp.inventory")]
    yield values.choice([render, render, render, mistaken, elsewhere, *lists])


def _relayed(context: Context, kind: str, path: str, body: Json, reply: Json) -> Step:
    values = context.values
    own = [
        id
        for id in worlds.model_ids(context.world, context.features)
        if context.world.dialect_of(id) in ("chat", "ollama" if context.has("woollama.config") else "chat")
    ]
    action = Request(
        method="POST", path=path, body={"model": values.choice(own or ["fake/m"]), **body}, reply=reply
    )
    if values.chance(0.4 * context.rarity) and context.has("woollama.config"):
        _vary_a_relayed_request(action, context)
    elif values.chance(0.5):
        action.body, action.unusual = Types(f"{kind} request", values).with_one_more(action.body), True
        action.reply = without(Types(f"{kind} reply", values).reply_fields(["data"]), "usage") | reply
    elif values.chance(0.15):
        # A running gateway may send a request without a known model to a provider that is not the fake.
        kept = {} if context.has("woollama.config") else {"model": action.body["model"]}
        action.body, action.unusual = with_a_mistake(action.body, values) | kept, True
    elif values.chance(0.2):
        action.status = values.choice([400, 429, 500])
        action.reply = {
            "error": {"message": values.text("Complaint"), "type": "api_error", "code": "own_code"}
        }
    return repeatable(context, action)


def _vary_a_relayed_request(action: Request, context: Context) -> None:
    values, action.unusual = context.values, True
    match values.randrange(6):
        case 0:
            action.body |= {"stream": values.choice([True, False, None])}
        case 1:
            action.body |= {"model": values.choice([*UNKNOWN_MODELS, *recipe_models(context)[:2]])}
        case 2:
            action.answer = Answer(fails=values.choice(["html", "no reply"]))
        case 3 | 4:
            action.answer = failures.rare_refusal(values, "chat", key="")
        case _:
            action.answer = Answer(headers=failures.reply_headers(values, 0.6))
            action.reply = {**(action.reply or {}), "error": None}


@move("client.embeddings", lists=3, routes=0.4)
def embed(context: Context) -> Iterator[Step]:
    values = context.values
    texts = [values.text("User") for _ in range(values.count(3, 40))]
    vectors: list[Any] = [[values.randrange(-64, 64) / 64 for _ in range(3)] for _ in texts]
    body: Json = {"input": texts[0] if len(texts) == 1 and values.chance(0.6) else texts}
    body |= values.some(0.4, encoding_format=values.choice(["float", "base64"]))
    if body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack("<3f", *each)).decode() for each in vectors]
    data = [{"object": "embedding", "index": n, "embedding": each} for n, each in enumerate(vectors)]
    tokens = values.choice([0, values.randint(1, 999)])
    reply = {
        "object": "list",
        "model": "m",
        "data": data,
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }
    yield _relayed(context, "embeddings", "/v1/embeddings", body, reply)


@move("client.images", lists=2, routes=0.4)
def make_images(context: Context) -> Iterator[Step]:
    values = context.values
    data = [
        {"b64_json": values.base64("Image"), **values.some(0.5, revised_prompt=values.text("Answer"))}
        for _ in range(values.randint(1, 3))
    ]
    body = {"prompt": values.text("User"), **({"n": len(data)} if len(data) > 1 else {})}
    yield _relayed(
        context, "images", "/v1/images/generations", body, {"created": 1_700_000_000, "data": data}
    )
