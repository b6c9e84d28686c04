"""A router that is serving."""

from pathlib import Path

from woollama_fixtures.journal import Journal

from ..client import Client, Reply
from .process import Process


class Router(Client):
    def __init__(self, address: str, process: Process, journal: Journal, replies: list[Reply]) -> None:
        super().__init__(f"http://{address}", journal, replies)
        self.address = address
        self.process = process

    def model(self, kind: str = "chat", name: str = "m") -> str:
        """Return the id under which clients ask for the fake provider's model `name`.

        `kind` is the provider's dialect (chat, ollama, responses, messages), or embeddings, or images.
        """
        return f"{'ollama' if kind == 'ollama' else 'fake'}/{name}"

    def over(self, socket: Path) -> Client:
        """The same router, reached through a unix socket."""
        return Client("http://localhost", self.journal, self.replies, socket)
