"""What inferencers.toml holds: the model providers."""

from collections.abc import Mapping
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, convert

from .document import Document, check_url, entries

_RESERVED = ("woollama", "claude-code", "claude-agent")


class Sampling(Struct):
    """The part of a request's settings that the router reads itself."""

    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: int | float | None = None
    options: dict[str, Any] | None = None


class Inferencer(Struct, frozen=True):
    ignored_keys: ClassVar = {
        "capabilities",
        "management_protocol",
        "management_url",
        "parallel",
        "pool_max",
        "queue_max",
        "queue_timeout",
        "virtual",
    }
    refused_keys: ClassVar = dict.fromkeys(["api_base", "endpoint", "host", "url"], "use `base_url`")

    base_url: str
    api_key_env: str = ""
    extra_body: dict[str, Any] = {}
    models: tuple[str, ...] = ()
    discover: bool = False
    model_patterns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_url("base_url", self.base_url)
        convert(self.extra_body, Sampling)


class _InferencersFile(Struct):
    ignored_keys: ClassVar = {"management_protocols"}

    inferencers: dict[str, Any] = {}


def read_inferencers(file: Document, built_in: Mapping[str, Inferencer]) -> dict[str, Inferencer]:
    inferencers = {}
    for name, table in entries(file.read(_InferencersFile).inferencers):
        key = f"inferencers.{name}"
        if not name or "/" in name or name in _RESERVED:
            raise file.error(key, f"a provider's name has no slash, and is none of {', '.join(_RESERVED)}")
        if name in built_in and isinstance(table, dict):
            table = msgspec.structs.asdict(built_in[name]) | {k: v for k, v in table.items() if v != {}}
        inferencers[name] = file.decode(key, table, Inferencer)
    return inferencers
