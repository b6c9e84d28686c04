"""Moves that take turns on conversations and on stored responses.

The modules beside this one read the state (`state_reads`), change it in other ways (`state_edits`), and make
a store fail (`store_moves`). All of them get their turns from `turns`.
"""

from collections.abc import Iterator

from ..actions import Ask, Change, Overlap, Request, Step
from ..scripts import Answer
from . import responses_moves, store_moves
from .context import Context, move
from .executor_asks import AGENT_MODELS, CLAUDE_MODELS, a_question
from .state_edits import addition, creation, deletion, update
from .state_reads import a_read, audit, items_of, look, peek
from .talks import Talk
from .turns import FULL, STATE, Link, a_link, a_model, a_turn, new_talk, recent_talk

__all__ = ["STATE", "audit", "responses_moves", "store_moves"]


def _begin(context: Context, talk: Talk) -> Iterator[Step]:
    values = context.values
    if context.has("woollama.config") and values.chance(0.35):
        talk.key = values.text("Desk")
    if context.has("woollama.config") and values.chance(0.5):
        action = creation(context, talk)
        talk.id = f"${action.name}.id"
        yield action
        yield a_turn(context, talk, Link({"key": talk.key} if talk.key else {"conversation": talk.id}))
    elif talk.key:
        yield a_turn(context, talk, Link({"key": talk.key}))
    else:
        is_stored = talk.has_executor or not context.has(*FULL) or values.chance(0.6)
        yield a_turn(context, talk, Link({"store": True} if is_stored else {}))


@move(*STATE, conversations=1.5, changes=1, races=1)
def begin_a_conversation(context: Context) -> Iterator[Step]:
    yield from _begin(context, new_talk(context))


@move(*STATE, "woollama.config", executors=1.5)
def begin_with_claude_code(context: Context) -> Iterator[Step]:
    yield from _begin(context, new_talk(context, context.values.choice(CLAUDE_MODELS)))


@move(*STATE, "woollama.config", agents=1.5)
def begin_with_an_agent(context: Context) -> Iterator[Step]:
    yield from _begin(context, new_talk(context, context.values.choice(AGENT_MODELS)))


@move(*STATE, conversations=9, executors=8, agents=8, changes=3)
def take_a_turn(context: Context) -> Iterator[Step]:
    if not (talk := recent_talk(context)):
        return
    yield (turn := a_turn(context, talk, a_link(context, talk)))
    if turn.body.get("store") is False:
        yield Request(path=context.values.choice([f"/v1/responses/${turn.name}.id", "/v1/conversations"]))
    elif context.values.chance(0.25):
        yield look(context, talk)


@move(*FULL, "woollama.config", conversations=0.2, executors=0.6, agents=0.6)
def ask_for_another_backend(context: Context) -> Iterator[Step]:
    """Name a model that the conversation's backend may not serve. A chain may move to an executor."""
    if (talk := recent_talk(context)) and talk.turns and not talk.open_calls:
        action = peek(context, talk, talk.turns[-1])
        others = [*CLAUDE_MODELS[:2], a_model(context), "nobody/m", *(AGENT_MODELS[:2] if talk.id else ())]
        action.model = context.values.choice(others)
        action.body["store"], action.unusual = context.values.choice([True, None]), True
        yield action
        yield Request(path="/v1/conversations")


@move(*FULL, "extras.executors", "woollama.config", agents=0.5)
def answer_two_questions(context: Context) -> Iterator[Step]:
    """Let an agent ask two questions at once. It goes on only after the second answer."""
    values, talk = context.values, Talk(context.values.choice(AGENT_MODELS))
    answers = [
        Answer(text=[values.text("Answer")], calls=[a_question(values), a_question(values)]),
        Answer(text=[""]),
        Answer(text=[values.text("Answer")]),
    ]
    for answer in answers:
        name, link = context.name(), {"conversation": talk.id} if talk.id else {"store": True}
        body, stream = {"input": values.text("User"), **link}, values.chance(0.5)
        yield Ask(
            name=name,
            dialect="responses",
            model=talk.model,
            body=body,
            stream=stream,
            answers=[answer],
            unusual=True,
        )
        talk.id = talk.id or f"${name}.conversation.id"
    yield items_of(talk)


@move(*FULL, conversations=0.8, changes=0.2)
def grow_and_prune_a_tree(context: Context) -> Iterator[Step]:
    """Branch a few responses that are kept in different ways, perhaps delete one, and read them all."""
    values, talk = context.values, new_talk(context)
    yield a_turn(context, talk, Link({}))
    for _ in range(values.randint(1, 3) if talk.turns else 0):
        earlier = values.choice([talk.turns[-1], values.choice(talk.turns)])
        store = values.choice([{}, {"store": True}, {"store": True}])
        yield a_turn(context, talk, Link({"previous_response_id": earlier.id, **store}, earlier))
    if talk.turns and values.chance(0.7):
        yield Request(method="DELETE", path=values.choice(talk.turns).path)
        yield peek(context, talk, talk.turns[-1])
        talk.is_deleted = True
    yield from (Request(path=turn.path) for turn in talk.turns)


def _a_write(context: Context, talk: Talk, link: Link) -> Ask | Request:
    kind = context.values.choice(["update", "add", "delete"] if context.has(*FULL) else ["delete"])
    if not talk.id:
        return a_turn(context, talk, link)
    if kind == "delete":
        return deletion(talk)
    return update(context, talk) if kind == "update" else addition(context, talk)


@move(*STATE, conversations=1.2, executors=0.4, races=6)
def race_on_a_conversation(context: Context) -> Iterator[Step]:
    """Hold a turn, while another client takes the same turn, changes the conversation or reads it."""
    values, talk = context.values, recent_talk(context)
    if not talk or talk.model.startswith("claude-agent") or talk.open_calls:
        return
    link, kind = a_link(context, talk), values.choice(["turn", "turn", "write", "read", "leave"])
    read = a_read(context, talk)
    first = a_turn(context, talk, link, will_fail=kind == "leave" and not talk.has_executor)
    if talk.open_calls or first.answers[0].style or (talk.has_executor and kind != "read"):
        yield first
    elif kind == "read":
        yield Overlap(first=first, second=read)
    elif kind == "leave":
        yield Overlap(first=first, disconnects=True)
        yield a_turn(context, talk, link)
    else:
        second = _a_write(context, talk, link) if kind == "write" else a_turn(context, talk, link)
        at_the_store = bool(context.world.store) and values.chance(0.3)
        yield Overlap(
            first=first, second=second, queues=True, held_by="store" if at_the_store else "provider"
        )
    if talk.id:
        yield items_of(talk)


def restart(context: Context) -> Iterator[Step]:
    """Restart the router, and read all that it has stored. This costs as much as a launch."""
    yield Change(what=context.values.choice(["restart", "kill"]))
    yield from audit(context, after_a_restart=True)
