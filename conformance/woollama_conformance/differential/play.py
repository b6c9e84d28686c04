"""Playing a scenario on one router."""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

from woollama_fixtures.journal import Overdue
from woollama_fixtures.toolbox import Toolbox

from ..client import ChatReply, ResponseReply
from ..client.mcp_transports import McpOverHttp
from ..contract import AREAS
from ..contract.claim import Claim
from ..files import NoVerdict
from ..reports.text import printable
from ..target import Launch, NeverStarted, Router, Sandbox, Target, plain
from ..target.pool import Pool
from ..wire.mcp import HANDSHAKE
from . import project, stage
from .scenario import Observation, Step, Steps
from .vocabulary import ANSWER, CRASHES, HANGS, WIRE, Json


@dataclass
class Thread:
    """What a client holds of one conversation."""

    key: str = field(default_factory=secrets.token_hex)
    id: str = ""
    last_response: str = ""

    def link(self, step: Step) -> Json:
        if step.thread == "keyed":
            return {"key": self.key}
        if step.do == "create":
            return {}
        if step.link == "previous response" and self.last_response:
            return {"previous_response_id": self.last_response}
        return {"conversation": self.id} if self.id else {"store": True}


class Session:
    """A client's dealings with one running router."""

    def __init__(self, sandbox: Sandbox, router: Router) -> None:
        self.sandbox, self.router = sandbox, router
        self.mcp = McpOverHttp(HANDSHAKE, router, sandbox.noticed)

    def play(self, steps: Steps) -> list[Observation]:
        """One observation for each step, until the router dies, hangs or takes a free way out."""
        observations: list[Observation] = []
        threads: defaultdict[str, Thread] = defaultdict(Thread)
        for step in steps:
            self.sandbox.reset()
            stage.script(self.sandbox, step)
            observations.append(self._observe(step, threads[step.thread]))
            if "outcome" not in observations[-1]:
                return observations
        # Otherwise a long search would slow down with the router's growing state.
        for thread in threads.values():
            if thread.id:
                with suppress(Overdue):
                    self.router.delete(f"/v1/conversations/{thread.id}")
        return observations

    def _observe(self, step: Step, thread: Thread) -> Observation:
        try:
            seen = self._act(step, thread)
            if seen and step.model_id:
                seen |= project.of_requests(step, self.sandbox.provider.requests)
            # A router may start on the calls of a turn that goes on to fail.
            if step.do == "mcp call" or (step.loops and seen.get("outcome") == ANSWER):
                seen |= project.of_tools(
                    step, self.sandbox.fake(Toolbox).calls, self.sandbox.provider.requests
                )
        except Overdue:
            return {HANGS: True}
        except (AssertionError, AttributeError, LookupError, TypeError, ValueError):
            seen = {"outcome": "nothing that a client could read"}
        if self._has_died():
            return {CRASHES: True}
        return seen | {f"{WIRE} {' '.join(flaw)}": True for flaw in sorted(self.sandbox.violations())}

    def _act(self, step: Step, thread: Thread) -> Observation:
        router, path = self.router, f"/v1/conversations/{thread.id or 'conv_unknown'}"
        reply: ChatReply | ResponseReply
        match step.do:
            case "mcp call":
                return project.of_tool_result(step, self.mcp.call(step.call.tool, step.call.parsed))
            case "mcp chat":
                arguments = {"model": step.model_id, "messages": stage.messages(step)}
                return project.of_mcp_chat(step, self.mcp.call("chat", arguments))
            case "items":
                return project.of_items(router.get(f"{path}/items?order=asc"))
            case "delete":
                return project.of_status(router.delete(path))
            case "create":
                created = router.post("/v1/conversations", {"model": step.model_id, **thread.link(step)})
                if created.status < 300 and created.json["id"] != thread.id:
                    thread.id, thread.last_response = created.json["id"], ""
                return project.of_status(created)
            case "turn":
                reply = router.send(
                    ResponseReply, "POST", "/v1/responses", stage.body(step) | thread.link(step)
                )
                if not reply.failed:
                    thread.id, thread.last_response = reply.conversation, reply.id
            case "respond":
                reply = router.send(ResponseReply, "POST", "/v1/responses", stage.body(step))
            case _:
                body = stage.body(step)
                body |= {"model": router.model()} if body["model"] == "fake/m" else {}
                reply = router.send(ChatReply, "POST", "/v1/chat/completions", body)
        seen = project.of_reply(step, reply, bool(self.sandbox.provider.requests))
        reply.confirm_refusal(self.sandbox.provider)
        return seen

    def _has_died(self) -> bool:
        """A dying router's connections break before its exit can be seen, so they call for a probe."""
        sandbox = self.sandbox
        if any(reply.broken for reply in sandbox.replies):
            probe = self.router.get("/", wait=False)
            with suppress(Overdue):
                sandbox.journal.wait_for(
                    "a sign", lambda: sandbox.crashed or (probe.ended and not probe.broken)
                )
        return bool(sandbox.crashed)


class Player:
    """Starts its router again whenever a scenario leaves it dead, hung or busy."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._setup = plain if pool.launch.gateway else stage.everything
        self._session: Session | None = None

    def start(self) -> Session:
        try:
            sandbox = self._pool.sandbox(self._setup)
            self._session = self._session or Session(sandbox, self._pool.router(sandbox))
        except NeverStarted as failure:
            raise NoVerdict(
                printable(f"{self._pool.launch.command}: {failure}\n{failure.output}".strip())
            ) from None
        return self._session

    def __call__(self, steps: Steps) -> list[Observation]:
        session = self.start()
        observations = session.play(steps)
        if HANGS in observations[-1] or not self._pool.is_fit_for_another_case(session.sandbox):
            if session.sandbox.crashed:
                observations[-1] = {CRASHES: True}
            self._pool.retire(self._setup)
            self._session = None
        return observations


def playable_areas(target: Target, claim: Claim) -> set[str]:
    """Return the claimed areas. The scenarios of all but chat use woollama's config."""
    areas = {name for name, area in AREAS.items() if claim.includes(name, {*area.needs, *area.default})}
    return areas & {"chat"} if target.gateway else areas


@contextmanager
def playing(launch: Launch) -> Iterator[Player]:
    with closing(Pool(launch)) as pool:
        player = Player(pool)
        player.start()
        yield player
