"""What inferencers.toml holds: the model providers."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeAlias

import msgspec
from msgspec import Struct, convert

from .document import Document, check_url, entries

_RESERVED = ("woollama", "claude-code", "claude-agent")

DialectName: TypeAlias = Literal["chat", "messages", "ollama", "responses"]


class Sampling(Struct):
    """Checks the types of the settings that a config file most often has."""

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
    dialect: DialectName | tuple[DialectName, ...] = "chat"
    """The APIs that the provider speaks. A translated request goes in the first that can carry it."""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """How a chat request spells the token limit. Some providers ignore the newer name."""

    @property
    def dialects(self) -> tuple[DialectName, ...]:
        return (self.dialect,) if isinstance(self.dialect, str) else self.dialect

    def __post_init__(self) -> None:
        check_url("base_url", self.base_url)
        convert(self.extra_body, Sampling)
        if not self.dialects:
            raise ValueError("`dialect` must name at least one dialect")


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
            table = _inherited(built_in[name], table) | table
        inferencers[name] = file.decode(key, table, Inferencer)
    return inferencers


def _inherited(built_in: Inferencer, table: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys that a user's table takes over from the built-in provider of its name.

    Another address in place of a hosted service's is usually a proxy, which may speak only chat.
    """
    keys = msgspec.structs.asdict(built_in)
    is_moved = table.get("base_url", built_in.base_url) != built_in.base_url
    return keys | {"dialect": "chat"} if is_moved and "ollama" not in built_in.dialects else keys
