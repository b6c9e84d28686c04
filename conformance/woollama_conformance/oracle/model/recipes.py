"""Works out what a recipe adds to a request, and which turns of a script its run reaches."""

import json
import re

from ..actions import Ask
from ..data import Json
from ..scenario import World
from ..scripts import Answer, Call

VARIABLE = re.compile(r"\{\{ *([\w.-]+) *}}")
CUT_SHORT = ("length", "content_filter")


def rendered(recipe: Json, variables: Json) -> str:
    known = recipe.get("variables", {})
    values = {name: each["default"] for name, each in known.items() if "default" in each} | variables

    def fill(match: re.Match[str]) -> str:
        value = values.get(match[1], match[0])
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return VARIABLE.sub(fill, recipe.get("system", ""))


def upstream_model(action: Ask, world: World) -> str:
    """Return the id of the model that answers, which a recipe hides from its client."""
    return str(action.inferencer or (world.recipe(action.recipe) or {}).get("inferencer") or action.model)


def allowed_tools(action: Ask, world: World) -> list[str]:
    return list((world.recipe(action.recipe) or {}).get("tools", []))


def turns_heard(action: Ask, world: World) -> list[Answer]:
    """Return the turns up to the first that fails, calls no tool, or is cut short."""
    loops = bool(allowed_tools(action, world))
    last = next(
        number
        for number, answer in enumerate(action.script)
        if answer.fails or answer.finish in CUT_SHORT or not (loops and answer.calls)
    )
    return action.script[: last + 1]


def can_run(call: Call, action: Ask, world: World) -> bool:
    return (
        call.tool in allowed_tools(action, world) and call.tool in world.tools() and call.parsed is not None
    )
