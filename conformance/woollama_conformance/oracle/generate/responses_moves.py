"""Moves that use the whole of the Responses dialect, on the client's side and on the provider's."""

from collections.abc import Iterator

from ..actions import Request, Step
from ..data import Json, without
from ..scripts import RESPONSES_QUIRKS
from .context import Context, move
from .model_moves import an_ask, recipe_models
from .responses_asks import ResponsesMaker
from .talks import Talk
from .turns import FULL, Link, a_link, a_model, a_turn, recent_talk

CODEX = (*FULL, "responses.tools")


@move(*CODEX, responses=6, routes=0.5)
def send_every_kind_of_item(context: Context) -> Iterator[Step]:
    values = context.values
    if values.chance(context.rarity):
        action = ResponsesMaker(context, a_model(context, is_rich=True), 1).ask(turns=values.randint(0, 3))
        action.name = context.name()
        yield action
        if values.chance(0.3):
            query = values.choice(["", "?order=asc", "?limit=100"])
            yield Request(path=f"/v1/responses/${action.name}.id/input_items{query}", unusual=True)


@move(*CODEX, responses=3, routes=0.2)
def work_as_an_agent(context: Context) -> Iterator[Step]:
    """Take several turns, each of which sends the last one back, refers to its items, or names it."""
    values, talk = context.values, Talk(a_model(context, is_rich=True), is_rich=True)
    for _ in range(values.randint(2, 4) if values.chance(context.rarity) else 0):
        if not talk.turns:
            link = Link({})
        elif values.chance(0.6):
            link = Link({}, talk.turns[-1], resends=True)
        else:
            link = Link({"previous_response_id": talk.turns[-1].id}, talk.turns[-1])
        yield a_turn(context, talk, link)


@move("provider.responses", "extras.responses", responses=2.5, routes=0.3)
def read_a_quirky_provider(context: Context) -> Iterator[Step]:
    """Translate the stream of a server that speaks Responses, but not quite as OpenAI does."""
    values, world = context.values, context.world
    if context.has("recipes") and world.recipes and values.chance(0.3):
        behind = {
            id: (world.recipe(id.partition("/")[2]) or {})["inferencer"] for id in recipe_models(context)
        }
    else:
        behind = {"fake-responses/m": "fake-responses/m"}
    choices = [id for id, model in behind.items() if world.dialect_of(model) == "responses"]
    dialects = [each for each in context.dialects_for("fake-responses/m") if each != "responses"]
    if choices and dialects:
        action = an_ask(context, choices, plain=True, dialect=values.choice(dialects))
        for answer in action.answers:
            if values.chance(0.5) and not answer.fails:
                answer.thought = [values.text("Thought"), values.text("Thought")]
            answer.style = [values.choice(list(RESPONSES_QUIRKS))]
        action.stream = action.unusual = True
        yield action


@move(*FULL, "woollama.config", "provider.responses", conversations=0.5, responses=0.3)
def count_or_compact_a_history(context: Context) -> Iterator[Step]:
    """Use the two routes that only a provider which speaks Responses can serve."""
    values, talk = context.values, recent_talk(context)
    body: Json = {"model": values.choice(["fake-responses/m"] * 5 + [a_model(context), "nobody/m"])}
    body |= values.some(0.8, input=values.text("User")) | values.some(0.3, instructions=values.text("System"))
    if talk and talk.turns:
        body |= without(a_link(context, talk).fields, "store")
    usage = {"input_tokens": values.randint(1, 999), "output_tokens": 0}
    summary = {"type": "compaction", "id": "cmp_1", "encrypted_content": values.trace("Signature")}
    replies: dict[str, Json] = {
        "input_tokens": {"object": "response.input_tokens", "input_tokens": usage["input_tokens"]},
        "compact": {"id": "resp_1", "object": "response.compaction", "output": [summary], "usage": usage},
    }
    route = values.choice(list(replies))
    action = Request(
        method="POST", path=f"/v1/responses/{route}", body=body, reply=replies[route], unusual=True
    )
    if values.chance(0.15):
        action.status, action.reply = (
            values.choice([400, 500]),
            {"error": {"message": values.text("Complaint")}},
        )
    yield action
