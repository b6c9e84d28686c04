"""Reads stored state. A wrong write may show in no other way, so every move that writes ends with these."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..actions import Ask, Request, Step
from ..data import Json
from ..scripts import Answer
from .context import Context, move
from .model_moves import repeatable
from .responses_items import ItemMaker
from .talks import KeptTurn, Talk
from .turns import FULL, STATE, recent_talk

_BAD_QUERIES = (
    "order=up",
    "order=",
    "limit=0",
    "limit=-1",
    "limit=1.5",
    "limit=",
    "after=unknown_0",
    "after=",
)


def items_of(talk: Talk, name: str = "") -> Request:
    return Request(name=name, path=f"{talk.path}/items?order=asc")


def peek(context: Context, talk: Talk, turn: KeptTurn | None = None) -> Ask:
    """Go on from a turn, or from the end, and store nothing. The provider is then shown that history."""
    values = context.values
    items = ItemMaker(values, "ollama", daring=0)
    calls = turn.open_calls if turn else talk.open_calls
    said = [
        *(items.output(call.kind, call.id) for call in calls),
        {"role": "user", "content": values.text("User")},
    ]
    link = {"previous_response_id": turn.id} if turn else {"conversation": talk.id}
    return Ask(
        dialect="responses",
        model=talk.model,
        body={"input": said, **link, "store": False},
        answers=[Answer(text=[values.text("Answer")])],
        unusual=bool(calls),
    )


def refer_to(context: Context, talk: Talk, item_id: str) -> Ask:
    """Show the model one stored item by a reference, perhaps twice."""
    values = context.values
    references: list[Json] = [{"type": "item_reference", "id": item_id}] * values.choice([1, 1, 2])
    question = {"role": "user", "content": values.text("User")}
    model = "fake/m" if talk.has_executor else talk.model
    body = {
        "input": [{"role": "user", "content": values.text("User")}, *references, question],
        "store": False,
    }
    return Ask(dialect="responses", model=model, body=body, unusual=True)


def a_read(context: Context, talk: Talk) -> Request:
    values = context.values
    paths = [items_of(talk).path] * 4 + [talk.path] * 2 if talk.id else []
    paths += ["/v1/conversations"] if context.has("woollama.config") else []
    if talk.turns and (context.has(*FULL) or not paths):
        turn = values.choice(talk.turns)
        paths += [turn.path, turn.path, f"{turn.path}/input_items"]
        paths += [f"{talk.path}/items/${turn.name}.output.-1.id"] if talk.id else []
    return Request(path=values.choice(paths or ["/v1/responses/unknown_0"]))


def look(context: Context, talk: Talk) -> Step:
    """Make one part of a talk's state visible, to its client or to the provider."""
    values = context.values
    if talk.turns and context.has(*FULL) and not talk.has_executor and values.chance(0.45):
        turn = values.choice(talk.turns)
        if values.chance(0.25):
            return refer_to(context, talk, f"${turn.name}.output.{values.choice([0, -1])}.id")
        return peek(context, talk, None if talk.id and values.chance(0.3) else turn)
    return a_read(context, talk)


@move(*STATE, conversations=2.5, executors=1.5, agents=1.5, changes=3)
def read_stored_state(context: Context) -> Iterator[Step]:
    if talk := recent_talk(context):
        step = look(context, talk)
        # A response that is kept in memory alone does not outlive a restart.
        is_lasting = isinstance(step, Request) and "/responses" not in step.path
        yield repeatable(context, step) if is_lasting and isinstance(step, Request) else step


@move(*STATE, conversations=1.3, executors=0.2, agents=0.2)
def page_through_a_list(context: Context) -> Iterator[Step]:
    """Read a list whole, and then in pages, from its start or from some entry."""
    values, talk = context.values, recent_talk(context)
    if not talk:
        return
    paths = [f"{talk.path}/items"] * 2 if talk.id else []
    paths += ["/v1/conversations"] if context.has("woollama.config") else []
    paths += [f"{turn.path}/input_items" for turn in talk.turns[:1] if context.has(*FULL)]
    if not paths:
        return
    path = values.choice(paths)
    yield (whole := Request(name=context.name(), path=f"{path}?order=asc"))
    query = values.some(0.7, order=values.choice(["asc", "desc", "desc"]))
    query |= values.some(0.85, limit=values.choice([1, 1, 2, 2, 3, 101]))
    after = values.some(0.5, after=f"${whole.name}.data.{values.choice([0, 1, -2, -1])}.id")
    for _ in range(2):
        asked = "&".join(f"{name}={value}" for name, value in (query | after).items())
        yield (page := Request(name=context.name(), path=f"{path}?{asked}".removesuffix("?")))
        after = {"after": f"${page.name}.{values.choice(['last_id', 'last_id', 'first_id'])}"}
    if values.chance(0.3):
        yield replace(whole, name="", path=f"{path}?{values.choice(_BAD_QUERIES)}", unusual=True)


def audit(context: Context, after_a_restart: bool = False) -> Iterator[Step]:
    """Read what the scenario has stored. After a restart, ask for each response too: only some are left."""
    for talk in context.talks:
        if talk.id:
            yield from [Request(path=talk.path)] if after_a_restart or talk.is_deleted else []
            yield from [] if talk.is_deleted else [items_of(talk)]
        if after_a_restart and talk.turns and context.has(*FULL):
            yield from (Request(path=turn.path) for turn in talk.turns)
            yield from [] if talk.has_executor else [peek(context, talk, context.values.choice(talk.turns))]
        elif talk.turns and not talk.id:
            yield Request(path=talk.turns[-1].path)
    if context.talks and context.has("woollama.config"):
        yield Request(path="/v1/conversations")
