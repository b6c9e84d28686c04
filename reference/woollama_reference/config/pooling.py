"""The `[management_protocols]` of inferencers.toml: how a device lists, loads and unloads its models."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from msgspec import Struct

from .document import Document, check_url, entries

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class Endpoint(Struct, frozen=True):
    """Describes one call. `{base}` and `{id}` are replaced in the URL, the body and the headers' values."""

    url: str
    method: str = "POST"
    body: str = ""
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        check_url("url", self.url.replace("{base}", "http://device").replace("{id}", "model"))
        if self.method.upper() not in _METHODS:
            raise ValueError(f"`method` must be one of {', '.join(_METHODS)}")


class RunningEndpoint(Endpoint, frozen=True, kw_only=True):
    method: str = "GET"
    path: str
    """The dotted path to the array of loaded models. An empty one is the whole reply."""
    id_field: str = ""
    """The field of each item that holds the id. Without it the items are the ids."""


class Endpoints(Struct, frozen=True):
    running: RunningEndpoint
    start: Endpoint
    stop: Endpoint


class RestProtocol(Struct, frozen=True, tag_field="kind", tag="rest"):
    endpoints: Endpoints


class OllamaProtocol(Struct, frozen=True, tag_field="kind", tag="ollama"):
    keep_alive: str | int | None = None


Protocol: TypeAlias = RestProtocol | OllamaProtocol

BUILT_IN_PROTOCOLS: Mapping[str, Protocol] = {
    "ollama": OllamaProtocol(),
    "device": RestProtocol(
        Endpoints(
            RunningEndpoint("{base}/api/v1/models/running", path="running"),
            Endpoint("{base}/api/v1/models/{id}/start"),
            Endpoint("{base}/api/v1/models/{id}/stop"),
        )
    ),
}


def read_protocols(file: Document, tables: Mapping[str, Any]) -> dict[str, Protocol]:
    protocols = dict(BUILT_IN_PROTOCOLS)
    for name, table in entries(tables):
        key = f"management_protocols.{name}"
        match table:
            case _ if name in BUILT_IN_PROTOCOLS:
                file.warn(key, "this protocol is built in, so the table is ignored")
            case {"kind": "rest"}:
                protocols[name] = file.decode(key, table, RestProtocol)
            case {"kind": "ollama"}:
                protocols[name] = file.decode(key, table, OllamaProtocol)
            case _:
                raise file.error(key, '`kind` must be "rest" or "ollama"')
    return protocols
