"""Moves in which several clients use the router at the same time."""

from collections.abc import Iterator

from ..actions import Ask, Overlap, Request, Step
from ..data import Json
from ..scripts import Answer
from .context import Context, move
from .model_moves import an_ask, models, recipe_models

PLACES = [0.0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
"""The share of its answer that a provider has written when its gate holds it."""
FAILURES = ["early end", "error event", "reset", "status 400", "status 429"]


@move(routes=0.6, recipes=0.6)
def crowd_a_model(context: Context) -> Iterator[Step]:
    """Hold several answers midway, and let them go on in some order. One may fail, or lose its client.

    The requests mostly take the same route, since that is where a router might share what it must not.
    """
    values = context.values
    choices = recipe_models(context) if context.world.recipes and values.chance(0.5) else models(context)
    first = an_ask(context, choices, plain=True)
    beside = [
        an_ask(context, [first.model], plain=True, dialect=first.dialect)
        if values.chance(0.75)
        else an_ask(context, choices, plain=True)
        for _ in range(values.randint(1, 2))
    ]
    race = Overlap(first=first, beside=beside, opens=values.choice(["in order", "in reverse", "at once"]))
    if len(first.answers) > 1 and values.chance(0.4):
        race.held_by = "tool"
    elif values.chance(0.2):
        race.disconnects = True
    else:
        race.held_at = values.choice(PLACES)
    # Another gateway may keep away from a provider that has failed, and so fail the other requests too.
    if context.has("woollama.config") and values.chance(0.3):
        fails, complaint = values.choice(FAILURES), values.text("Complaint")
        beside[-1].answers = [Answer(text=[values.text("Answer")], fails=fails, complaint=complaint)]
    yield race


def take_two_turns_at_once(context: Context) -> Iterator[Step]:
    """Begin a conversation, and race two turns on it in each way that they can name it.

    The turns are as plain as can be, so the model knows exactly what the later one has to hear.
    """
    values, model = context.values, context.values.choice(models(context))
    name, key = context.name(), values.trace("Desk")

    def turn(link: Json) -> Ask:
        body = {"input": values.text("User"), **link}
        return Ask(
            dialect="responses", model=model, body=body, answers=[Answer(text=[values.text("Answer")])]
        )

    if not context.has("woollama.config") or "responses" not in context.dialects_for(model):
        return
    yield Request(name=name, method="POST", path="/v1/conversations", body={"model": model, "key": key})
    by_id, by_key = {"conversation": f"${name}.id"}, {"key": key}
    for one, other in values.sample([(by_id, by_id), (by_key, by_key), (by_id, by_key)], 3):
        yield Overlap(first=turn(one), second=turn(other), queues=True)
    yield Request(path=f"/v1/conversations/${name}.id/items?order=asc")
