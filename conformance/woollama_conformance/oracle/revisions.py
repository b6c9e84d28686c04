"""The config that a `Revision` edits, and which edits a router has to refuse.

The config is one JSON object for all the files. Its members are those of `Files`, and `servers` and
`conversationStore` for mcp.json. A server's table holds only what is added to the entry that starts the fake.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from . import configs, mcp
from .configs import CHAT, FAKES, TOOL, Files, Probe
from .data import Data, Json, at, without

NEEDS = frozenset({*configs.NEEDS, *mcp.NEEDS, "extras.responses"})
EDITED_SERVERS = ("near", "far")
"""These have the tools `ping` and `other`. The first speaks on stdio, and the second is at a URL."""
STORE, STORE_SERVER, AS_STARTED = "conversationStore", "store", "<as at the start>"
UNKNOWN_KEY = "unheard_of"
LISTENERS = ("first", "stateless", "sse")
STEADY_MODEL = "steady/m"
"""No edit touches this model's provider."""


class Edit(Data):
    path: list[str]
    value: Any = None
    """None removes the key."""


def address_of(provider: str) -> str:
    return f"${{{FAKES}}}/{provider}/v1"


def first_config(store: str) -> Json:
    """Return the config with which each revision begins, in a world with this kind of store."""
    usual = {"base_url": address_of("usual"), "api_key_env": "FIRST_KEY", "models": ["m"], "discover": True}
    recipe = {"inferencer": "usual/m", "system": "Be {{tone}}.", "tools": [TOOL]}
    return {
        "providers": {
            "steady": {"base_url": address_of("steady")},
            "usual": usual | {"extra_body": {"top_p": 0.1737}, "fallbacks": {"m": [STEADY_MODEL]}},
        },
        "recipes": {"first": recipe | {"params": {"temperature": 0.3737}}},
        "patterns": {"dir": "prompts", "default_inferencer": STEADY_MODEL},
        "prompts": {"essay": "Write.", "poem": "Rhyme."},
        "servers": {
            "box": {},
            "near": {"env": {"EDITED": "1"}, "disabledTools": ["other"]},
            "far": {"headers": {"edited": "1"}},
            **({STORE_SERVER: {}} if store == "mcp" else {}),
        },
        **({STORE: AS_STARTED} if store else {}),
    }


def _asking(model: str) -> Probe:
    """Return a request that `usual/m` fails, so that it shows both that provider's keys and the fallbacks."""
    body = {"model": model, "messages": [{"role": "user", "content": "hi"}], "max_tokens": 1737}
    return Probe(CHAT, body, fates={"usual/m": "status 500"})


PROBES = {
    "models": Probe("/v1/models"),
    "patterns": Probe("/w1/patterns"),
    **{model: _asking(model) for model in ("woollama/first", "woollama/essay", "usual/m")},
}


def edited(config: Json, edits: Iterable[Edit]) -> Json:
    """Return the config after these edits. An edit in a table that is gone does nothing."""
    config = deepcopy(config)
    for edit in edits:
        if isinstance(table := at(config, tuple(edit.path[:-1])), dict):
            table[edit.path[-1]] = deepcopy(edit.value)
            if edit.value is None:
                del table[edit.path[-1]]
    return config


def files_of(config: Json) -> Files:
    return Files(**without(config, "servers", STORE))


def cause_of_refusal(old: Json, new: Json) -> str:
    """Return the key for which a router that has `old` must refuse `new`, or "" if it must take it."""
    if _has_an_unknown_key(new):
        return UNKNOWN_KEY
    is_same = all(at(old, path) == at(new, path) for path in [(STORE,), ("servers", STORE_SERVER)])
    return "" if is_same else STORE


def _has_an_unknown_key(value: Any) -> bool:
    return isinstance(value, dict) and (UNKNOWN_KEY in value or any(map(_has_an_unknown_key, value.values())))
