"""A client of a router that is serving. Cases use it in the same way on every gateway."""

from collections.abc import Callable, Mapping
from pathlib import Path

from woollama_fixtures.journal import Journal

from ..client import Client, Reply
from ..client.transport import Request, Transport
from .config import model_id
from .gateway import Gateway
from .process import Process


class Router(Client):
    mcp_path, sse_path = "/mcp", "/sse"
    client_key = "the-clients-own"
    """What a case may present as its key. For a gateway that asks for a key, the transport sends that."""

    def __init__(self, url: str, process: Process | None, journal: Journal, replies: list[Reply]) -> None:
        super().__init__(url, journal, replies)
        self.address = url.partition("://")[2]
        self._process = process
        self._model_id: Callable[[str, str], str] = model_id

    @property
    def has_a_process(self) -> bool:
        return self._process is not None

    @property
    def process(self) -> Process:
        assert self._process, "a case that uses the router's process must name the feature process.control"
        return self._process

    def model(self, kind: str = "chat", name: str = "m") -> str:
        """Return the id under which clients ask for the fake provider's model `name`.

        `kind` is the provider's dialect (chat, ollama, responses, messages), or embeddings, or images.
        """
        return self._model_id(kind, name)

    def over(self, socket: Path) -> Client:
        """Return a client that reaches the same router through a unix socket."""
        return Client("http://localhost", self.journal, self.replies, socket)

    def adapt_to(self, gateway: Gateway, headers: Mapping[str, str], ids: Callable[[str, str], str]) -> None:
        """Use a described gateway's own paths, headers and model ids from now on."""
        self.mcp_path, self.sse_path, self._model_id = gateway.mcp.path, gateway.mcp.sse_path, ids
        self.client_key = gateway.client_key or self.client_key
        self._transport = GatewayTransport(gateway, headers)


class GatewayTransport(Transport):
    """Changes each request as it leaves, so that the checks see the usual paths and no report holds a key."""

    def __init__(self, gateway: Gateway, headers: Mapping[str, str]) -> None:
        super().__init__()
        self._gateway = gateway
        self._headers = {name.lower(): value for name, value in headers.items()}

    def encode(self, request: Request) -> bytes:
        path, mark, query = request.url.raw_path.decode().partition("?")
        url = request.url.copy_with(raw_path=f"{self._gateway.path_of(path)}{mark}{query}".encode())
        headers = dict(request.headers)
        if key := self._gateway.client_key:
            headers["authorization"] = f"Bearer {key}"
            if path.startswith("/v1/messages"):
                headers["x-api-key"] = key
        return super().encode(request._replace(url=url, headers=headers | self._headers))
