"""What the generator knows during one scenario: its clients and the servers' lists. It makes requests."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from woollama_fixtures.toolbox.session import HANDSHAKE_REVISIONS, LOG_LEVELS, META

from ...wire.mcp import HANDSHAKE, STATELESS
from ..data import Json
from ..generate.values import Values
from ..scenario import World
from . import scripts, worlds
from .data import KEYS, TASK_TOOL, Connect, Send, Upstream, label_of

TASKS_EXTENSION: Json = {META + "tasks": {}}
_KIND_OF = {"tools/call": "tools", "prompts/get": "prompts", "resources/read": "resources"}
_METHODS = ["tools/call"] * 7 + ["prompts/get"] * 2 + ["resources/read"] * 3 + ["completion/complete"]
_HEADER_TEXTS = ["", "eu", " padded ", "é日", "=?base64?QQ==?=", "two\nlines", None]


def _identifiers() -> Iterator[int | str]:
    """Yield a client's ids or tokens. Every client uses the same ones, so a gateway must keep them apart."""
    return itertools.chain([0, "", 1, "1", "é", 2**53 - 1], itertools.count(2))


@dataclass(eq=False)
class Client:
    connect: Connect
    ids: Iterator[int | str] = field(default_factory=_identifiers)
    tokens: Iterator[int | str] = field(default_factory=_identifiers)

    @property
    def name(self) -> str:
        return self.connect.client

    @property
    def is_stateless(self) -> bool:
        return self.connect.revision == STATELESS


class Cast:
    def __init__(self, values: Values, world: World, place: str) -> None:
        self.values, self.world, self.place = values, world, place
        self.clients: list[Client] = []
        self.servers = {name: each for name, each in world.upstreams.items() if each.place == place}
        self.lists = {name: dict(each.lists) for name, each in self.servers.items()}

    def connect(self, revision: str = "", **keys: Any) -> Connect:
        """Add a client, and return the action that connects it."""
        values = self.values
        revision = revision or values.choice([HANDSHAKE] * 4 + [STATELESS] * 3 + [*HANDSHAKE_REVISIONS[:3]])
        capabilities = values.some(
            0.75,
            elicitation=values.choice([{}, {"form": {}}, {"url": {}}, *[{"form": {}, "url": {}}] * 3]),
            sampling=values.choice([{}, {"tools": {}}, {"context": {}}]),
            roots=values.choice([{}, {"listChanged": True}]),
        )
        if revision == STATELESS:
            capabilities |= values.some(0.7, extensions=TASKS_EXTENSION)
        made = Connect(client=f"c{values.serial()}", revision=revision, capabilities=capabilities)
        if self.place == "stdio":
            made.transport = "stdio"
        elif revision != STATELESS and values.chance(0.25):
            made.transport = "sse"
        elif values.chance(0.15):
            made.accept = values.choice(["application/json", "application/json", "*/*"])
        else:
            made.listens = values.chance(0.85)
        for key, value in keys.items():
            setattr(made, key, value)
        self.clients.append(Client(made))
        return made

    def client(self) -> Client:
        return self.values.choice(self.clients)

    def server(self, *capabilities: str, in_session: bool = False) -> str:
        """Choose a server with these capabilities. `in_session` wants one that can speak at any time."""
        fit = [
            name
            for name, each in self.servers.items()
            if each.capabilities.keys() >= set(capabilities)
            and not (in_session and (each.revision == STATELESS or each.replies == "json"))
        ]
        return self.values.choice(fit)

    def labels(self, server: str, kind: str) -> list[str]:
        """List the entries that a gateway has to offer under any limit on nesting."""
        labels = [label_of(entry) for entry in self.lists[server].get(kind, [])]
        left_out = (
            "flawed",
            "mcp__",
            "woollama://",
            *([] if runs_tasks(self.servers[server]) else [TASK_TOOL]),
        )
        return [label for label in labels if label and not any(word in label for word in left_out)]

    def request(
        self, client: Client | None = None, server: str = "", method: str = "", target: str = ""
    ) -> Send:
        """Make a request that goes to a server, with the server's script."""
        values, client = self.values, client or self.client()
        method = method or values.choice(_METHODS)
        kind = _KIND_OF.get(method) or values.choice(["prompts", "resourceTemplates"])
        kind = "resourceTemplates" if kind == "resources" and values.chance(0.4) else kind
        server = server or target.partition("/")[0] or self.server(kind.replace("Template", ""))
        if kind not in self.lists[server]:
            method, kind = "tools/call", "tools"
        upstream = self.servers[server]
        action = self.send(client, method, self._params(client, method))
        action.target = target or values.choice(self._targets(client, server, kind))
        if action.target.endswith("/marked"):
            action.params["arguments"] = self._marked_arguments()
        action.fill = values.trace("Value") if KEYS[kind] == "uriTemplate" else ""
        is_stateless, methods = upstream.revision == STATELESS, None
        if is_stateless and client.is_stateless:
            # The gateway passes these questions on unread, so the server itself keeps to what was declared.
            asks = (scripts.ELICIT, scripts.SAMPLE, scripts.ROOTS)
            methods = [each for each in asks if each.partition("/")[0] in client.connect.capabilities]
        action.script = scripts.script(values, method, is_stateless, methods)
        if client.is_stateless and values.chance(0.4):
            action.retry = values.choice(["in parts", "elsewhere", "twice"])
        # A client may lack what a question needs, and a stateless server's call then fails.
        action.unusual = is_stateless and any(cue.answer is not None for cue in action.script.cues)
        action.unusual |= method == "completion/complete" and "completions" not in upstream.capabilities
        return action

    def _targets(self, client: Client, server: str, kind: str) -> list[str]:
        """List the targets for a plain request. A client that has tasks itself must ask for one."""
        labels, is_stateless = self.labels(server, kind), self.servers[server].revision == STATELESS
        has_tasks = client.connect.revision == (STATELESS if is_stateless else HANDSHAKE)
        often = [label for label in labels if label.endswith(("/marked", TASK_TOOL))]
        return [label for label in labels + often if not (has_tasks and label.endswith(TASK_TOOL))]

    def send(self, client: Client, method: str, params: Json | None = None) -> Send:
        name = f"a{self.values.serial()}"
        return Send(name=name, client=client.name, method=method, params=params or {}, id=next(client.ids))

    def _params(self, client: Client, method: str) -> Json:
        values = self.values
        meta = values.some(0.25, **{"example.org/own": values.trace("Meta")})
        meta |= {"progressToken": next(client.tokens)} if values.chance(0.6) else {}
        if client.is_stateless and values.chance(0.6):
            meta[META + "logLevel"] = values.choice(LOG_LEVELS[:6])
        params: Json = {"_meta": meta} if meta else {}
        if method == "completion/complete":
            params["argument"] = {"name": "who", "value": values.choice(["", values.text("Value")])}
            return params | values.some(0.4, context={"arguments": {"tone": values.trace("Value")}})
        if method == "resources/read" or values.chance(0.1):
            return params
        is_call = method == "tools/call"
        return params | {
            "arguments": values.data("Argument") if is_call else {"who": values.text("Argument")}
        }

    def _marked_arguments(self) -> Json:
        """Make the arguments that the stateless revision repeats in headers."""
        values = self.values
        return {"word": values.trace("Argument")} | values.some(
            0.7,
            region=values.choice(_HEADER_TEXTS),
            count=values.choice([0, -7, 100, 2**53 - 1, None]),
            flag=values.chance(0.5),
            inner=values.choice([{"deep": values.choice(_HEADER_TEXTS)}, {}, None]),
        )

    def call_in_a_recipe(self, client: Client, server: str = "") -> Send:
        """Make a call of `chat` whose model calls a tool. The router cannot answer questions then."""
        targets = [each for each in worlds.callable_in_recipes() if each.startswith(server and f"{server}/")]
        action = self.request(client, method="tools/call", target=self.values.choice(targets))
        action.recipe, action.retry, action.unusual = "caller", "", True
        return action


def runs_tasks(upstream: Upstream) -> bool:
    """Say whether a gateway lists this server's tool that requires a task."""
    return "tasks" in upstream.capabilities or upstream.revision == STATELESS
