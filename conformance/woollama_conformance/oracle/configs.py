"""Defines the actions that bring their own config. Saved files hold these names, so they are public.

Starting a router costs as much as hundreds of requests, but a reload only as much as three. So these actions
give the router their config by a reload, and one run can try hundreds of configs.
- A `Trial` has providers and recipes. Its probes are small requests that show where the config sends them,
  with which settings, and what happens when providers fail.
- A `Contest` has a pooled device, and clients that come and go.
"""

from typing import Literal

from msgspec import field

from .data import Data, Json, require_known

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
EMBEDDINGS, IMAGES = "/v1/embeddings", "/v1/images/generations"
DIALECTS = {CHAT: "chat", RESPONSES: "responses", MESSAGES: "messages"}
TOOL = "box.ping"

FAKES, CLOSED, SILENT = "FAKES_URL", "CLOSED_URL", "SILENT_URL"
"""These variables hold the address of the fake provider, of a closed port, and of one that never answers."""
VARIABLES = {
    "FIRST_KEY": "Key_901_",
    "SECOND_KEY": "Key_902_",
    "PADDED_KEY": " Key_903_\n",
    "BLANK": "",
    "BIG": "big",
    "AWKWARD": 'a "b" \\ ${BIG}',
}
"""The other variables that a drawn config may name."""

NEEDS = (
    *("woollama.config", "extras.hardening", "extras.recipes", "extras.pooling", "capabilities"),
    *("fallbacks", "fallbacks.timeout", "client.messages", "provider.messages", "provider.responses"),
)
"""The features that a target must claim, since a generated config may use any documented key."""

STATUSES = {f"status {code}": code for code in (400, 401, 404, 408, 409, 422, 429, 499, 500, 503, 529)}
BROKEN = ("broken off", "broken midway")
"""The connection ends after the reply's head, or after the first piece of text."""
FATES = (*STATUSES, *BROKEN, "html", "redirect", "error 400 in a 200", "error 429 in a 200")

CATALOGUE = ["m", "big", "qwen3", "qwen3:8b", "org/m:7b", "Big", "embed-1", "q[1]"]
"""The models that a provider lists. The provider's name, one of `LISTERS`, decides the form of the reply."""
OLLAMAS_MODELS = ["m", "qwen3:8b"]
LISTERS = ("usual", "array", "paged", "endless", "empty", "failing", "garbled")


class Files(Data):
    """The tables of inferencers.toml and recipes.toml. They replace the world's for one action."""

    providers: dict[str, Json] = field(default_factory=dict)
    protocols: dict[str, Json] = field(default_factory=dict)
    recipes: dict[str, Json] = field(default_factory=dict)
    patterns: Json = field(default_factory=dict)
    """The table `[patterns]`. Its folder is `prompts`, both in the config folder and in the home folder."""
    prompts: dict[str, str] = field(default_factory=dict)
    """The patterns in that folder, by name."""

    def recipe(self, name: str) -> Json | None:
        if name in self.prompts and name not in self.recipes:
            return {"inferencer": self.patterns.get("default_inferencer", ""), "system": self.prompts[name]}
        return self.recipes.get(name)


class Probe(Data):
    """One small request. It is a GET if it has no body."""

    path: str = CHAT
    body: Json | None = None
    headers: dict[str, str] = field(default_factory=dict)
    fates: dict[str, str] = field(default_factory=dict)
    """How each model fails, by its id. All others answer."""
    calls_a_tool: bool = False
    """Whether the first model that is reached calls a tool, before it answers or fails as `fates` says."""

    def __post_init__(self) -> None:
        require_known(FATES, *self.fates.values())

    @property
    def asks_a_model(self) -> bool:
        return self.body is not None and not self.path.endswith("/render")

    @property
    def recipe(self) -> str | None:
        if self.path.startswith("/w1/patterns/"):
            return self.path.removeprefix("/w1/patterns/").rpartition("/")[0]
        provider, _, name = str((self.body or {}).get("model")).partition("/")
        return name if provider == "woollama" else None


class Happening(Data):
    """One thing that happens in a contest."""

    what: Literal["ask", "finish", "leave", "stall", "resume", "break", "mend", "outsider", "reload", "list"]
    """The kind of event:
    - `ask`, `finish`, `leave`: a client sends a request, its model ends the reply, or it disconnects.
    - `stall`, `resume`: the device stops answering one kind of `call`, or answers all kinds again.
    - `break`, `mend`: the device starts to fail one kind of `call`, or works again.
    - `outsider`: another program loads a model.
    - `reload`: the router gets new `limits`.
    - `list`: a client lists the models.
    """
    model: str = ""
    """For `ask`, the id that the client names. For `outsider`, the device's name for the model."""
    path: str = CHAT
    stream: bool = False
    status: int = 200
    """How the model ends this request."""
    after_losing: str = ""
    """A model that an outsider unloads just before, if the router has a reason to notice that."""
    client: int = 0
    """The position of the client that finishes or leaves, modulo the number of clients that could."""
    call: Literal["list", "load", "unload"] = "load"
    limits: dict[str, Json] = field(default_factory=dict)
    """For each provider, the keys that change."""
