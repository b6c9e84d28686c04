"""Makes configs. One holds many providers and recipes, since starting a router costs hundreds of actions."""

from collections.abc import Set

from woollama_fixtures.dialects import ENDPOINTS

from ..configs import FAKES, NEEDS
from ..data import Json
from ..scenario import StoreKind, World
from .servers import listing as listing
from .servers import servers_only as servers_only
from .values import Values

RECIPES = ("writer", "helper", "clerk", "tutor", "scout", "judge", "two-words", "v1_2", "Upper", "last")
RECIPES_WITH_TOOLS = 6
CLAUDE_RECIPES = ("claude", "claude-tools")
MODELS = ("m", "big", "org/m:7b", "M-é")
MOST_TRACES = 1000
DEFAULTS = ["", 0, False, True, 7]


def world(values: Values, features: Set[str], store: StoreKind) -> World:
    """Return a world that uses only these features."""
    made = servers_only(values, features)
    if "woollama.config" not in features:
        return made
    _add_providers(made, values, features)
    made.store = store
    made.executors = True
    made.env["ANTHROPIC_API_KEY"] = values.trace("Key")
    made.providers["anthropic"] = {"api_key_env": "ANTHROPIC_API_KEY"}
    made.env |= values.some(0.3, WOOLLAMA_AGENT_NETWORKING=values.choice(["limited", "unrestricted"]))
    if "extras.hardening" in features:
        # 0 lifts a limit, and must not be read as "at once" or as "unset".
        limits = ["BACKEND_TIMEOUT_SECS", "TOOL_TIMEOUT", "MCP_CONNECT_TIMEOUT_SECS", "CLAUDE_PROCESSES"]
        made.env |= values.some(0.25, **{f"WOOLLAMA_{name}": "0" for name in limits})
    models = [model for model in model_ids(made, features) if not model.startswith("anthropic/")]
    by_dialect = list(
        {made.dialect_of(model): model for model in values.sample(models, len(models))}.values()
    )
    for number, name in enumerate(RECIPES):
        # Each dialect gets a recipe with tools and one without. The others are left to chance.
        place = number % RECIPES_WITH_TOOLS
        model = by_dialect[place] if place < len(by_dialect) else values.choice(models)
        made.recipes[name] = recipe(values, made, model, features, has_tools=number < RECIPES_WITH_TOOLS)
    for name in CLAUDE_RECIPES:
        tools = ["box.echo", "box.ping"] if name.endswith("tools") and made.servers else []
        made.recipes[name] = {
            "inferencer": "claude-code/haiku",
            "system": values.text("System") + " {{who}}",
            "tools": tools,
        }
    # A router may change the line endings of a file that it reads.
    made.patterns = {name: system(values).replace("\r", "") for name in ("essay", "helper")}
    if "pooling" in features:
        for number, protocol in enumerate(values.sample(["device", "ollama", "custom"], 3)):
            room = {"parallel": values.choice([1, 1, 2]), "pool_max": 2 if number == 2 else 1}
            made.devices[f"pooled-{protocol}"] = {"protocol": protocol, **room}
    made.fallbacks = model_ids(made, features) if "fallbacks" in features else []
    return made


def _add_providers(made: World, values: Values, features: Set[str]) -> None:
    dialects = [
        name for name in ENDPOINTS if f"provider.{name}" in features and name not in ("chat", "ollama")
    ]
    tables: dict[str, Json] = {"lab": {}, "bare": {}, "groq": {}, "openai": {}}
    tables |= {f"lab-{name}": {"dialect": name} for name in dialects}
    if features >= {*NEEDS}:
        tables |= _rarer_providers(values)
    for name, table in tables.items():
        if name != "bare":
            table["api_key_env"] = f"{name.upper().replace('-', '_')}_API_KEY"
            made.env[table["api_key_env"]] = values.trace("Key")
        if name not in ("groq", "openai"):
            table |= provider_keys(values)
            made.catalogues[name] = values.several([*MODELS, "qwen3", "qwen3:8b", "other"], 5, least=0)
        made.providers[name] = table
    made.catalogues["ollama"] = ["m", "qwen3:8b"]
    made.env |= {"EMPTY": "", "SOME_MODEL": "from-env"}
    made.providers["spare"] = {
        "models": ["${SOME_MODEL}", "${EMPTY:-a}b", "${NOT_SET:-c}", "x${EMPTY}", "$SOME_MODEL"]
    }


def _rarer_providers(values: Values) -> dict[str, Json]:
    """Return a provider of several dialects, a second Ollama, and an address without /v1."""
    several = values.choice([["responses", "chat"], ["messages", "chat"], ["chat", "messages", "responses"]])
    return {
        "several": {"dialect": several},
        "ollama-2": {"dialect": "ollama", "base_url": f"${{{FAKES}}}/ollama-2"},
        "lab-messages": {"dialect": "messages", "base_url": f"${{{FAKES}}}/lab-messages"},
        "lab": {"max_tokens_field": values.choice(["max_tokens", "max_completion_tokens"])},
    }


def provider_keys(values: Values) -> Json:
    patterns = values.several(["qwen*", "*/*", "m", "*:?b"], 2)
    keys = {"models": values.several(MODELS, 3, least=0), "discover": values.chance(0.6)}
    return keys | values.some(0.5, model_patterns=patterns, extra_body=settings(values))


def settings(values: Values) -> Json:
    """Return settings in chat's spelling that every dialect has."""
    return values.some(
        0.5,
        temperature=values.choice([0, 0.0, values.fraction(), values.fraction()]),
        top_p=values.choice([1, values.fraction()]),
        max_tokens=values.whole_number(),
    )


def system(values: Values) -> str:
    names = values.several(["who", "tone", "who", "n_1"], 3, least=0)
    return (
        values.text("System") + "".join(f" {{{{{name}}}}}" for name in names) + values.choice(["", "\n", "."])
    )


def recipe(values: Values, made: World, model: str, features: Set[str], has_tools: bool) -> Json:
    table: Json = {"inferencer": model, "system": "" if values.chance(0.1) else system(values), "tools": []}
    dialect = made.dialect_of(model)
    if has_tools and (dialect != "ollama" or "extras.ollama" in features):
        table["tools"] = values.several([tool for tool in made.tools() if tool != "box.secret"], 4, least=2)
    params = settings(values) if values.chance(0.7) else {}
    if dialect in ("chat", "ollama"):
        params |= values.some(
            0.25, seed=values.choice([0, values.whole_number()]), stop=[values.trace("Stop")]
        )
    if dialect == "chat":
        params |= values.some(
            0.2, top_k=0, logprobs=False, own_setting={"on": False, "word": values.trace("Param")}
        )
    if dialect == "ollama":
        params["options"] = {
            "num_ctx": values.whole_number(),
            **values.some(0.4, top_k=0, repeat_penalty=values.fraction()),
        }
    variables = {
        name: values.some(
            0.6,
            default=values.choice([values.text("Default"), *DEFAULTS]),
            description=values.trace("About"),
            choices=["", "é"],
        )
        for name in ("who", "tone")
        if f"{{{{{name}}}}}" in table["system"]
    }
    return table | {key: each for key, each in (("params", params), ("variables", variables)) if each}


def model_ids(made: World, features: Set[str]) -> list[str]:
    """List the models that a request may name, in the spelling of a woollama-style router."""
    usual = {"chat": "fake/m", "ollama": "ollama/m"}
    ids = [usual.get(name, f"fake-{name}/m") for name in ENDPOINTS if f"provider.{name}" in features]
    if "woollama.config" in features and "provider.ollama" in features:
        ids.append("ollama/org/m:7b")
    return ids + [f"{name}/{model}" for name in made.providers if name != "spare" for model in MODELS[1:3]]
