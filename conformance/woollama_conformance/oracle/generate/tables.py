"""Draws the tables of inferencers.toml and recipes.toml from their documented keys."""

from collections.abc import Sequence
from typing import Any

from ..configs import CLOSED, FAKES, LISTERS, SILENT, Files
from ..data import Json
from ..model.tables import Provider
from .spellings import merged, spellings, written
from .values import Values

MODELS = ("m", "big", "org/m:7b")
DIALECTS: list[Any] = ["chat", "responses", "messages", "ollama", ["chat"], ["messages"], ["chat", "ollama"]]
DIALECTS += [["chat", "messages"], ["messages", "chat"], ["responses", "chat"], ["chat", "responses"]]
BUILT_IN = ("ollama", "openai", "anthropic", "groq", "openrouter", "together")
RECIPES = ("one", "two", "three", "four", "five", "team/six", "é.7")
PORTABLE = ("temperature", "max_tokens", "top_p")
VARIABLES = ("who", "tone", "n_1", "a.b-c", "é")
VALUES: list[Any] = ["", 0, False, True, 7, 0.5, ["é"], "{{tone}}", r"\1 \g<0> $&"]
COMMENTS = ("description", "comment", "note", "notes", "_why", "$schema", "//")


def provider(values: Values, name: str, dialect: Any = None) -> Json:
    """Return a provider that the fake serves. A built-in one gets only some keys, and keeps the others."""
    table = _comment(values)
    if dialect or (name != "ollama" and values.chance(0.4 if name in BUILT_IN else 0.8)):
        table["dialect"] = dialect or values.choice(DIALECTS)
    if name != "ollama" or values.chance(0.5):
        has_own_root = table.get("dialect", name) in ("messages", "ollama", ["messages"])
        ending = values.choice(["/v1", "/v1", "/v1/", "/v1?api-version=1", *["", "/"] * has_own_root])
        table["base_url"] = f"{_reference(values, FAKES)}/{name}{ending}"
    if values.chance(0.6 if name in BUILT_IN else 0.8):
        table["api_key_env"] = values.choice(
            ["FIRST_KEY", "SECOND_KEY", "PADDED_KEY", "", "${BLANK:-FIRST_KEY}"]
        )
    table |= values.some(0.4, max_tokens_field=values.choice(["max_tokens", "max_completion_tokens"]))
    table |= values.some(0.2, timeout=values.choice([0, 600, 599.5]))
    # Without a `management_url`, or with an unknown protocol, the keys of pooling do nothing.
    return table | values.some(0.08, virtual={"m": "other"}, pool_max=1, queue_max=0, management_url="")


def _reference(values: Values, variable: str) -> str:
    return values.choice(["${%s}", "${%s}", "${env:%s}", "${%s:-unused}"]) % variable


def _comment(values: Values) -> Json:
    return {values.choice(COMMENTS): "Its ${UNSET} is no reference."} if values.chance(0.15) else {}


def unusable(values: Values) -> Json:
    """Return keys with which a provider cannot answer: for its address, its key, or its device."""
    return values.choice(
        [
            {"base_url": f"${{{CLOSED}}}/v1"},
            {"base_url": f"${{{SILENT}}}/v1", "timeout": 0.005},
            {"api_key_env": values.choice(["BLANK", "UNSET"])},
            {"management_url": f"${{{CLOSED}}}"},
        ]
    )


def layer(values: Values, settings: Sequence[str], dialect: str, number: int, path: str = "") -> Json:
    """Return most of these settings, each in one of its spellings. `number` is 0 for the weakest layer."""
    table: Json = {}
    for setting in settings:
        if (choices := spellings(setting, dialect, path)) and values.chance(0.65):
            table = merged(table, written(values, values.choice(choices), number, values.chance(0.25)))
    return table


def system(values: Values) -> str:
    tokens = ["{{%s}}", "{{%s}}", "{{ %s }}", "{{{%s}}}", "{%s}", "${%s}"]
    names = values.choices(VARIABLES, k=values.randint(0, 4))
    words = [values.text("System"), *(values.choice(tokens) % name for name in names)]
    return " ".join(words) + values.choice(["", "", "\n", "."])


def recipe(values: Values, model: str) -> Json:
    table = {"inferencer": model, **_comment(values)}
    if values.chance(0.9):
        table["system"] = "" if values.chance(0.08) else system(values)
    variables = {
        name: values.some(
            0.65,
            default=values.choice([values.text("Default"), *VALUES]),
            description=values.choice([values.trace("About"), ""]),
            choices=values.choice([[], ["", "é"], [0, 1]]),
        )
        for name in values.several(VARIABLES, 4, least=0)
    }
    return table | values.some(0.85, variables=variables) | values.some(0.3, tools=[])


def add_patterns(values: Values, files: Files, model: str) -> None:
    if values.chance(0.6):
        folder = values.choice(["prompts", "./prompts/", "~/prompts"])
        files.patterns = {"dir": folder, **values.some(0.85, default_inferencer=model)}
        files.prompts = {
            name: system(values).replace("\r", "") for name in ("essay", "two words", RECIPES[0])
        }


def with_chains(values: Values, tool: str) -> Files:
    """Return a config in which most models have fallbacks. Every dialect can carry all of its settings."""
    files = Files()
    names = ["a", "b", *values.sample(["c", "d", *BUILT_IN], 2)]
    ids = [f"{name}/{model}" for name in names for model in MODELS]

    def chain() -> list[str]:
        return values.choices(ids, k=values.choice([0, 1, 2, 2, 3, 4]))

    for name in names:
        table = files.providers[name] = provider(values, name)
        table |= unusable(values) if name != "a" and values.chance(0.3) else {}
        table |= values.some(0.6, extra_body=layer(values, PORTABLE[:2], "chat", 0))
        table |= values.some(0.2, capabilities={values.choice(["chat", "embedding", "image"]): ["b?g"]})
        table["fallbacks"] = {
            model.replace("big", "${BIG}"): chain() for model in MODELS if values.chance(0.85)
        }
    for name in values.sample(RECIPES, 4):
        table = files.recipes[name] = recipe(values, values.choice(ids))
        table |= values.some(0.5, fallbacks=values.choice([[], chain(), chain()]))
        table |= values.some(0.5, params=layer(values, PORTABLE[:2], "chat", 1))
        table |= values.some(0.4, tools=[tool]) if tool else {}
    add_patterns(values, files, values.choice(ids))
    return files


def with_rival_settings(values: Values, settings: Sequence[str], tool: str) -> Files:
    """Return a config in which the providers and the recipes set the same few things."""
    files = Files()
    for name in ["a", "b", values.choice(BUILT_IN[:4])]:
        own = (
            None if name in BUILT_IN else values.choice(["chat", "messages", "ollama", "ollama", "responses"])
        )
        table = files.providers[name] = provider(values, name, own)
        table |= values.some(0.8, extra_body=layer(values, settings, dialect_of(files, name), 0))
    for name in values.sample(RECIPES, 6):
        owner = values.choice(list(files.providers))
        table = files.recipes[name] = recipe(values, f"{owner}/{values.choice(MODELS)}")
        table |= values.some(0.9, params=layer(values, settings, dialect_of(files, owner), 1))
        if tool and ({"parallel_tool_calls", "tool_choice"} & {*settings} or values.chance(0.15)):
            table["tools"] = [tool] * values.randint(1, 2)
    add_patterns(values, files, "a/m")
    return files


def dialect_of(files: Files, name: str) -> str:
    dialects = Provider(name, files, {}).dialects
    return "ollama" if "ollama" in dialects else dialects[0]


def with_lists(values: Values) -> Files:
    """Return a config whose providers list their models in every way."""
    files = Files()
    for name in [*values.sample(LISTERS, 4), *values.several(BUILT_IN[:3], 2)]:
        dialect = {"paged": values.choice(["messages", ["chat", "messages"]]), "endless": "chat"}.get(name)
        table = files.providers[name] = provider(values, name, dialect)
        table |= values.some(0.85 if name in LISTERS else 0.4, discover=values.chance(0.8))
        names = [
            "m",
            "Big",
            "own",
            "q[1]",
            "embed-1",
            "${BIG}",
            "${BLANK:-x}y",
            "z${BLANK}",
            "${UNSET:-}w",
            "$BIG",
        ]
        patterns = ["qwen*", "*/*", "m", "*:?b", "big", "*", "qwen3"]
        kinds = {
            kind: values.several([*patterns, "q[1]", "embed-*"], 2, 0)
            for kind in ("chat", "embedding", "tts")
        }
        table |= values.some(
            0.6,
            models=values.choices([*names, "${AWKWARD}"], k=values.randint(0, 4)),
            model_patterns=values.several(patterns, 3, least=0),
            capabilities=values.some(0.7, **kinds),
        )
        # A router may remember what a provider has listed, so one that lists models stays within reach.
        if values.chance(0.3):
            table |= (
                unusable(values) if name in ("failing", "garbled") else values.some(0.5, api_key_env="BLANK")
            )
    for name in values.several(RECIPES, 5):
        files.recipes[name] = recipe(values, "ollama/m")
    add_patterns(values, files, "ollama/m")
    return files
