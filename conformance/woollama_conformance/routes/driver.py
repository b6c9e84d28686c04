"""Sends prompts along one route of a running gateway."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import Json, Message, Prompt, Settings, Text
from woollama_fixtures.provider import Answer, Provider, endpoint_of
from woollama_fixtures.turns import Turn, says

from ..client import ModelReply
from ..dialects import CLIENT_DIALECTS
from ..target import Router
from .route import Route
from .traits import traits_of_prompt
from .trip import Trip

HELLO = Prompt([Message.of("user", "Say something.")])
OK = says("ok")
NATIVE_OLLAMA = {"options": {"num_ctx": 8192}}
"""With woollama's config, this is how a request asks for Ollama's own API."""


@dataclass(frozen=True)
class Address:
    """What a request must say to take a route."""

    model: str
    fields: Json = field(default_factory=dict)
    asks_for_usage: bool = True
    """Whether a chat stream asks for token counts even where the case is not about them."""


_addresses: WeakKeyDictionary[Router, dict[Route, Address]] = WeakKeyDictionary()


class RouteDriver:
    def __init__(self, route: Route, router: Router, provider: Provider, woollama_config: bool) -> None:
        self.route = route
        self.dialect = CLIENT_DIALECTS[route.client]
        self._router = router
        self._provider = provider
        self._woollama_config = woollama_config

    def __repr__(self) -> str:
        return "route"

    @cached_property
    def address(self) -> Address:
        """Return the first of the route's addresses that the gateway serves."""
        known = _addresses.setdefault(self._router, {})
        if self.route not in known:
            first, *others = self._candidates()
            working = (each for each in [first, *others] if not self._try(each).failed)
            known[self.route] = next(working, first) if others else first
        return known[self.route]

    @property
    def model(self) -> str:
        return self.address.model

    def _candidates(self) -> list[Address]:
        """List the usual address, then one for routers that break a clause with a case of its own."""
        route, usual = self.route, Address(self._router.model(self.route.provider))
        if route.recipe:
            return [Address("woollama/plain")]
        if self._woollama_config and route.provider == "ollama" and route.client != "ollama":
            native = replace(usual, fields=NATIVE_OLLAMA)
            return [native] if route.client == "chat" else [native, usual]
        if self._woollama_config and route == Route("responses", "chat"):
            # woollama serves Responses only from built-in providers, of which Ollama's /v1 speaks chat.
            return [usual, Address(self._router.model("ollama"))]
        if route == Route("chat", "messages") and not self._woollama_config:
            # Anthropic refuses `stream_options`. A gateway that passes it on should fail only CHAT-11.
            return [usual, replace(usual, asks_for_usage=False)]
        return [usual]

    def _try(self, address: Address) -> Outcome:
        prompt = replace(HELLO, stream=self.route == Route("chat", "messages"))
        with self._provider.aside():
            return self.post(self.body(prompt, address)).result

    def body(self, prompt: Prompt = HELLO, address: Address | None = None) -> Json:
        address = address or self.address
        body = self.dialect.write(replace(prompt, model=address.model)) | address.fields
        if not address.asks_for_usage:
            body.pop("stream_options", None)
        return body

    def ask_for_usage(self) -> None:
        """Let this case's streams ask for token counts, even on a route where that is known to fail."""
        self.address = replace(self.address, asks_for_usage=True)

    def post(self, body: Json, **options: Any) -> ModelReply:
        """Send a body that is already in the client's dialect."""
        headers = {**self.dialect.headers, **options.pop("headers", {})}
        return self._router.send(
            self.dialect.reply, "POST", self.dialect.path, body, headers=headers, **options
        )

    def send(self, prompt: Prompt | str = HELLO, *, stream: bool = False, **options: Any) -> ModelReply:
        """Send a prompt. A string is one user message. The options are `headers` and `wait`."""
        prompt = Prompt([Message.of("user", prompt)]) if isinstance(prompt, str) else prompt
        return self.post(self.body(replace(prompt, stream=stream or prompt.stream)), **options)

    def prove(self) -> None:
        """Show that the route works, or a gateway that always fails would pass a case about failure."""
        address = self.address
        with self._provider.aside() as requests:
            reply = self.post(self.body(HELLO, address))
        if reply.result.failed or not requests:
            raise AssertionError(f"expected a plain request to be served first, received {reply.summary}")

    def play(self, answer: Answer = OK, prompt: Prompt = HELLO, *, stream: bool = False) -> Trip:
        """Send a prompt, let the provider give the answer to every request, and record both ends."""
        prompt = replace(prompt, stream=stream or prompt.stream)
        body, before = self.body(prompt), len(self._provider.requests)
        self._provider.always(answer)
        reply = self.post(body)
        requests = self._provider.requests[before:]
        last = requests[-1] if requests else None
        names = [name for trait in sorted(traits_of_prompt(prompt)) for name in self.dialect.names_of(trait)]
        # A gateway may speak another dialect to the provider than the route says. A plain proxy always does.
        endpoint = last and endpoint_of(last)
        received = [request.prompt for request in requests if request.prompt]
        # The provider may be left to refuse what its dialect cannot express, or a setting that was passed on.
        may_refuse = last is None or (
            not received
            and (
                not self.route.can_deliver(traits_of_prompt(prompt))
                or self._passes_on(prompt, body, last.json)
            )
        )
        return Trip(
            replace(self.route, provider=endpoint.name) if endpoint else self.route,
            prompt,
            answer if isinstance(answer, Turn) else None,
            reply.result,
            received,
            provider_status=last.response.status if last and last.response else None,
            relayed=last is not None and reply.body == b"".join(last.sent),
            refused=may_refuse and reply.refuses(*names, control=self.body(_plain(prompt))),
        )

    def _passes_on(self, prompt: Prompt, asked: Json, sent: Json) -> bool:
        """Say whether the prompt has settings, and the provider got each as the client wrote it."""
        names = {name for setting in prompt.settings.given() for name in self.dialect.names_of(setting)}
        settings = {name: asked[name] for name in names & asked.keys()}
        return bool(settings) and all(sent.get(name) == value for name, value in settings.items())


def _plain(prompt: Prompt) -> Prompt:
    """Return the prompt without anything that a gateway may refuse."""
    texts = [Message(m.role, [part for part in m.parts if isinstance(part, Text)]) for m in prompt.messages]
    return replace(prompt, messages=[m for m in texts if m.parts], tools=(), settings=Settings())
