"""Moves in which a configured store fails, at each of its operations and in each way."""

from collections.abc import Iterator
from typing import NamedTuple

from ..actions import Ask, Request, Step
from ..backend_quirks import AFTER_WRITING
from .context import Context, move
from .state_edits import addition
from .state_reads import items_of, peek
from .talks import Talk
from .turns import FULL, STATE, Link, a_link, a_turn, new_talk

_OF_ANY_OPERATION = ("refusal", "breakdown", "not_json", "not_ok", "error_field")
_OF_A_READ = (*_OF_ANY_OPERATION, "not_found", "wrong_shape", "empty", "no_role")


class Trouble(NamedTuple):
    failures: dict[str, str]
    quirks: list[str]

    def befall(self, action: Ask | Request) -> Ask | Request:
        action.store_fails, action.quirks = self.failures, action.quirks + self.quirks
        return action


def _trouble(context: Context, operations: list[str]) -> Trouble:
    values, operation = context.values, context.values.choice(operations)
    if not context.has(*FULL):
        return Trouble({operation: values.choice(_OF_ANY_OPERATION[:2])}, [])
    then = ["fails after an append"] if operation == "append" and values.chance(0.25) else []
    if operation == "append" and values.chance(0.65):
        return Trouble({}, [values.choice(AFTER_WRITING), *then])
    kinds = {"get": _OF_A_READ, "create": (*_OF_ANY_OPERATION, "not_found")}.get(operation, _OF_ANY_OPERATION)
    return Trouble({operation: values.choice(kinds)}, then)


def _stored_talk(context: Context) -> Talk | None:
    talks = [talk for talk in context.talks if talk.id and talk.turns and not talk.is_deleted]
    talks = [talk for talk in talks if not talk.has_executor]
    return context.values.choice(talks[-3:]) if talks and context.world.store else None


@move(*STATE, "woollama.config", conversations=2.5, changes=0.3)
def fail_a_later_write(context: Context) -> Iterator[Step]:
    """Fail a turn or an addition, see what the store holds, and go on from the last acknowledged turn."""
    values, talk = context.values, _stored_talk(context)
    if not talk:
        return
    trouble, latest = _trouble(context, ["append", "append", "append", "get"]), talk.turns[-1]
    link = values.choice(
        [Link({"conversation": talk.id}, latest), Link({"previous_response_id": latest.id}, latest)]
    )
    if context.has(*FULL) and not talk.open_calls and values.chance(0.2):
        yield trouble.befall(addition(context, talk))
    else:
        yield trouble.befall(a_turn(context, talk, link, will_fail=trouble.quirks != ["loses its reply"]))
    yield items_of(talk)
    if context.has(*FULL) and values.chance(0.4):
        yield peek(context, talk, talk.turns[-1])
    else:
        yield a_turn(context, talk, a_link(context, talk))


@move(*STATE, "woollama.config", conversations=0.6)
def fail_a_first_write(context: Context) -> Iterator[Step]:
    """Fail the turn that makes a thread: that of a new conversation, or of a branch. Then try again."""
    values, earlier = context.values, _stored_talk(context)
    if not context.world.store:
        return
    if earlier and len(earlier.turns) > 1 and context.has(*FULL):
        talk, link = earlier, Link({"previous_response_id": earlier.turns[0].id}, earlier.turns[0])
    else:
        talk = new_talk(context)
        talk.key = values.text("Desk") if values.chance(0.5) else ""
        link = Link({"key": talk.key} if talk.key else {"store": True})
    yield _trouble(context, ["create", "append"]).befall(a_turn(context, talk, link, will_fail=True))
    yield Request(path="/v1/conversations")
    yield a_turn(context, talk, link)


@move(*STATE, "woollama.config", conversations=1)
def fail_a_read_or_a_deletion(context: Context) -> Iterator[Step]:
    values, talk = context.values, _stored_talk(context)
    if not talk:
        return
    if context.has(*FULL) and values.chance(0.35):
        yield Trouble({}, ["has a foreign message"]).befall(items_of(talk))
        yield a_turn(context, talk, a_link(context, talk))
    elif values.chance(0.4):
        yield _trouble(context, ["get"]).befall(items_of(talk))
    else:
        yield _trouble(context, ["delete"]).befall(Request(method="DELETE", path=talk.path))
        yield items_of(talk)
        yield from [Request(path=talk.turns[-1].path)] if context.has(*FULL) else []
