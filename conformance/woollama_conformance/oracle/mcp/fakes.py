"""The servers of a gateway's world. Each plays the script of the request that a client is making."""

import itertools
import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from woollama_fixtures import Gate
from woollama_fixtures.http import Request, Response, json_response
from woollama_fixtures.toolbox import DIE, Interrupt, Toolbox
from woollama_fixtures.toolbox.script import Output
from woollama_fixtures.toolbox.server import Link, Server
from woollama_fixtures.toolbox.session import LOG_LEVELS, META, Question, Session, message

from ...client.mcp import LIST_METHODS
from ...target import Sandbox
from ...wire.mcp import STATELESS
from ..data import Json, at
from .data import TASK_TOOL, Cue, Send, Upstream

if TYPE_CHECKING:
    from .clients import Clients

FENCE = "fence"
"""The prompt that `Clients.flush` changes, to learn that all earlier messages have arrived."""
RELATED_TASK, TASKS = META + "related-task", META + "tasks"
ROOTS = Cue("roots/list", answer={})
_SCRIPTED = ("tools/call", "prompts/get", "resources/read", "completion/complete")
_KINDS = {method: kind for kind, method in LIST_METHODS.items()}
_TIMES = dict.fromkeys(["createdAt", "lastUpdatedAt"], "2025-11-25T10:30:00Z")


@dataclass(eq=False)
class Work:
    """What a server has done so far about one of a client's requests."""

    action: Send
    gate: Gate = field(default_factory=Gate)
    server: "Actor | None" = None
    session: Session | None = None
    request: tuple[Any, Link] | None = None
    """The id and the link of the request that the server has not answered yet."""
    token: Any = None
    task: str = ""
    questions: dict[str, Question] = field(default_factory=dict)
    kept_back: Question | None = None
    """The question that the client answers only in a later step."""
    answered: set[str] = field(default_factory=set)
    """The rounds of a stateless server that are behind it, by their keys."""
    is_open: bool = True
    """Whether the client still waits for its response."""
    is_held: bool = False
    is_cancelled: bool = False
    is_task_cancelled: bool = False


class Actor(Server):
    """A server whose lists are plain data, and whose answers come from scripts."""

    def __init__(self, name: str, upstream: Upstream, fakes: "Fakes") -> None:
        options: Json = {"revision": upstream.revision, "replies": upstream.replies, "expendable": True}
        options |= {"instructions": upstream.instructions, "capabilities": upstream.capabilities}
        super().__init__(fakes.toolbox.journal, [], name, (), **options)
        self.upstream, self.lists = upstream, dict(upstream.lists)
        self.is_stateless = upstream.revision == STATELESS
        self.greetings: list[tuple[Session, Link]] = []
        self.fences = 0
        self.is_down = False
        self.failing_list = ""
        """The kind of list whose next request fails."""
        self.roots: dict[Session, list[str]] = {}
        """Like a filesystem server, it keeps the roots that it was given, and asks again if they change."""
        self.roots_asked: list[Question] = []
        self._fakes = fakes
        self._tasks: dict[tuple[Session | None, str], Work] = {}
        self._asked: dict[str, Cue] = {}
        self._numbers = itertools.count()

    @property
    def session(self) -> Session:
        """Return the session that the gateway opened last."""
        return self.greetings[-1][0]

    @property
    def has_own_stream(self) -> bool:
        return not self.is_stateless and self.replies == "sse"

    def receive(self, incoming: Json, link: Link, session: Session) -> Iterator[Output] | None:
        method, params = incoming.get("method", ""), incoming.get("params") or {}
        work = self._fakes.work
        if self.is_down and method == "initialize":
            return iter([_error(incoming["id"], -32603, "Not now")])
        if _KINDS.get(method) == self.failing_list:
            self.failing_list = ""
            return iter([_error(incoming["id"], -32603, "Not now")])
        if method in _KINDS and params.get("cursor") == self.upstream.last_cursor == "":
            return iter([_error(incoming["id"], -32602, "Invalid cursor")])
        if method in _KINDS and method.partition("/")[0] in self.capabilities:
            return iter([self._result(incoming["id"], self._page(_KINDS[method], params.get("cursor")))])
        is_refused = work and method == work.action.method == "resources/subscribe"
        if method in _SCRIPTED or method.startswith("tasks/") or is_refused:
            return self._serve(work or Work(Send(client="")), incoming, link, session)
        self._take_note(incoming, link, session)
        steps = super().receive(incoming, link, session)
        if method == "ping" and steps and self.upstream.transport == "http":
            # A question about roots is on another connection, and the answer could overtake it.
            return itertools.chain([each.answered for each in self.roots_asked], steps)
        return steps

    def refuse(self, request: Request) -> Response | None:
        """Answer a call with the HTTP status of its script, if it has one."""
        work = self._fakes.work
        if not (work and work.action.script.status and b'"tools/call"' in request.body):
            return None
        self._fakes.arrived.append({"server": self.name, "refused": request.json["params"].get("arguments")})
        error = work.action.script.error
        return json_response(message(id=None, error=error) if error else "No.", work.action.script.status)

    def _take_note(self, incoming: Json, link: Link, session: Session) -> None:
        method = incoming.get("method")
        if method == ("server/discover" if self.is_stateless else "initialize"):
            self.greetings.append((session, link))
            self.roots_asked, session.log_level = [], "warning"
        elif method == "notifications/roots/list_changed" and session in self.roots:
            asking, question = self.voice(ROOTS, session)
            self.roots_asked = [question]
            session.send(asking)
        elif method == "notifications/cancelled":
            for work in self._fakes.works:
                is_meant = work.request and work.request[0] == at(incoming, ["params", "requestId"])
                work.is_cancelled |= bool(is_meant and work.session is session)
        elif not method and (cue := self._asked.pop(str(incoming.get("id")), None)):
            if cue.method == ROOTS.method and "result" in incoming:
                self.roots[session] = [root["uri"] for root in incoming["result"]["roots"]]
            if cue is not ROOTS and cue.method != "ping":
                self._fakes.arrived.append({"server": self.name, "answers": cue.params, **incoming, "id": 0})

    def _page(self, kind: str, cursor: str | None) -> Json:
        entries, cursors = self.lists.get(kind, []), self.upstream.cursors
        if kind == "prompts":
            entries = [*entries, {"name": FENCE, "description": f"{FENCE} {self.fences}"}]
        number, size = 0 if cursor is None else cursors.index(cursor) + 1, len(entries) // (len(cursors) + 1)
        page: Json = {"ttlMs": 3_600_000, "cacheScope": "private"} if self.is_stateless else {}
        if number == len(cursors):
            return page | {kind: entries[number * size :], "nextCursor": self.upstream.last_cursor}
        return page | {kind: entries[number * size :][:size], "nextCursor": cursors[number]}

    def _result(self, id: Any, result: Json) -> Json:
        return message(id=id, result={"resultType": "complete"} | result if self.is_stateless else result)

    def _serve(self, work: Work, incoming: Json, link: Link, session: Session) -> Iterator[Output]:
        """Note a request that a client has caused, and return the steps that answer it."""
        id, method, params = incoming["id"], incoming["method"], incoming.get("params") or {}
        task = self._tasks.get((None if self.is_stateless else session, params.get("taskId", "")))
        # A gateway cancels a task that it runs itself at any time after the client has had its response.
        if method != "tasks/cancel" or work.action.method == method:
            headers = link.headers if isinstance(link, Request) else {}
            seen = {"server": self.name, "method": method, "params": params, "client": work.action.client}
            seen |= {"headers": headers, "roots": self.roots.get(session, [])}
            self._fakes.arrived.append(seen | ({"task": task.action.name} if task else {}))
        if method.partition("/")[0] == "completion" and "completions" not in self.capabilities:
            return iter([_error(id, -32601, "Method not found")])
        if method.startswith("tasks/") and not task:
            return iter([_error(id, -32602, "Task not found")])
        if task and method != ("tasks/get" if self.is_stateless else "tasks/result"):
            task.is_task_cancelled |= method == "tasks/cancel"
            work.answered |= set(params.get("inputResponses") or ())
            return iter([self._result(id, self._state(task))])
        work.server, work.session = self, session
        work.token, work.task = at(params, ["_meta", "progressToken"]), task.task if task else ""
        if method == "tools/call" and (answer := self._start_task(work, id, params, session)):
            return iter([answer])
        work.request = id, link
        return self._play(work, id, method, params)

    def _start_task(self, work: Work, id: Any, params: Json, session: Session) -> Json | None:
        """Return the answer to a call that starts a task, or that ought to. Task ids count from 1."""
        extensions = at(params, ["_meta", META + "clientCapabilities", "extensions"]) or {}
        is_required = params.get("name") == TASK_TOOL
        if self.is_stateless and is_required and TASKS not in extensions:
            return _error(id, -32021, "Tasks", {"requiredCapabilities": {"extensions": {TASKS: {}}}})
        if not self.is_stateless and is_required and "task" not in params:
            return _error(id, -32601, "A task is required")
        if not (is_required if self.is_stateless else "task" in params):
            return None
        owner = None if self.is_stateless else session
        work.task = str(1 + sum(each is owner for each, _ in self._tasks))
        self._tasks[owner, work.task] = work
        state = self._state(work)
        return self._result(id, state | {"resultType": "task"} if self.is_stateless else {"task": state})

    def _state(self, task: Work) -> Json:
        limits = {"ttlMs": 60_000, "pollIntervalMs": 1} if self.is_stateless else {"ttl": 60_000}
        status = "cancelled" if task.is_task_cancelled else "working"
        return {"taskId": task.task, "status": status, "statusMessage": task.action.name, **_TIMES, **limits}

    def _play(self, work: Work, id: Any, method: str, params: Json) -> Iterator[Output]:
        script = work.action.script
        if script.holds and not work.gate.is_set():
            work.is_held = True
            self.journal.wake()
            yield work.gate
        asking = None
        if self.is_stateless:
            work.answered |= set(params.get("inputResponses") or ())
            notifications, asking = self._next_round(work)
            yield from notifications if self.replies == "sse" else ()
        elif self.has_own_stream:
            yield from self._converse(work)
        yield DIE if script.dies else self._response(work, id, method, params, asking)
        work.request = None
        self.journal.wake()

    def _response(self, work: Work, id: Any, method: str, params: Json, asking: Json | None) -> Json:
        script = work.action.script
        result = self._usual_result(method, params) if script.result is None else script.result
        if method == "tasks/get":
            outcome: Json = {"status": "completed", "result": result}
            outcome = {"status": "failed", "error": script.error} if script.error else outcome
            waiting = {"status": "input_required" if asking else "working", "inputRequests": asking}
            return self._result(id, self._state(work) | (outcome if asking is None else waiting))
        if asking is not None:
            state = {} if script.state is None else {"requestState": script.state}
            questions = {"inputRequests": asking} if asking else {}
            return self._result(id, {"resultType": "input_required", **questions, **state})
        if script.error:
            return message(id=id, error=script.error)
        return self._result(id, _about_the_task(result, work.task) if method == "tasks/result" else result)

    def _usual_result(self, method: str, params: Json) -> Json:
        text = f"{self.name} has {params.get('uri') or params.get('name') or params.get('ref')}"
        block, cache = {"type": "text", "text": text}, {"ttlMs": 737, "cacheScope": "public"}
        results: dict[str, Json] = {
            "prompts/get": {"messages": [{"role": "user", "content": block}]},
            "resources/read": {"contents": [{"uri": params.get("uri"), "text": text}]},
            "completion/complete": {"completion": {"values": [text]}},
        }
        results["resources/read"] |= cache if self.is_stateless else {}
        return results.get(method, {"content": [block]})

    def _next_round(self, work: Work) -> tuple[list[Json], Json | None]:
        """Return what a stateless server notifies in this round, and what it asks, or None at the end."""
        notifications: list[Json] = []
        asking: Json = {}
        for number, cue in enumerate(work.action.script.cues):
            key = f"q{number}"
            if key in work.answered:
                notifications = []
            elif not cue.method:
                work.answered.add(key)
                return notifications, {}
            elif cue.answer is not None:
                asking[key] = {"method": cue.method, "params": cue.params}
            elif not asking and (cue.method != "notifications/progress" or work.token is not None):
                notifications.append(self.voice(cue, None, work)[0])
            if asking and not cue.together:
                break
        return notifications, asking or None

    def _converse(self, work: Work) -> Iterator[Output]:
        """Send the messages of a script in a session, and wait for the answers to its questions."""
        session = work.session
        assert session
        for cue in work.action.script.cues:
            if not cue.method or (cue.method == "notifications/progress" and work.token is None):
                continue
            if cue.params.get("level") in LOG_LEVELS[: LOG_LEVELS.index(session.log_level)]:
                continue
            if cue.interrupts and self.upstream.transport == "http":
                yield Interrupt()
            said, question = self.voice(cue, session, work)
            goes_aside = cue.aside and self.upstream.transport == "http"
            if goes_aside:
                session.send(said)
            else:
                yield said
            if not cue.together:
                yield from [each.answered for each in work.questions.values()]
            if "task" in cue.params and (task := at(question.response, ["result", "task", "taskId"])):
                yield from self._follow(task, session)
            if cue.waits and not question.response:
                yield message(method="notifications/cancelled", params={"requestId": said["id"]})
            if goes_aside or (cue.waits and not question.response):
                # The gateway must have read this before the result comes.
                yield self.ping(session).answered

    def _follow(self, task: str, session: Session) -> Iterator[Output]:
        """Fetch the answer to a question that the gateway has made a task of, and then the task's state."""
        for method in ("tasks/result", "tasks/get", "tasks/cancel"):
            said, question = self.voice(Cue(method, {"taskId": task}, answer={}), session)
            yield said
            yield question.answered

    def voice(self, cue: Cue, session: Session | None, work: Work | None = None) -> tuple[Json, Question]:
        """Build the message of a cue, with the server's own progress token and task id in it."""
        params, question = dict(cue.params), Question()
        if work and cue.method == "notifications/progress":
            params["progressToken"] = work.token
        elif work and cue.method == "notifications/tasks/status":
            params = self._state(work) | params
        elif work and work.task and not self.is_stateless:
            params = _about_the_task(params, work.task)
        if cue.answer is None or not session:
            return message(method=cue.method, params=params), question
        # Servers count their own requests, from 0 or in text.
        number = next(self._numbers)
        id = number if number % 3 != 2 else str(number)
        session.questions[str(id)], self._asked[str(id)] = question, cue
        if work:
            work.questions[str(id)] = question
            work.kept_back = question if cue.waits else work.kept_back
        return message(id=id, method=cue.method, params=params), question

    def ping(self, session: Session) -> Question:
        """Ping the gateway. When it answers, it has read all that went before on the session's stream."""
        asking, question = self.voice(Cue("ping", answer={}), session)
        session.send(asking)
        return question

    def announce(self, kind: str) -> None:
        """Say that a list has changed. Unlike `announce_change`, this spares the sessions that have ended."""
        capability = "resources" if kind == "resourceTemplates" else kind
        if self.is_stateless:
            self.announce_change(capability)
        else:
            self.session.send(message(method=f"notifications/{capability}/list_changed"))


def _about_the_task(fields: Json, task: str) -> Json:
    return fields | {"_meta": fields.get("_meta", {}) | {RELATED_TASK: {"taskId": task}}}


def _error(id: Any, code: int, words: str, data: Json | None = None) -> Json:
    return message(id=id, error={"code": code, "message": words} | ({"data": data} if data else {}))


class Fakes:
    """The servers of one world, with their entries for mcp.json. They live as long as the sandbox."""

    def __init__(self, upstreams: Mapping[str, Upstream], sandbox: Sandbox) -> None:
        self.toolbox = sandbox.fake(Toolbox)
        self.clients: Clients | None = None
        """Those of the scenario that is being played."""
        self.work: Work | None = None
        """That of the client's request which is being made or finished. Only one is at a time."""
        self.works: list[Work] = []
        self.takes_turns = False
        """Whether the router lets a server have only one call at a time."""
        self.arrived: list[Json] = []
        """The requests that clients have caused, and their answers, since the last report."""
        self.names: dict[str, dict[str, Json]] = {}
        """For each router, and each label, the entry as the router lists it."""
        self.actors = {name: Actor(name, upstream, self) for name, upstream in upstreams.items()}
        self._sandbox, self._entries = sandbox, dict[str, Json]()
        self._marks = itertools.count(1)
        for name, actor in self.actors.items():
            entry = self._entries[name] = self.toolbox.add(actor, actor.upstream.transport)
            if actor.upstream.transport == "http":
                self.toolbox.http[name].intercept = actor.refuse
            if "command" in entry:
                # With a folder of its own, the entry means the same wherever the file is.
                entry["cwd"] = str(sandbox.folder)
                program = sandbox.mkdir("home/bin") / name
                program.write_text(f'#!/bin/sh\nexec {shlex.join([entry["command"], *entry["args"]])} "$@"\n')
                program.chmod(0o755)

    def entries(self, place: str = "main") -> dict[str, Json]:
        actors = self.actors
        return {name: entry for name, entry in self._entries.items() if actors[name].upstream.place == place}

    def running(self, place: str = "main") -> list[Actor]:
        return [self.actors[name] for name in self.entries(place) if not self.actors[name].is_down]

    def change_entry(self, server: str) -> None:
        entry = self._entries[server]
        entry["headers" if "url" in entry else "env"] = {"RELOAD": str(next(self._marks))}

    def filled_in(self, text: str) -> str:
        """Replace the placeholders in the text of an mcp.json."""
        for name, entry in self.entries("spare").items():
            text = text.replace(f"<{name}>", entry.get("url", ""))
        text = text.replace("<servers>", json.dumps(self.entries())[1:-1])
        text = text.replace("<servers in reverse>", json.dumps(dict(reversed(self.entries().items())))[1:-1])
        return text.replace("<sandbox>", str(self._sandbox.folder))
