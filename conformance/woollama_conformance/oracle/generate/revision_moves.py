"""Draws revisions: small edits to the config files, each followed by a reload."""

from collections.abc import Iterable, Iterator, Set
from typing import Any

from ..actions import Revision, Step
from ..configs import CLOSED, TOOL
from ..data import Json, at
from ..revisions import (
    LISTENERS,
    NEEDS,
    STEADY_MODEL,
    STORE,
    STORE_SERVER,
    UNKNOWN_KEY,
    Edit,
    address_of,
    cause_of_refusal,
    edited,
    first_config,
)
from ..scenario import StoreKind, World
from ..servers import Server
from .context import Context, move
from .values import Values

RELOADS = 12
_CLOSED_URL = f"${{{CLOSED}}}"

Choices = dict[str, list[Any]]
"""For each key, by its dotted path, the values that an edit may give it. None removes the key."""

ACCEPTED: Choices = {
    "providers.usual.api_key_env": [None, "FIRST_KEY", "SECOND_KEY"],
    "providers.usual.models": [None, ["m"], ["m", "listed"]],
    "providers.usual.model_patterns": [None, ["qwen*"], ["q*3", "big"]],
    "providers.usual.capabilities": [None, {"embedding": ["qwen*"]}, {"chat": ["qwen3"]}],
    "providers.usual.discover": [None, True, False],
    "providers.usual.extra_body": [None, {"top_p": 0.1737}, {"top_p": 0.2737}],
    "providers.usual.max_tokens_field": [None, "max_completion_tokens"],
    "providers.usual.fallbacks": [None, {"m": [STEADY_MODEL]}, {"m": ["steady/big"]}],
    "providers.usual.dialect": [None, "responses"],
    "providers.spare": [None, {"base_url": address_of("spare"), "models": ["m"]}],
    "recipes.first.system": ["Be {{tone}}.", "Be {{tone}} to {{who}}.", "Be very {{tone}}."],
    "recipes.first.variables": [None, {"tone": {"default": "kind"}}, {"tone": {"description": "How."}}],
    "recipes.first.params": [None, {"temperature": 0.3737}, {"temperature": 0.4737}],
    "recipes.first.tools": [None, [TOOL]],
    "recipes.first.fallbacks": [None, ["steady/small"]],
    "recipes.first.inferencer": ["usual/m", STEADY_MODEL],
    "recipes.second": [None, {"inferencer": STEADY_MODEL, "system": "Count."}],
    "providers.usual.base_url": [address_of("usual"), f"{_CLOSED_URL}/usual/v1"],
    "patterns.default_inferencer": [STEADY_MODEL, "steady/big"],
    "prompts.essay": ["Write.", "Write on {{topic}}."],
    "prompts.poem": [None, "Rhyme."],
    "servers.near.description": [None, "A comment."],
    "servers.near.env": [None, {"EDITED": "1"}, {"EDITED": "2"}],
    "servers.near.args": [None, ["one"], ["one", "two"]],
    "servers.near.cwd": [None, "~"],
    "servers.near.disabledTools": [None, ["other"]],
    "servers.far.headers": [None, {"edited": "1"}, {"edited": "2"}],
    "servers.far.url": [None, "?key=1", "?key=2"],
    "servers.far.allowedTools": [None, ["ping"]],
    "servers.far.disabled": [None, True],
    "servers.near": [None, {}],
}
"""In this order, no edit hides what a later one changes."""
REFUSED: Choices = {
    STORE: [None, "box", {"type": "http", "url": _CLOSED_URL}],
    f"servers.{STORE_SERVER}": [None],
    f"servers.{STORE_SERVER}.command": ["./"],
    f"servers.{STORE_SERVER}.args": [["one"]],
    f"servers.{STORE_SERVER}.env": [{"EDITED": "1"}],
    f"servers.{STORE_SERVER}.cwd": ["~"],
    f"servers.{STORE_SERVER}.disabled": [True],
    **{f"{table}.{UNKNOWN_KEY}": [1] for table in ("providers.usual", "recipes.first", "servers.box")},
}
_IN_EACH_FILE = ("providers.spare", "recipes.second", "servers.near")


def world(values: Values, features: Set[str] = frozenset(), store: StoreKind | None = None) -> World:
    def tools(server: str, *names: str) -> Json:
        return {name: {"description": f"The scripted tool {server}.{name}"} for name in names}

    servers = {
        "box": Server(tools("box", "ping"), "http"),
        "near": Server(tools("near", "ping", "other"), "stdio", catalog=True),
        "far": Server(tools("far", "ping", "other"), "http", catalog=True),
    }
    kinds: list[StoreKind] = ["mcp", "mcp", "rest", ""]
    store = values.choice(kinds) if store is None else store
    return World(recipes={"plain": {"inferencer": "fake/m"}}, servers=servers, store=store)


def revision(values: Values, store: StoreKind, keys: Iterable[str]) -> Revision:
    """Edit each of these keys in turn, with one reload for each."""
    config, reloads = first_config(store), []

    def edit_of(key: str) -> Edit:
        path = key.split(".")
        others = [each for each in (ACCEPTED | REFUSED)[key] if each != at(config, tuple(path))]
        return Edit(path, values.choice(others or [None]))

    for key in keys:
        edits = [edit_of(key)]
        if cause_of_refusal(config, after := edited(config, edits)):
            # These show a router that takes a part of what it refuses.
            edits += map(edit_of, _IN_EACH_FILE)
        else:
            config = after
        reloads.append(edits)
    return Revision(reloads=reloads, listeners=list(LISTENERS))


@move(*NEEDS, reloads=1)
def edit_the_files(context: Context) -> Iterator[Step]:
    keys = context.values.choices([*ACCEPTED, *REFUSED], k=RELOADS)
    yield revision(context.values, context.world.store, keys)
