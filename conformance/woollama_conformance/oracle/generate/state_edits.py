"""Moves that change stored state without a turn: they create, update, add and delete."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ..actions import Request, Step
from ..backend_quirks import AGENT_REFUSES
from ..data import Json
from .context import Context, move
from .fields import with_a_mistake
from .responses_items import ItemMaker
from .state_reads import items_of, look, peek, refer_to
from .talks import Talk
from .turns import DARING, FULL, STATE, Link, a_turn, recent_talk

LONGEST_LABEL = 4096
METADATA_BYTES = 64 << 10
METADATA_LEVELS = 16


def _metadata(context: Context) -> Json:
    values = context.values
    return {
        values.trace("Label"): values.choice([values.text("Label"), ""]) for _ in range(values.randint(0, 2))
    }


def _at_a_limit(context: Context) -> Json:
    """Return a title or metadata that is just within its limit, or just over it."""
    values, over = context.values, context.values.randint(0, 1)
    nested: Any = values.choice([0, False, None])
    for _ in range(METADATA_LEVELS + over):
        nested = {"in": nested}
    large = {"k": "x" * (METADATA_BYTES - len('{"k":""}') + over)}
    return values.choice([{"title": "é" * (LONGEST_LABEL + over)}, {"metadata": nested}, {"metadata": large}])


def _items(context: Context, talk: Talk) -> list[Json]:
    values = context.values
    if not talk.is_rich:
        return [
            {"type": "message", "role": role, "content": values.text(kind)}
            for _ in range(values.choice([1, 1, 2, 10]))
            for role, kind in (("user", "User"), ("assistant", "Earlier"))
        ]
    maker = ItemMaker(values, context.world.dialect_of(talk.model), DARING)
    items = [maker.output(call.kind, call.id) for call in talk.open_calls] + maker.history(turns=1)
    talk.open_calls.clear()
    turns = [turn for each in context.talks for turn in each.turns if not turn.open_calls]
    if turns and values.chance(0.4):
        items.append({"type": "item_reference", "id": f"${values.choice(turns).name}.output.-1.id"})
    return items


def creation(context: Context, talk: Talk) -> Request:
    values = context.values
    body: Json = {"model": talk.model} | ({"key": talk.key} if talk.key else {})
    body |= values.some(0.5, title=values.text("Title"), metadata=_metadata(context))
    is_free = context.has(*FULL) and (talk.is_rich or talk.has_executor)
    if is_free and values.chance(0.4):
        del body["model"]
    if is_free and values.chance(0.15):
        own = "store-backed" if context.world.store else "sqlite"
        body["backend"] = values.choice(
            [own, "sqlite", "claude-resume", "managed-agents", "store-backed", ""]
        )
    if context.has(*FULL) and values.chance(0.05 if talk.has_executor else 0.4):
        body["items"] = _items(context, talk) if values.chance(0.9) else []
    return Request(name=context.name(), method="POST", path="/v1/conversations", body=body, unusual=is_free)


def update(context: Context, talk: Talk) -> Request:
    values = context.values
    title = values.choice([values.text("Title"), values.text("Title"), "", None])
    body = values.some(
        0.6, title=title, metadata=values.choice([_metadata(context), _metadata(context), None])
    )
    if values.chance(0.25 * context.rarity):
        body |= values.choice([_at_a_limit(context), _at_a_limit(context), {"model": "fake/m"}])
        return Request(method="POST", path=talk.path, body=body, unusual=True)
    return Request(method="POST", path=talk.path, body=body)


def addition(context: Context, talk: Talk) -> Request:
    unusual = talk.is_rich or bool(talk.open_calls)
    return Request(
        method="POST", path=f"{talk.path}/items", body={"items": _items(context, talk)}, unusual=unusual
    )


def deletion(talk: Talk) -> Request:
    talk.is_deleted = True
    return Request(method="DELETE", path=talk.path)


def _a_conversation(context: Context) -> Talk | None:
    return talk if (talk := recent_talk(context)) and talk.id else None


@move(*FULL, conversations=1.2, executors=0.3, agents=0.3, changes=0.4)
def update_a_conversation(context: Context) -> Iterator[Step]:
    if talk := _a_conversation(context):
        yield update(context, talk)
        yield Request(path=context.values.choice([talk.path, talk.path, "/v1/conversations"]))


@move(*FULL, conversations=1.5, executors=0.1, agents=0.1, changes=0.3)
def add_items(context: Context) -> Iterator[Step]:
    if talk := _a_conversation(context):
        action = addition(context, talk)
        if context.values.chance(0.15):
            action = replace(action, body=with_a_mistake(action.body, context.values), unusual=True)
        yield action
        yield look(context, talk)


@move(*STATE, "woollama.config", conversations=0.5, executors=0.1, agents=0.1)
def create_under_a_known_key(context: Context) -> Iterator[Step]:
    if keyed := [talk for talk in context.talks if talk.key and talk.id and not talk.is_deleted]:
        action = creation(context, talk := context.values.choice(keyed))
        yield replace(action, unusual=action.unusual or "items" in action.body)
        yield Request(path=talk.path)


@move(*FULL, conversations=1.5, executors=0.1, agents=0.1)
def delete_an_item(context: Context) -> Iterator[Step]:
    """Delete an item, and look for it wherever a copy may be left. Only the router's own backend can."""
    values, talk = context.values, _a_conversation(context)
    if not talk or (context.world.store and values.chance(0.8)):
        return
    yield (listing := items_of(talk, context.name()))
    id = f"${listing.name}.data.{values.choice([0, 1, -2, -1, -1])}.id"
    yield Request(method="DELETE", path=f"{talk.path}/items/{id}")
    traces: list[Step] = [
        Request(path=f"{talk.path}/items/{id}"),
        refer_to(context, talk, id),
        items_of(talk),
    ]
    for turn in talk.turns[-1:] + talk.turns[:1]:
        traces += [
            Request(path=turn.path),
            Request(path=f"{turn.path}/input_items"),
            peek(context, talk, turn),
        ]
    yield from values.several(traces, 4, least=3)
    if values.chance(0.5):
        yield replace(addition(context, talk), unusual=True)
    if talk.turns and not talk.has_executor and values.chance(0.5):
        # What comes after a deletion must not take the deleted item's place in an earlier history.
        earlier = talk.turns[-1]
        yield replace(a_turn(context, talk, Link({"conversation": talk.id}, earlier)), unusual=True)
        yield peek(context, talk, earlier)


@move(*FULL, conversations=1.2, executors=0.2, agents=0.2, changes=0.2)
def delete_a_response(context: Context) -> Iterator[Step]:
    """Delete a response, or try to cancel it, and then use it and those around it."""
    values, talk = context.values, recent_talk(context)
    if not talk or not talk.turns:
        return
    turn = values.choice(talk.turns)
    if values.chance(0.15):
        ways = [("POST", "/cancel"), ("GET", "?stream=true"), ("GET", "?stream=false")]
        method, ending = values.choice(ways)
        yield Request(method=method, path=turn.path + ending, unusual=True)
        return
    yield Request(method="DELETE", path=turn.path)
    yield Request(method=values.choice(["GET", "GET", "DELETE"]), path=turn.path)
    if not talk.has_executor:
        reference = refer_to(context, talk, f"${turn.name}.output.-1.id")
        yield values.choice([reference, peek(context, talk, turn), look(context, talk)])
        yield peek(context, talk, values.choice(talk.turns))
    if not talk.id:
        # Its later responses may have lost their history.
        del talk.turns[talk.turns.index(turn) :]
    elif turn is not talk.turns[-1] and not context.world.store:
        talk.turns.remove(turn)


@move(*STATE, conversations=0.8, executors=0.6, agents=0.6, changes=0.3)
def delete_a_conversation(context: Context) -> Iterator[Step]:
    """Delete a conversation, and then try the ways that led to it."""
    values, talk = context.values, _a_conversation(context)
    if not talk:
        return
    if talk.model.startswith("claude-agent") and context.has("extras.executors") and values.chance(0.4):
        refusal = values.choice([each for each in AGENT_REFUSES if "deletion" in each])
        yield Request(method="DELETE", path=talk.path, quirks=[refusal], unusual=True)
        yield Request(path=talk.path)
    yield deletion(talk)
    ways: list[Step] = [Request(method="DELETE", path=talk.path), items_of(talk)]
    for turn in values.several(talk.turns, 1) if talk.turns and context.has(*FULL) else []:
        reference = refer_to(context, talk, f"${turn.name}.output.-1.id")
        ways += [Request(path=turn.path), Request(path=turn.path), reference, peek(context, talk, turn)]
    yield from values.several(ways, 2, least=2)
    if talk.key:
        context.talks.append(fresh := Talk(talk.model, key=talk.key, is_rich=talk.is_rich))
        yield a_turn(context, fresh, Link({"key": talk.key}))
