"""Judges what a drawn config lists: its models, its patterns, and a pattern's rendered prompt."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from ...target.config import BUILT_IN_CLOUDS
from ..configs import CATALOGUE, FAKES, OLLAMAS_MODELS, Files, Probe
from ..data import Json, without
from . import recipes
from .faults import LISTS, Faults, unless_equal
from .tables import Provider


def faults(probe: Probe, seen: Json, files: Files, env: Mapping[str, str]) -> Faults:
    document = seen.get("document")
    if probe.path == "/w1/patterns":
        shown = document and {name: without(each, "source") for name, each in document.items()}
        yield from unless_equal(LISTS, "each pattern is listed with its variables", _patterns(files), shown)
    elif probe.recipe is not None:
        body, recipe = probe.body or {}, files.recipe(probe.recipe)
        system = recipe and recipes.rendered(recipe, body.get("variables") or {})
        expected = {"prompt": f"{system}\n\n{body.get('input', '')}"} if recipe else 404
        yield from unless_equal(LISTS, "a pattern is rendered", expected, document or seen["status"])
    else:
        models = _models(files, env)
        if one := probe.path.partition("/v1/models/")[2]:
            models = {one: models[one]} if one in models else {}
        shown = {id: sorted(each.get("capabilities", [])) for id, each in (document or {}).items()}
        yield from unless_equal(LISTS, "each model is listed once, with its capabilities", models, shown)


def _patterns(files: Files) -> Json:
    listed = {}
    for name in [*files.prompts, *files.recipes]:
        recipe = files.recipe(name) or {}
        names = dict.fromkeys(recipes.VARIABLE.findall(recipe.get("system", "")))
        variables = [{"name": each, **recipe.get("variables", {}).get(each, {})} for each in names]
        listed[name] = {"name": name, "variables": variables}
    return listed


def _models(files: Files, env: Mapping[str, str]) -> dict[str, list[str]]:
    models: dict[str, list[str]] = {f"woollama/{name}": [] for name in [*files.prompts, *files.recipes]}
    for name in dict.fromkeys(["ollama", *BUILT_IN_CLOUDS, *files.providers]):
        provider = Provider(name, files, env)
        patterns = provider.table.get("model_patterns") or ["*"]
        found = [model for model in _discovered(provider) if any(fnmatchcase(model, p) for p in patterns)]
        for model in [*provider.table.get("models", []), *found]:
            models[f"{name}/{model}"] = sorted(provider.capabilities_of(model))
    return models


def _discovered(provider: Provider) -> list[str]:
    if not provider.table.get("discover") or provider.lacks_its_key or provider.address != FAKES:
        return []
    if provider.name == "ollama":
        return OLLAMAS_MODELS
    return CATALOGUE if provider.name in ("usual", "array", "paged", "endless") else []
