"""The servers and the actions of a gateway's sessions, as data."""

from typing import Any, Literal, TypeAlias

from msgspec import field

from ..data import Action, Data, Json

KEYS = {"tools": "name", "prompts": "name", "resources": "uri", "resourceTemplates": "uriTemplate"}
"""The four lists of a server, each with the member that tells its entries apart."""
PLAIN_TOOL = "echo"
"""Every server has this tool."""
TASK_TOOL = "must_wait"
"""This tool runs only as a task."""
MARKED = "bare"
"""Each new mcp.json changes this server's entry. Its next handshake shows that the file has been read."""


class Upstream(Data):
    """A server behind the gateway. Each entry's description begins with its label, such as `alpha/echo`."""

    transport: Literal["stdio", "http", "sse"] = "stdio"
    revision: str | None = None
    capabilities: Json = field(default_factory=lambda: {"tools": {}})
    lists: dict[str, list[Any]] = field(default_factory=dict)
    instructions: str = ""
    cursors: list[str] = field(default_factory=list)
    """Those of the second and later pages of each list."""
    last_cursor: str | None = None
    """The cursor that the last page gives, as faulty servers do. A request with the cursor "" then fails."""
    replies: Literal["sse", "json"] = "sse"
    place: Literal["main", "stdio", "spare"] = "main"
    """Whether the HTTP router has it, or the router that a stdio client starts, or only a `Configure`."""


class Cue(Data):
    """A message that a server sends on its own account: a notification, or a question if it has an answer.

    With no method, a stateless server asks for its request to be repeated.
    """

    method: str = ""
    params: Json = field(default_factory=dict)
    answer: Json | None = None
    """The `result` or the `error` that a client gives."""
    together: bool = False
    """Whether the next question follows before this one is answered."""
    waits: bool = False
    """Whether the client keeps its answer back until a `Finish`."""
    aside: bool = False
    """Over Streamable HTTP, whether it goes on the session's own stream and not on that of the request."""
    interrupts: bool = False
    """Over Streamable HTTP, whether the server first ends the request's stream, for the gateway to resume."""


class Script(Data):
    """What a server does about a request. With no result or error, it names itself and the request."""

    holds: bool = False
    """Whether it does nothing until a `Finish`."""
    cues: list[Cue] = field(default_factory=list)
    result: Json | None = None
    error: Json | None = None
    state: str | None = None
    """The `requestState` that a stateless server gives with its questions."""
    dies: bool = False
    """Whether it exits, or drops the connection, in place of an answer."""
    forgets: bool = False
    """Whether a Streamable HTTP server has forgotten its session just before."""
    status: int = 0
    """Over Streamable HTTP, the status of each reply to the request. Its body is the error, with no id."""

    @property
    def stays_open(self) -> bool:
        """Say whether the request outlasts its step, because its server or its client waits."""
        return self.holds or any(cue.waits for cue in self.cues)


class McpAction(Action, kw_only=True):
    @property
    def area(self) -> str:
        return "mcp"


class Connect(McpAction, tag="connect", kw_only=True):
    """A new client begins. Over stdio it starts a router of its own."""

    client: str
    transport: Literal["http", "sse", "stdio"] = "http"
    revision: str = "2025-11-25"
    capabilities: Json = field(default_factory=dict)
    listens: bool = True
    """Whether it opens a stream for the messages that belong to no request."""
    accept: str = ""
    """Its Accept header, if that is not the usual one."""


class Send(McpAction, tag="send", kw_only=True):
    """A client sends a request or a notification. It also follows each link in the result."""

    client: str
    method: str = "tools/call"
    target: str = ""
    """The label of a tool, a prompt, a resource or a template. The request has the gateway's name for it."""
    params: Json = field(default_factory=dict)
    id: int | str | None = None
    fill: str = ""
    """The value for the variables of a template."""
    of: str = ""
    """The action that started the task which this one asks about."""
    recipe: str = ""
    """If set, the client calls `chat`, and this recipe's model calls the target."""
    script: Script = field(default_factory=Script)
    retry: Literal["", "in parts", "elsewhere", "twice"] = ""
    """How a stateless client departs from the usual way to repeat a request with its input."""

    @property
    def server(self) -> str:
        return self.target.partition("/")[0]


class Finish(McpAction, tag="finish", kw_only=True):
    """A request that is held goes on, or its client cancels it, or its server withdraws its question.

    A server may still go on with a request that was cancelled. Before it goes on, the client may lose its
    connection and `resume`, or a stranger may `meddle` by cancelling the request and answering its question.
    """

    of: str
    how: Literal["release", "cancel", "withdraw", "resume", "meddle"] = "release"


class Leave(McpAction, tag="leave", kw_only=True):
    """A client ends its session, whatever it still has open."""

    client: str


class Speak(McpAction, tag="speak", kw_only=True):
    """A server sends messages outside any request."""

    server: str
    cues: list[Cue]
    of: str = ""
    """The action whose task and progress token they name."""
    unheard: bool = False
    """Whether clients over Streamable HTTP have lost their own streams meanwhile, and then resume them."""


class Subscribe(McpAction, tag="subscribe", kw_only=True):
    """A client asks to hear of changes to resources, in the way of its revision, or stops asking."""

    client: str
    targets: list[str] = field(default_factory=list)
    ends: bool = False
    lists: Json = field(default_factory=dict)
    """For a stateless client, the other filters of `subscriptions/listen`."""
    error: Json | None = None
    """The server's refusal."""


class Update(McpAction, tag="update", kw_only=True):
    """A server says that a resource has changed."""

    server: str
    params: Json


class Relist(McpAction, tag="relist", kw_only=True):
    """One of a server's lists changes. The server announces that if it has declared so."""

    server: str
    kind: str
    entries: list[Any]
    fails_first: bool = False
    """Whether the first request for the new list fails."""


class Restart(McpAction, tag="restart", kw_only=True):
    """A server dies, or its entry in mcp.json changes. The step ends once the gateway has a new session."""

    server: str
    by_reload: bool = False
    stays_down: bool = False
    """Whether it refuses every handshake, until the next `Restart`."""


class Post(McpAction, tag="post", kw_only=True):
    """A client sends a body as it is: a batch, or something that has a mistake in it or in its headers.

    `<label>` in the body or in a header stands for the gateway's name of a tool.
    """

    client: str
    method: str = "POST"
    text: str = ""
    headers: dict[str, str | None] = field(default_factory=dict)


class Configure(McpAction, tag="configure", kw_only=True):
    """The router reads an mcp.json that has more servers.

    In the text, `<servers>` or `<servers in reverse>` stands for the usual entries, `<sandbox>`
    for the folder that holds `home` and
    `config`, and a spare server's `<name>` for its URL. A spare stdio server is the program `~/bin/NAME`.
    """

    text: str
    path: str = ""
    """Where in the sandbox the file is, if mcp.json is only a link to it."""
    files: dict[str, str] = field(default_factory=dict)
    meaning: dict[str, Json] = field(default_factory=dict)
    """For each spare server that must be in use, what it must get and which tools it must offer."""
    kept: list[str] = field(default_factory=list)
    """The spare servers whose entries are as in the file before."""


McpStep: TypeAlias = (
    Connect | Send | Finish | Leave | Speak | Subscribe | Update | Relist | Restart | Post | Configure
)


def label_of(entry: Any) -> str:
    """Return the label of an entry of a list, or "" if it is the router's own."""
    description = entry.get("description") if isinstance(entry, dict) else None
    label, separator, _ = str(description).partition(" | ")
    return label if separator else ""
