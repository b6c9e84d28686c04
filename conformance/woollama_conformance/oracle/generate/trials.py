"""Makes trials: a drawn config, with the small requests that show what a router makes of it."""

from collections.abc import Sequence

from ..actions import Trial
from ..configs import CATALOGUE, CHAT, EMBEDDINGS, FATES, IMAGES, MESSAGES, RESPONSES, Files, Probe
from ..data import Json
from ..model.routing import Routed
from . import tables
from .spellings import SPELLINGS
from .values import Values

PROBES = 14
ANTHROPIC = {"anthropic-version": "2023-06-01"}
RUN = "/w1/patterns/{}/run"


def request(values: Values, path: str, model: str, settings: Json) -> Probe:
    """Return the smallest request for a model on this route, with these settings."""
    question = values.trace("User")
    messages = [{"role": "user", "content": question}]
    if path == RUN:
        body = {"input": values.choice([question, messages]), "options": settings}
        return Probe(RUN.format(model.removeprefix("woollama/")), body)
    prompts: dict[str, Json] = {
        CHAT: {"messages": messages},
        MESSAGES: {"messages": messages, "max_tokens": 64_000},
        IMAGES: {"prompt": question},
    }
    return Probe(path, {"model": model, **prompts.get(path, {"input": question}), **settings})


def _recipes(files: Files) -> list[str]:
    return [f"woollama/{name}" for name in [*files.recipes, *files.recipes, *files.prompts]]


def _variables(values: Values) -> Json:
    names = values.several([*tables.VARIABLES, "unused"], 4, least=0)
    return {name: values.choice([values.text("Value"), None, *tables.VALUES]) for name in names}


def of_chains(values: Values, tool: str) -> Trial:
    """Let the models of a chain fail in every way, at every place in it."""
    files, probes = tables.with_chains(values, tool), []
    models = [f"{name}/{model}" for name in files.providers for model in tables.MODELS]
    for _ in range(PROBES):
        if values.chance(0.4):
            model, path = values.choice(_recipes(files)), values.choice([CHAT, RESPONSES, MESSAGES, RUN, RUN])
        else:
            model = values.choice(models)
            path = values.choice([CHAT, CHAT, RESPONSES, RESPONSES, MESSAGES, EMBEDDINGS, IMAGES])
        is_chat = path not in (EMBEDDINGS, IMAGES)
        probe = request(values, path, model, tables.layer(values, ["temperature"] * is_chat, "chat", 2))
        assert probe.body
        probe.body |= values.some(0.45, stream=True) if is_chat else {}
        probe.body |= values.some(0.5, store=False) if path == RESPONSES else {}
        if path == RUN:
            probe.body |= values.some(
                0.4, model=values.choice([*models, "", None]), variables=_variables(values)
            )
        _add_fates(values, probe, files)
        probes.append(probe)
    return Trial(config=files, probes=probes)


def _add_fates(values: Values, probe: Probe, files: Files) -> None:
    routed = Routed(probe, files, {})
    probe.calls_a_tool = bool(routed.recipe and routed.recipe.get("tools")) and values.chance(0.5)
    for model in routed.chain():
        fates = list(FATES)
        if routed.recipe and not routed.body.get("stream"):
            # Whether the recipe has begun to answer then depends on whether the router streams.
            fates.remove("broken midway")
        if routed.provider(model).dialects != ["chat"]:
            fates = [fate for fate in fates if not fate.endswith("in a 200")]
        # A chain gets far only if its first model fails for a passing reason.
        fates += ["status 408", "status 429", "status 500", "broken off"] * 2
        if values.chance(0.75):
            probe.fates[model] = values.choice(fates)


def of_settings(values: Values, tool: str) -> Trial:
    """Let clients set the same things as their recipe and its provider."""
    settings = values.sample(list(SPELLINGS), 4)
    files = tables.with_rival_settings(values, settings, tool)
    return Trial(config=files, probes=[_with_settings(values, files, settings) for _ in range(PROBES)])


def _with_settings(values: Values, files: Files, settings: Sequence[str]) -> Probe:
    direct = [f"{name}/m" for name in files.providers]
    model = values.choice(direct if values.chance(0.15) else _recipes(files))
    path = values.choice([CHAT, CHAT, CHAT, RESPONSES, MESSAGES, *[RUN, RUN] * (model not in direct)])
    recipe = files.recipe(model.removeprefix("woollama/")) or {}
    dialect = tables.dialect_of(files, recipe.get("inferencer", model).partition("/")[0])
    own = tables.layer(values, settings, dialect, 2, path) if recipe else {}
    if path == CHAT and recipe and values.chance(0.2):
        # Some clients send a null for each setting that their user has left alone.
        own = dict.fromkeys(["temperature", "top_p", "max_tokens", "stop", "seed", "options"]) | own
    probe = request(values, path, model, own)
    assert probe.body
    if path == RUN:
        # A run takes settings at its top level too, and its `options` win over those.
        plain = [name for name in settings if name in ("temperature", "top_p")]
        probe.body |= tables.layer(
            values, [name for name in plain if name in own or "options" not in own], "chat", 2
        )
        probe.body |= values.some(0.7, variables=_variables(values))
    probe.body |= values.some(0.2, stream=True)
    probe.calls_a_tool = bool(recipe.get("tools")) and values.chance(0.5)
    return probe


def of_lists(values: Values) -> Trial:
    """List the models in both dialects, fetch some of them, and list and render the patterns."""
    files = tables.with_lists(values)
    probes = [Probe("/v1/models"), Probe("/v1/models", headers=ANTHROPIC), Probe("/w1/patterns")]
    one = f"{values.choice(list(files.providers))}/{values.choice([*CATALOGUE[:6], 'qwen'])}"
    probes.append(Probe(f"/v1/models/{one}", headers=values.choice([{}, ANTHROPIC])))
    for name in values.choices([*files.recipes, *files.prompts, "nothing"], k=8):
        given = values.some(
            0.8, input=values.text("User"), variables=values.choice([_variables(values), None])
        )
        probes.append(Probe(f"/w1/patterns/{name}/render", given))
    return Trial(config=files, probes=probes)
