"""What inferencers.toml holds: the model providers."""

from collections.abc import Container, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct, convert

from .document import Document, check_url, entries
from .pooling import Protocol, read_protocols

_RESERVED = ("woollama", "claude-code", "claude-agent")

DialectName: TypeAlias = Literal["chat", "messages", "ollama", "responses"]
Count: TypeAlias = Annotated[int, Meta(ge=0)]
Seconds: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]


class Sampling(Struct):
    """Checks the types of the settings that a config file most often has."""

    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: int | float | None = None
    options: dict[str, Any] | None = None


class Inferencer(Struct, frozen=True):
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
    timeout: Seconds | None = None
    """The longest silence, in place of WOOLLAMA_BACKEND_TIMEOUT_SECS. 0 is no limit."""
    fallbacks: dict[str, tuple[str, ...]] = {}
    """For a model of this provider, the ids of the models to try when it fails."""
    capabilities: dict[str, tuple[str, ...]] = {}
    """For a capability, the patterns of the models that have it."""

    # docs/pooling.md explains these. Without a `management_url` they do nothing.
    management_url: str = ""
    management_protocol: str = "device"
    parallel: Count = 1
    pool_max: Count | None = None
    queue_max: Count | None = None
    queue_timeout: Seconds = 30
    virtual: dict[str, str] = {}

    @property
    def device(self) -> str:
        """Return the address by which the provider's device is known, or "" if it is not pooled."""
        return self.management_url.rstrip("/")

    @property
    def dialects(self) -> tuple[DialectName, ...]:
        return (self.dialect,) if isinstance(self.dialect, str) else self.dialect

    def __post_init__(self) -> None:
        check_url("base_url", self.base_url)
        if self.management_url:
            check_url("management_url", self.management_url)
        convert(self.extra_body, Sampling)
        if not self.dialects:
            raise ValueError("`dialect` must name at least one dialect")


class _InferencersFile(Struct):
    inferencers: dict[str, Any] = {}
    management_protocols: dict[str, Any] = {}


def read_inferencers(
    file: Document, built_in: Mapping[str, Inferencer]
) -> tuple[dict[str, Inferencer], dict[str, Protocol]]:
    """Return all the providers, with the file's laid over those built in, and the management protocols."""
    top = file.read(_InferencersFile)
    inferencers, protocols = dict(built_in), read_protocols(file, top.management_protocols)
    for name, table in entries(top.inferencers):
        key = f"inferencers.{name}"
        if not name or "/" in name or name in _RESERVED:
            raise file.error(key, f"a provider's name has no slash, and is none of {', '.join(_RESERVED)}")
        if name in built_in and isinstance(table, dict):
            table = _inherited(built_in[name], table) | table
        inferencers[name] = file.decode(key, table, Inferencer)
    for name, provider in inferencers.items():
        for model, others in provider.fallbacks.items():
            check_fallbacks(file, f"inferencers.{name}.fallbacks.{model}", others, inferencers)
        inferencers[name] = _with_pooling_checked(file, name, inferencers, protocols)
    return inferencers, protocols


def check_fallbacks(file: Document, key: str, ids: Iterable[str], providers: Container[str]) -> None:
    """Refuse a fallback that cannot work. Otherwise the mistake would show only during an outage."""
    for id in ids:
        provider, _, name = id.partition("/")
        if not name or provider not in providers:
            raise file.error(key, f"{id!r} must be provider/model, with a provider of inferencers.toml")


def _with_pooling_checked(
    file: Document, name: str, providers: Mapping[str, Inferencer], protocols: Container[str]
) -> Inferencer:
    """Warn of pooling keys that will do nothing. An unknown protocol turns pooling off, as in woollama."""
    key, provider = f"inferencers.{name}", providers[name]
    if not provider.device:
        if provider.virtual or provider.pool_max or provider.queue_max is not None or provider.parallel != 1:
            file.warn(key, "its pooling keys do nothing without a `management_url`")
    elif provider.management_protocol not in protocols:
        file.warn(
            key, f"there is no management protocol {provider.management_protocol!r}, so it is not pooled"
        )
        return msgspec.structs.replace(provider, management_url="")
    else:
        protocol = next(p.management_protocol for p in providers.values() if p.device == provider.device)
        if protocol != provider.management_protocol:
            file.warn(
                key, f"it shares its device with an earlier provider, whose protocol {protocol!r} is used"
            )
    return provider


def _inherited(built_in: Inferencer, table: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys that a user's table takes over from the built-in provider of its name.

    Another address in place of a hosted service's is usually a proxy, which may speak only chat.
    """
    keys = msgspec.structs.asdict(built_in)
    is_moved = table.get("base_url", built_in.base_url) != built_in.base_url
    return keys | {"dialect": "chat"} if is_moved and "ollama" not in built_in.dialects else keys
