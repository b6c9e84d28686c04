"""The MCP clients of one scenario, and the ways to wait for what the gateway does."""

import json
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from woollama_fixtures.journal import Overdue

from ...client.mcp import Exchange, McpClient
from ...client.mcp_transports import McpOverHttp, McpOverSse, McpOverStdio
from ...target import Process, Router, Sandbox
from ...wire.mcp import HANDSHAKE, STATELESS
from ..data import Json, at
from ..traces import traces_in
from .data import KEYS, MARKED, PLAIN_TOOL, Connect, Cue, Script, Send, label_of
from .fakes import RELATED_TASK, ROOTS, Actor, Fakes, Work

GRACE_SECONDS = 2
"""How long a step waits for a message that must come. After that, it records the message as missing."""
USUAL_FILE = '{"mcpServers": {<servers>}}'
_PROMPTS_CHANGED = "notifications/prompts/list_changed"


@dataclass(eq=False)
class Peer:
    """A client, and what the scenario knows of it."""

    action: Connect
    mcp: McpClient
    process: Process | None = None
    reported: int = 0
    """How many messages of its inbox are in a report already."""
    asked_in_results: list[Json] = field(default_factory=list)
    subscriptions: dict[str, str] = field(default_factory=dict)
    """The URI under which it has subscribed to each label."""
    listening: Exchange | None = None
    """The `subscriptions/listen` of a stateless client."""

    @property
    def is_stateless(self) -> bool:
        return self.mcp.revision == STATELESS

    @property
    def place(self) -> str:
        return "stdio" if self.process else "main"

    @property
    def identity(self) -> object:
        """Return the key that identifies this client as a caller. Each stateless HTTP request has its own."""
        return object() if self.is_stateless and not self.process else self

    @property
    def has_a_stream(self) -> bool:
        if self.is_stateless:
            return self.listening is not None
        return self.action.listens or self.action.transport != "http"

    @property
    def can_resume(self) -> bool:
        """Say whether its own stream has given an event id. Only the latest revision has one at the start."""
        return self.action.transport == "http" and self.action.listens and self.mcp.revision == HANDSHAKE

    def hears_of(self, capability: str) -> bool:
        if self.listening:
            return self.listening.params["notifications"].get(f"{capability}ListChanged") is True
        return self.has_a_stream


@dataclass(eq=False)
class Run:
    """A client's request, from its start to its end."""

    peer: Peer
    work: Work
    exchange: Exchange
    seen: Json = field(default_factory=dict)
    """What the client made of it, beside the last response."""
    response: Json | None = None


class Clients:
    def __init__(self, fakes: Fakes, sandbox: Sandbox, router: Router) -> None:
        self.fakes, self.sandbox, self.router = fakes, sandbox, router
        self.peers: dict[str, Peer] = {}
        self.runs: dict[str, Run] = {}
        self.unreported: list[Run] = []
        self.has_overlapped = False
        """Whether two requests have been open at once since the last report."""
        self.owners: dict[str, str] = {}
        """The client to which each trace belongs."""
        self.callers: dict[object, set[object]] = {}
        """Who has made a request in each session of a server."""
        self.cues: dict[str, Cue] = {}
        """Each question, by the first trace in it."""
        self.kept_back: dict[str, tuple[McpClient, Json]] = {}
        """The questions that a client has got, and answers only in a later step."""
        self.has_other_file = False
        self.watcher = McpOverHttp(HANDSHAKE, router, sandbox.noticed, sandbox.launch.time_to_start)
        """A client that is not in the scenario. It looks up names, and waits for servers."""
        if "main" not in fakes.names:
            self.learn_names()
            fakes.takes_turns = not self._calls_overlap()

    def _calls_overlap(self) -> bool:
        """Try whether a call can overtake one that its server holds. A gateway need not allow that."""
        params = {"name": self.fakes.names["main"][f"{MARKED}/{PLAIN_TOOL}"]["name"]}
        held = self.fakes.work = Work(Send(client="", script=Script(holds=True)))
        first = self.watcher.request("tools/call", params, wait=False)
        self.wait_for("a call", lambda: held.is_held or first.answered)
        self.fakes.work = None
        second = self.watcher.request("tools/call", params, wait=False)
        overlaps = self.happens(lambda: second.answered)
        held.gate.open()
        second.wait()
        self.fakes.arrived = []
        return overlaps

    def connect(self, action: Connect) -> Peer:
        sandbox, process = self.sandbox, None
        arguments = sandbox.noticed, sandbox.launch.time_to_start
        mcp: McpClient
        if action.transport == "stdio":
            folder = sandbox.mkdir("config of stdio")
            (folder / "mcp.json").write_text(json.dumps({"mcpServers": self.fakes.entries("stdio")}))
            (folder / "recipes.toml").write_text("")
            process = sandbox.spawn_stdio({"WOOLLAMA_CONFIG_DIR": str(folder)})
            mcp = McpOverStdio(action.revision, process.popen, sandbox.journal, *arguments)
        elif action.transport == "sse":
            mcp = McpOverSse(action.revision, self.router, *arguments, self.router.sse_path)
        else:
            mcp = McpOverHttp(action.revision, self.router, *arguments)
            mcp.accept = action.accept or mcp.accept
        mcp.declared, mcp.answer_to = action.capabilities, partial(self._answer, action.client, mcp)
        peer = self.peers[action.client] = Peer(action, mcp, process)
        mcp.open()
        if process:
            self.learn_names(peer)
        elif action.listens and not peer.is_stateless:
            mcp.listen()
        mcp.listings["tools"] = [
            each for each in self.fakes.names[peer.place].values() if "inputSchema" in each
        ]
        if not peer.is_stateless and action.transport == "sse":
            mcp.request("ping")  # It has read the end of the handshake by then.
        return peer

    def _answer(self, client: str, mcp: McpClient, question: Json) -> Json | None:
        """Answer as the question's script says. Each client has a root of its own."""
        if question["method"] == ROOTS.method:
            return {"result": {"roots": [{"uri": f"file:///{client}"}]}}
        trace = next(iter(traces_in(question.get("params"), "Question")), "")
        cue = self.cues.get(trace, Cue(answer={"result": {}}))
        if cue.waits:
            self.kept_back[trace] = mcp, question
            return None
        # An answer names the task that its question has named.
        task = at(question, ["params", "_meta", RELATED_TASK])
        if task and cue.answer and (result := cue.answer.get("result")):
            return {"result": result | {"_meta": result.get("_meta", {}) | {RELATED_TASK: task}}}
        return cue.answer

    def wait_for(self, what: str, condition: Callable[[], object], seconds: float | None = None) -> None:
        """Let all clients read and answer, until the condition holds. Raise Overdue if it never does."""

        def holds() -> object:
            for peer in self.peers.values():
                peer.mcp.pull()
            return condition()

        self.sandbox.journal.wait_for(what, holds, seconds)

    def happens(self, condition: Callable[[], object]) -> bool:
        with suppress(Overdue):
            self.wait_for("it", condition, GRACE_SECONDS)
        return bool(condition())

    def flush(self, actor: Actor) -> None:
        """Wait until every message that a server has sent has reached the clients, or was dropped.

        A dropped message cannot be waited for. So the server changes a prompt, of which the gateway must tell
        every client that listens. That notice travels behind the earlier messages. Once it has arrived, no
        earlier message can still be on its way.
        """
        if not actor.has_own_stream:
            return
        self.happens(actor.ping(actor.session).answered.is_set)
        if "prompts" in actor.capabilities:
            peers = [each for each in self.peers.values() if each.place == actor.upstream.place]
            since = {peer: len(peer.mcp.inbox) for peer in peers if peer.hears_of("prompts")}
            actor.fences += 1
            actor.announce("prompts")
            self.happens(lambda: all(peer.mcp.received(_PROMPTS_CHANGED, at) for peer, at in since.items()))

    def flush_by_a_list(self, actor: Actor) -> None:
        """Wait until the gateway has read all that a stateless server has written to its one stream.

        Such a server cannot ping. So it announces new tools, and waits until it is asked for them.
        """
        if any(each.wanted.get("toolsListChanged") for each in actor.subscriptions):
            since = len(actor.received)
            actor.announce("tools")
            self.happens(lambda: any(each.get("method") == "tools/list" for each in actor.received[since:]))

    def learn_names(self, peer: Peer | None = None) -> None:
        """Wait until the router offers all of its servers, and note its names for their entries."""
        mcp, place = (peer.mcp, peer.place) if peer and peer.process else (self.watcher, "main")
        wanted = {f"{actor.name}/{PLAIN_TOOL}" for actor in self.fakes.running(place)}
        seconds = self.sandbox.launch.time_to_start
        mcp.until("all servers", lambda: wanted <= set(map(label_of, mcp.listed("tools"))), seconds)
        names = self.fakes.names.setdefault(place, {})
        for kind in KEYS:
            entries = mcp.listings[kind] if kind == "tools" else mcp.listed(kind)
            names |= {label_of(entry): entry for entry in entries}

    def name_of(self, label: str, kind: str, peer: Peer) -> str:
        """Return the router's name or URI for an entry. For one that it never listed, guess."""
        server, _, own = label.partition("/")
        entry = self.fakes.names[peer.place].get(label, {})
        return str(entry.get(KEYS[kind], f"mcp__{server}__{own}" if KEYS[kind] == "name" else own))

    def let_it_work(self, actor: Actor) -> None:
        """Make one call, since a gateway restarts a server at once only if it has worked."""
        work, self.fakes.work = self.fakes.work, None
        name = self.fakes.names["main"][f"{actor.name}/{PLAIN_TOOL}"]["name"]
        before = list(self.fakes.arrived)
        call = self.watcher.request("tools/call", {"name": name}, wait=False)
        self.wait_for("a call", lambda: call.answered)
        self.callers.setdefault(actor.session, set()).add(self.watcher)
        self.fakes.work, self.fakes.arrived = work, before

    def take_roots_away(self) -> None:
        """Call each server that has a client's roots. The gateway then makes it drop them.

        The servers also forget that they ever asked for roots, or they would ask again in the next scenario.
        """
        for actor in self.fakes.running():
            if actor.roots.get(actor.session):
                self.let_it_work(actor)
            actor.roots.clear()

    def wait_for_a_new_session(self, actor: Actor, greetings: int) -> bool:
        if is_back := self.happens(lambda: len(actor.greetings) > greetings):
            self.learn_names()
        return is_back

    def reload(self, changed: Actor, text: str = USUAL_FILE, path: str = "") -> bool:
        """Have the router read a new mcp.json, in which one server's entry has changed."""
        self.fakes.change_entry(changed.name)
        self.has_other_file = text != USUAL_FILE
        (file := self.sandbox.config_dir / "mcp.json").unlink()
        if path:
            self.sandbox.mkdir(path.rpartition("/")[0])
            file.symlink_to(self.sandbox.folder / path)
        file.write_bytes(self.fakes.filled_in(text).encode())
        greetings = len(changed.greetings)
        self.router.process.popen.send_signal(signal.SIGHUP)
        return self.wait_for_a_new_session(changed, greetings)

    def disconnect(self, peer: Peer) -> None:
        if peer.process:
            peer.process.expected_to_exit = True
        peer.mcp.close()
        if isinstance(peer.mcp, McpOverHttp):
            peer.mcp.disconnect()
