"""Makes one turn on stored state, and notes where a right router keeps it."""

from typing import NamedTuple

from msgspec.structs import replace

from ..actions import Ask
from ..data import Json
from . import executor_asks
from .asks import AskMaker
from .context import Context
from .model_moves import models, recipe_models
from .responses_asks import ResponsesMaker
from .talks import KeptTurn, OpenCall, Talk

STATE = ("responses.state", "client.responses")
FULL = (*STATE, "extras.responses")
"""The features of a target that claims more of conversations than woollama documents."""
DARING = 0.2
"""The `daring` of a stored turn. It is low, since a turn that is refused stores nothing."""


class Link(NamedTuple):
    fields: Json
    after: KeptTurn | None = None
    """The turn that the fields continue."""
    resends: bool = False
    """Whether the client sends the history itself, and names no earlier response."""


def a_model(context: Context, is_rich: bool = False) -> str:
    """Choose a model or a recipe. A rich turn offers tools, which a recipe with its own would refuse."""
    recipes = recipe_models(context) if context.world.recipes else []
    if is_rich:
        recipes = [
            id for id in recipes if not (context.world.recipe(id.partition("/")[2]) or {}).get("tools")
        ]
    return context.values.choice(recipes if recipes and context.values.chance(0.25) else models(context))


def new_talk(context: Context, model: str = "") -> Talk:
    is_rich = (
        not model and context.has(*FULL, "responses.tools") and context.values.chance(0.6 * context.rarity)
    )
    context.talks.append(talk := Talk(model or a_model(context, is_rich), is_rich=is_rich))
    return talk


def recent_talk(context: Context) -> Talk | None:
    living = [talk for talk in context.talks if not talk.is_deleted]
    return context.values.choice(living[-3:]) if living else None


def a_link(context: Context, talk: Talk) -> Link:
    """Name the history in one of the ways that there are, and now and then in two of them."""
    values, latest = context.values, talk.turns[-1] if talk.turns else None
    links = [Link({"conversation": each}, latest) for each in (talk.id, {"id": talk.id})] if talk.id else []
    links += [Link({"key": talk.key}, latest)] if talk.key else []
    if latest:
        earlier = values.choice(talk.turns) if values.chance(0.15 if talk.has_executor else 0.55) else latest
        links += [Link({"previous_response_id": earlier.id}, earlier)] * 3
    link = values.choice(links or [Link({"store": True})])
    if not links or not context.has(*FULL):
        return link
    fields = link.fields | values.some(
        0.15 if talk.id else 0.5, store=values.choice([True, True, False, None])
    )
    if (talk.is_rich or talk.has_executor) and values.chance(0.3):
        # The second name is empty, agrees with the first or not, or is a key, which then does not count.
        others: list[Json] = [{"conversation": None}, {"previous_response_id": None}, {"key": ""}]
        others += [{"key": values.choice(context.talks).key or values.text("Desk")}] * 2
        others += [{"conversation": talk.id}, {"model": None}, {"model": None}] if talk.id else []
        others += [{"conversation": each.id} for each in context.talks[:1] if each.id]
        fields = values.choice(others) | fields
    return link._replace(fields=fields)


def a_turn(context: Context, talk: Talk, link: Link, will_fail: bool = False) -> Ask:
    values = context.values
    if not talk.has_executor and context.has(*FULL) and "model" not in link.fields and values.chance(0.2):
        model = a_model(context, talk.is_rich)
    else:
        model = talk.model
    open_calls = link.after.open_calls if link.after else []
    make = _rich_turn if talk.is_rich else _plain_turn
    action, calls = make(context, model, open_calls, not link.after)
    action.name = context.name()
    if talk.has_executor:
        will_fail |= executor_asks.vary(context, action, is_first=not talk.turns)
        will_fail |= bool(link.after and link.after is not talk.turns[-1])
    said = action.body["input"]
    said = [{"role": "user", "content": said}] if isinstance(said, str) else said
    history = [*link.after.history, f"${link.after.name}.output", *said] if link.after else said
    if link.resends and link.after:
        action.body["input"] = [*link.after.history, *_sent_back(context, link.after), *said]
    action.body |= link.fields
    action.unusual |= len(link.fields.keys() - {"store"}) > 1
    if context.world.store and context.has(*FULL) and values.chance(0.2):
        action.quirks += [values.choice(["adds its own fields", "gives structured content"])]
    answer = action.answers[-1]
    if not (will_fail or answer.fails or link.fields.get("store") is False):
        outputs = bool(answer.thought) + bool(answer.text or answer.refusal) + len(answer.calls)
        made = [OpenCall(f"${action.name}.output.{place}.call_id", kind) for place, kind in calls]
        _keep(context, talk, link, model, KeptTurn(action.name, made, history, outputs))
    return action


def _sent_back(context: Context, turn: KeptTurn) -> list[Json | str]:
    """Return a turn's output as its client sends it back: each item whole, or as a reference."""
    values, items = context.values, [f"${turn.name}.output.{place}" for place in range(-turn.outputs, 0)]
    if values.chance(0.4):
        return [f"${turn.name}.output"]
    return [
        {"id": f"{item}.id", **values.some(0.7, type="item_reference")} if values.chance(0.8) else item
        for item in items
    ]


def _rich_turn(
    context: Context, model: str, open_calls: list[OpenCall], is_first: bool
) -> tuple[Ask, list[tuple[int, str]]]:
    maker = ResponsesMaker(context, model, DARING)
    action = maker.ask(open_calls, turns=context.values.choice([0, 0, 1] if is_first else [0] * 5 + [1]))
    return action, maker.open_calls


def _plain_turn(
    context: Context, model: str, open_calls: list[OpenCall], is_first: bool
) -> tuple[Ask, list[tuple[int, str]]]:
    values = context.values
    context.keeps_history = True
    maker = AskMaker(context, "responses", model)
    action = maker.ask(history=is_first and values.chance(0.3), plain=True)
    context.keeps_history = False
    if open_calls:
        said = action.body["input"]
        said = [{"role": "user", "content": said}] if isinstance(said, str) else said
        outputs = [
            {"type": "function_call_output", "call_id": call.id, "output": values.text("Result")}
            for call in open_calls
        ]
        action.body["input"] = [*outputs, *(said if values.chance(0.3) else [])]
        # The model reads a request without its history, and so finds results that follow no call.
        action.unusual = True
    calls = [] if maker.runs_tools or maker.is_executor else action.answers[-1].calls
    action = replace(action, stream=action.stream and context.has(*FULL))
    return action, [(place, "function") for place in range(-len(calls), 0)]


def _keep(context: Context, talk: Talk, link: Link, model: str, turn: KeptTurn) -> None:
    """Add the turn to its talk, or to a new one if it branches from a conversation or leaves a chain."""
    branches = bool(talk.id and link.after and link.after is not talk.turns[-1])
    has_a_backend = bool(context.world.store) or talk.has_executor
    starts_one = not talk.id and bool(talk.key or (link.fields.get("store") and has_a_backend))
    if branches or (starts_one and talk.turns):
        context.talks.append(talk := Talk(model, is_rich=talk.is_rich))
    if branches or starts_one:
        talk.id = f"${turn.name}.conversation.id"
    talk.model = model
    talk.turns.append(turn)
