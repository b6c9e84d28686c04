"""The recipes as MCP prompts."""

from ...config import Recipe, Variable
from ...engine.recipes import render, variable_names
from ...mcp_protocol.messages import Fields, member
from ...values import Json


def listing(name: str, recipe: Recipe) -> Json:
    arguments = []
    for variable in variable_names(recipe):
        description = recipe.variables.get(variable, Variable()).description
        arguments.append({"name": variable} | ({} if description is None else {"description": description}))
    about = f"The system prompt of the recipe {name}, which runs on {recipe.inferencer}."
    return {"name": name, "description": about, "arguments": arguments}


def prompt(recipe: Recipe, params: Fields) -> Fields:
    text = render(recipe, member(params, "arguments", dict[str, str]))
    return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}


def completions(recipe: Recipe, params: Fields) -> list[str]:
    """Return the choices of a variable that begin with what the user has typed."""
    argument = member(params, "argument", dict[str, str]) or {}
    choices = recipe.variables.get(argument.get("name", ""), Variable()).choices or ()
    return [str(choice) for choice in choices if str(choice).startswith(argument.get("value", ""))][:100]
