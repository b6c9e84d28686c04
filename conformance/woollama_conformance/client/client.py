"""Sends requests to one router."""

import json as jsonlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import httpx

from woollama_fixtures.journal import Journal, Overdue

from .chat import ChatReply
from .reply import Reply
from .responses import ResponseReply
from .transport import Request, Transport

if TYPE_CHECKING:
    import anthropic
    import openai

R = TypeVar("R", bound=Reply)
Headers = Mapping[str, str | tuple[str, ...] | None]
"""Request headers. A value of None leaves that header out, and a tuple gives it one line for each member."""


class Client:
    def __init__(self, url: str, journal: Journal, replies: list[Reply], socket: Path | None = None) -> None:
        self.url = url
        self.journal = journal
        self.replies = replies
        self.headers: dict[str, str] = {}
        """Headers that are sent with every request."""
        self._transport = Transport(socket)

    def __repr__(self) -> str:
        return "router"

    def send(
        self,
        kind: type[R],
        method: str,
        path: str,
        json: Any = None,
        *,
        content: bytes | None = None,
        headers: Headers | None = None,
        wait: bool = True,
    ) -> R:
        """Send a request. With `wait=False`, return the reply at once, while it is still arriving."""
        if content is None and json is not None:
            content = jsonlib.dumps(json, ensure_ascii=False).encode(errors="backslashreplace")
        typed = {} if content is None else {"content-type": "application/json"}
        merged = {name.lower(): value for name, value in {**typed, **self.headers, **(headers or {})}.items()}
        sent = {name: value for name, value in merged.items() if value is not None}
        reply = kind(Request(method, _parsed_url(self.url + path), sent, content or b""), self.journal, json)
        reply.resend = lambda body: self.send(kind, method, path, body, headers=headers)
        self.replies.append(reply)
        return reply.fetch(self._transport, wait)

    def get(self, path: str, **options: Any) -> Reply:
        return self.send(Reply, "GET", path, **options)

    def post(self, path: str, json: Any = None, **options: Any) -> Reply:
        return self.send(Reply, "POST", path, json, **options)

    def delete(self, path: str, **options: Any) -> Reply:
        return self.send(Reply, "DELETE", path, **options)

    def chat(
        self,
        model: object,
        messages: str | Sequence[Any] = "hi",
        *,
        headers: Headers | None = None,
        wait: bool = True,
        **fields: Any,
    ) -> ChatReply:
        """Send a chat request.

        A string stands for one user message, and other keywords become fields of the request.
        """
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        body = {"model": model, "messages": messages, **fields}
        return self.send(ChatReply, "POST", "/v1/chat/completions", body, headers=headers, wait=wait)

    def respond(
        self, model: object, input: object = "hi", *, wait: bool = True, **fields: Any
    ) -> ResponseReply:
        body = {"model": model, "input": input, **fields}
        return self.send(ResponseReply, "POST", "/v1/responses", body, wait=wait)

    def models(self) -> list[str]:
        return [model["id"] for model in self.get("/v1/models").json["data"]]

    @contextmanager
    def sdk(self) -> Iterator["openai.OpenAI"]:
        """Lend OpenAI's SDK, and put whatever it raises into words."""
        with _explained("OpenAI"):
            yield self.openai

    @contextmanager
    def anthropic_sdk(self) -> Iterator["anthropic.Anthropic"]:
        """Lend Anthropic's SDK, and put whatever it raises into words."""
        with _explained("Anthropic"):
            yield self.anthropic

    @cached_property
    def openai(self) -> "openai.OpenAI":
        import openai

        return openai.OpenAI(base_url=f"{self.url}/v1", **self._sdk_options())

    @cached_property
    def anthropic(self) -> "anthropic.Anthropic":
        import anthropic

        return anthropic.Anthropic(base_url=self.url, **self._sdk_options())

    def _sdk_options(self) -> dict[str, Any]:
        """Make an official SDK validate strictly and never retry. Its requests are checked like our own."""
        import httpx2

        def relay(request: httpx2.Request) -> httpx2.Response:
            body = jsonlib.loads(request.read()) if request.read() else None
            kept = {name: request.headers[name] for name in _SDK_HEADERS if name in request.headers}
            reply = self.send(Reply, request.method, request.url.raw_path.decode(), body, headers=kept)

            def content() -> Iterator[bytes]:
                yield reply.body
                if reply.broken:
                    raise httpx2.RemoteProtocolError("the connection broke")

            return httpx2.Response(reply.status, headers=reply.headers.multi_items(), content=content())

        return {
            "api_key": "unused",
            "max_retries": 0,
            "http_client": httpx2.Client(transport=httpx2.MockTransport(relay), trust_env=False),
            "_strict_response_validation": True,
        }


_parsed_url = lru_cache(1024)(httpx.URL)
_SDK_HEADERS = ("accept", "user-agent", "anthropic-version", "anthropic-beta")


@contextmanager
def _explained(maker: str) -> Iterator[None]:
    """Turn what an SDK raises into a failure in words. Some of its errors have no text."""
    try:
        yield
    except Overdue:
        raise
    except Exception as error:
        field = _refused_field(error.__cause__)
        found = (
            f"whose `{field}` the SDK refuses" if field else f"on which the SDK raises {type(error).__name__}"
        )
        said = f"expected a reply that the {maker} SDK reads, received a reply {found}\n{str(error)[:300]}"
        raise AssertionError(said) from error


def _refused_field(error: BaseException | None) -> str:
    """Name the first field that an SDK's types refuse, or return "" if the error is of another kind."""
    import pydantic  # The SDK has loaded it by now, and a run without an SDK need not.

    flaws = error.errors() if isinstance(error, pydantic.ValidationError) else []
    # Every member of a union has its own complaints. Only those of the member with the right `type` count.
    others = [flaw["loc"][:-1] for flaw in flaws if flaw["loc"][-1:] == ("type",)]
    places = [flaw["loc"] for flaw in flaws]
    own = [place for place in places if not any(place[: len(other)] == other for other in others)]
    return next((name for place in own or places for name in reversed(place) if isinstance(name, str)), "")
