"""Moves at the edges of a recipe's tool loop."""

from collections.abc import Iterator

from ..actions import Ask, Step
from ..scripts import STATUSES, Answer, Call
from .context import Context, move
from .model_moves import an_ask, recipe_models


def _with_rounds(context: Context) -> Ask | None:
    """Return a plain request to a recipe that runs tools, if its model calls some."""
    recipes = {id: context.world.recipe(id.partition("/")[2]) or {} for id in recipe_models(context)}
    looping = [id for id, table in recipes.items() if table.get("tools")]
    action = an_ask(context, looping, plain=True) if looping else None
    return action if action and len(action.answers) > 1 else None


@move("recipes", "extras.recipes", recipes=1)
def cut_a_turn_short_after_its_calls(context: Context) -> Iterator[Step]:
    """End a turn with calls at the token limit or the filter. It may be incomplete, so no call may run."""
    if action := _with_rounds(context):
        action.answers = action.answers[: context.values.randrange(1, len(action.answers))]
        action.answers[-1].finish = context.values.choice(["length", "content_filter"])
        recipe = context.world.recipe(action.recipe) or {}
        if context.world.dialect_of(recipe["inferencer"]) == "ollama":
            action.answers[-1].finish = "length"
        yield action


@move("recipes", "extras.recipes", recipes=1)
def fail_after_a_round(context: Context) -> Iterator[Step]:
    """Fail in a later turn. That invites a retry only if no call of the earlier turns could run."""
    values = context.values
    if action := _with_rounds(context):
        for answer in action.answers[:-1] if values.chance(0.5) else []:
            forbidden = Call(tool="box.secret", id=values.trace("Call"))
            answer.calls = [forbidden]
        action.answers[-1] = Answer(fails=values.choice(list(STATUSES)), complaint=values.text("Complaint"))
        yield action


@move("recipes", "extras.recipes", recipes=0.5)
def bring_tools_to_a_recipe_that_has_its_own(context: Context) -> Iterator[Step]:
    """Send client tools to a recipe that has tools. They are refused, unless the list is empty."""
    if (action := _with_rounds(context)) and action.dialect == "chat":
        own = {"type": "function", "function": {"name": "f"}}
        action.body["tools"], action.unusual = context.values.choice([[], [own]]), True
        yield action
