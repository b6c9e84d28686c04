"""The actions of a scenario, as data.

An action may have a `name`, such as `a3`. A later action can then use a part of its reply: the string
`$a3.conversation.id` stands for that member of the reply.

To add a kind of action: define it here and add it to `Single`, register how it is performed in
`play/perform.py`, how it is judged in `model`, and a move that makes it in `generate`.
"""

from typing import Any, Literal, TypeAlias

from msgspec import field

from woollama_fixtures.dialects import ENDPOINTS
from woollama_fixtures.prompts import Prompt

from ..dialects import CLIENT_DIALECTS
from .backend_quirks import QUIRKS
from .configs import Files, Happening, Probe
from .data import Action as Action
from .data import Json, require_known, without
from .mcp.data import McpStep
from .revisions import LISTENERS, Edit
from .scripts import Answer, Call, Result

LINKS = ("conversation", "previous_response_id", "key", "store")
"""The fields that tie a request to stored state."""
ROUTER_FIELDS = (*LINKS, "options", "num_ctx", "keep_alive")
"""A router reads these itself, and a provider of the client's dialect might refuse them."""
MCP_CLIENTS = ("first", "second", "older", "stateless", "sse")
OUTAGES = ("429", "500", "503", "reset")


class Ask(Action, tag="ask", kw_only=True):
    """A client asks a model, a recipe or an executor."""

    dialect: str = "chat"
    model: Any = "fake/m"
    body: Json = field(default_factory=lambda: {"messages": [{"role": "user", "content": "hi"}]})
    """The request as the dialect spells it, without `model` and `stream`."""
    stream: bool = False
    """Whether the client asks for a stream or, through MCP, for progress."""
    through: Literal["", "pattern", "mcp"] = ""
    """A recipe can also be run as a pattern, or by the `chat` tool. Both take a chat request's messages."""
    variables: Json = field(default_factory=dict)
    inferencer: str = ""
    """For a pattern, the model that replaces the recipe's own."""
    headers: dict[str, str] = field(default_factory=dict)
    client: str = "first"
    answers: list[Answer] = field(default_factory=list)
    store_fails: dict[str, str] = field(default_factory=dict)
    """How the store fails during this action, by operation."""
    quirks: list[str] = field(default_factory=list)
    """What the store or an executor does out of the ordinary. See `backend_quirks`."""
    outage: str = ""
    """If set, the client names a model that fails in this way, and whose fallback is `model`."""

    def __post_init__(self) -> None:
        require_known(["", *OUTAGES], self.outage)
        require_known(QUIRKS, *self.quirks)
        require_known(CLIENT_DIALECTS, self.dialect)
        require_known(MCP_CLIENTS, self.client)

    @property
    def recipe(self) -> str | None:
        provider, _, name = str(self.model).partition("/")
        return name if provider == "woollama" else None

    @property
    def is_linked(self) -> bool:
        return self.dialect == "responses" and any(self.body.get(name) for name in LINKS)

    @property
    def area(self) -> str:
        if self.through or self.is_linked:
            return {"pattern": "patterns", "mcp": "mcp", "": "conversations"}[self.through]
        if self.dialect != "chat":
            return self.dialect
        return "recipes" if self.recipe else "ollama" if str(self.model).startswith("ollama/") else "chat"

    @property
    def wants_no_answer(self) -> bool:
        """Say whether a Messages client has set the token limit to 0, only to fill the provider's cache."""
        return self.dialect == "messages" and self.body.get("max_tokens") == 0

    @property
    def script(self) -> list[Answer]:
        """Return the model's turns. After the scenario's own turns, the model says "ok"."""
        return [*self.answers, Answer()]

    @property
    def calls(self) -> list[Call]:
        return [call for answer in self.answers for call in answer.calls]


def prompt_of(dialect: str, body: Json) -> Prompt | None:
    """Read a client's request as a provider of its dialect would. Return None if that would refuse it."""
    endpoint = ENDPOINTS[dialect]
    own = without(body, *ROUTER_FIELDS) | {"model": "m"}
    try:
        return endpoint.parse(own)
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def is_valid(dialect: str, body: Json) -> bool:
    """Say whether the service that defines this dialect would accept the request."""
    own = without(body, *ROUTER_FIELDS, "stream_options") | {"model": "m"}
    try:
        rejection = ENDPOINTS[dialect].rejection(own, headers=CLIENT_DIALECTS[dialect].headers)
        return bool(prompt_of(dialect, body)) and not rejection
    except (AttributeError, LookupError, TypeError, ValueError):
        return False


class Request(Action, tag="request", kw_only=True):
    """A client sends another HTTP request: for a list, a rendered pattern, embeddings or a conversation."""

    method: str = "GET"
    path: str
    body: Any = None
    reply: Json | None = None
    """What the provider answers, if the request gets that far."""
    status: int = 200
    answer: Answer | None = None
    """The headers of that reply, or how the provider fails instead."""
    headers: dict[str, str] = field(default_factory=dict)
    store_fails: dict[str, str] = field(default_factory=dict)
    quirks: list[str] = field(default_factory=list)

    @property
    def area(self) -> str:
        word = [*self.path.partition("?")[0].split("/"), "", ""][2]
        return "conversations" if word == "responses" else word or "routing"


class Mcp(Action, tag="mcp", kw_only=True):
    """An MCP client sends one request."""

    method: str = "tools/call"
    target: str = ""
    """The tool, prompt or resource as `server.name`. The request uses the gateway's own name for it."""
    params: Json = field(default_factory=dict)
    result: Result = field(default_factory=Result)
    client: str = "first"
    cancels: bool = False
    """Whether the tool never answers, and the client cancels its call."""

    def __post_init__(self) -> None:
        require_known(MCP_CLIENTS, self.client)

    @property
    def area(self) -> str:
        return "mcp"


class Change(Action, tag="change", kw_only=True):
    """The world changes. The action ends once the router shows that it has noticed."""

    what: Literal["restart", "kill", "reload", "tool", "resource", "server dies"]
    server: str = ""
    """The server whose tool or resource changes, or which dies. A reload changes its entry in mcp.json."""
    tool: str = ""
    listing: Json | None = None
    """The tool's new listing, or None to withdraw it."""
    recipes: dict[str, Json | None] = field(default_factory=dict)
    providers: dict[str, Json | None] = field(default_factory=dict)
    """For a reload, the tables that change. None removes one."""

    @property
    def area(self) -> str:
        return "tools" if self.server else "lifecycle"


class Again(Action, tag="again", kw_only=True):
    """An earlier action is repeated, perhaps in another way that must not matter."""

    of: str
    way: str = ""
    """`stream` switches streaming or progress on or off. A dialect's name sends the prompt in that one."""

    def __post_init__(self) -> None:
        require_known(["", "stream", *CLIENT_DIALECTS], self.way)

    @property
    def area(self) -> str:
        return "sessions"


class Inspect(Action, tag="inspect", kw_only=True):
    """The suite looks at what the scenario has left in the router's state folder and in its log."""

    @property
    def area(self) -> str:
        return "sessions"


class Trial(Action, tag="trial", kw_only=True):
    """The router gets another config, and small requests show what it makes of that."""

    config: Files
    probes: list[Probe]

    @property
    def area(self) -> str:
        return "config"


class Contest(Action, tag="contest", kw_only=True):
    """The router gets a config with a pooled device, for which clients then compete."""

    config: Files
    """Its providers are `p` and perhaps `q`, with their keys of pooling."""
    loaded: list[str] = field(default_factory=list)
    reported: dict[str, list[str]] = field(default_factory=dict)
    """The capabilities that the device reports for each model."""
    happenings: list[Happening]

    @property
    def area(self) -> str:
        return "pooling"


class Revision(Action, tag="revision", kw_only=True):
    """A user edits the config files a little at a time, while clients are connected and servers run."""

    reloads: list[list[Edit]]
    """The edits before each SIGHUP. Those that the router has to refuse are undone afterwards."""
    listeners: list[str] = field(default_factory=list)
    """The MCP clients that listen for changes to lists."""

    def __post_init__(self) -> None:
        require_known(LISTENERS, *self.listeners)

    @property
    def area(self) -> str:
        return "hardening"


Single: TypeAlias = Ask | Request | Mcp | Change | Again


class Overlap(Action, tag="overlap", kw_only=True):
    """`second` happens while a gate in a fake holds `first`, so that the race repeats."""

    first: Ask | Mcp
    beside: list[Ask] = field(default_factory=list)
    """More requests, which begin after `first` and are held in the same way."""
    second: Single | None = None
    held_by: Literal["provider", "tool", "store"] = "provider"
    held_at: float | None = None
    """The share of its writes that a provider makes before the gate. With None, it stops after one part."""
    opens: Literal["in order", "in reverse", "at once"] = "in order"
    """How the gates open. For "at once" the router is paused, so that it finds all the answers together."""
    queues: bool = False
    """Whether a later action may have to wait for `first`. The gates then open once the router is quiet."""
    disconnects: bool = False
    """Whether the first client leaves at the gate. `second` then comes after that."""

    @property
    def actions(self) -> list[Single]:
        return [self.first, *self.beside, *([self.second] if self.second else [])]

    @property
    def area(self) -> str:
        return self.first.area


Step: TypeAlias = Single | Overlap | Trial | Contest | Revision | Inspect | McpStep


def count_actions(step: Step) -> int:
    """Count what the clients and the world do in a step. What the suite sends only to look is not counted."""
    match step:
        case Overlap():
            return len(step.actions)
        case Trial():
            return 1 + len(step.probes)
        case Contest():
            return 1 + len(step.happenings)
        case Revision():
            return len(step.reloads)
        case Inspect():
            return 0
    return 1
