"""/w1/patterns: list recipes, render one's prompt, or run one with its variables filled in."""

from typing import Any

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ..config import Pattern, Recipe, Variable
from ..dialects.chat import decode_messages, decode_params, decode_tools
from ..engine import RECIPE_PREFIX, Engine
from ..engine.recipes import render, variable_names
from ..errors import checked, invalid
from ..lm import User
from ..values import without
from .http.bodies import read_json
from .http.endpoint import note_model, route
from .http.replies import json_reply
from .openai.chat import chat_reply


class _Render(Struct):
    input: str = ""
    variables: dict[str, Any] | None = None


class _Run(Struct):
    input: str | list[Any] = ""
    variables: dict[str, Any] | None = None
    model: str | None = None
    options: dict[str, Any] | None = None


def routes(engine: Engine) -> list[Route]:
    async def list_all(request: Request, body: bytes) -> Response:
        return json_reply(
            {"data": [_described(name, engine.recipes[name]) for name in sorted(engine.recipes)]}
        )

    async def render_one(request: Request, body: bytes) -> Response:
        recipe = engine.recipe(request.path_params["name"])
        asked = checked(read_json(body), _Render)
        return json_reply({"prompt": f"{render(recipe, asked.variables)}\n\n{asked.input}"})

    async def run_one(request: Request, body: bytes) -> ASGIApp:
        recipe = engine.recipe(name := request.path_params["name"])
        asked = checked(fields := read_json(body), _Run)
        note_model(request, label := asked.model or RECIPE_PREFIX + name)
        if asked.model:
            recipe = msgspec.structs.replace(recipe, inferencer=asked.model, fallbacks=None)
        if not recipe.inferencer:
            raise invalid("model", "is required, since [patterns] in recipes.toml has no default_inferencer")
        settings = without(fields, *_Run.__struct_fields__) | (asked.options or {})
        params = decode_params(settings | {"stream": fields.get("stream")})
        conversation = (
            [User(asked.input)] if isinstance(asked.input, str) else decode_messages(asked.input, "input")
        )
        tools = decode_tools(settings.get("tools"))
        events = engine.recipe_events(recipe, conversation, params, asked.variables, tools)
        return await chat_reply(events, label, fields)

    return [
        route("GET", "/w1/patterns", list_all),
        route("POST", "/w1/patterns/{name:path}/render", render_one),
        route("POST", "/w1/patterns/{name:path}/run", run_one),
    ]


def _described(name: str, recipe: Recipe) -> dict[str, Any]:
    variables = [
        {"name": variable, **msgspec.to_builtins(recipe.variables.get(variable, Variable()))}
        for variable in variable_names(recipe)
    ]
    return {
        "name": name,
        "source": "fabric" if isinstance(recipe, Pattern) else "recipe",
        "variables": variables,
    }
