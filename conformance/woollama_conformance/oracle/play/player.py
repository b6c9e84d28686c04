"""Plays whole scenarios, and keeps a router running from one to the next."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from woollama_fixtures.http import Request
from woollama_fixtures.journal import Entry, Overdue
from woollama_fixtures.provider import endpoint_of

from ...files import NoVerdict
from ...reports.text import printable
from ...target import Launch, NeverStarted, Router, Sandbox, Setup
from ...target.pool import Pool
from ...wire import Violation
from ..actions import Step
from ..data import Json, at
from ..model import Fault, Model
from ..scenario import World
from . import leftovers, races
from .events import CRASH, FAILURE, HANG, UNREADABLE, Event
from .observe import SERVER_METHODS, observe, observe_backends
from .perform import perform, wait_for_the_tools
from .session import Session
from .stage import set_up, stage_of
from .streams import document

__all__ = ["Played", "Player", "leftovers", "play", "races"]


@dataclass
class Played:
    """What came of one step."""

    area: str
    seen: Json
    faults: list[Fault] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)
    reached_a_backend: bool = False
    traffic: list[Entry] = field(default_factory=list)


def play(steps: Sequence[Step], sandbox: Sandbox, router: Router) -> list[Played]:
    """Play the steps, until the router dies or hangs. Then leave the world as it was."""
    session = Session(stage_of(sandbox), router)
    model, record = Model(sandbox.launch), list[Played]()
    if not session.stage.is_warm:
        # If the tools never come, the steps that need them will say so.
        with suppress(AssertionError):
            wait_for_the_tools(session)
        session.stage.is_warm = True
    for step in steps:
        event = _play_step(step, session)
        violations = sorted(sandbox.violations())
        reached = sandbox.provider.requests, event.server_requests, event.claude_runs, event.agent_requests
        was_served = any(reached) or bool(event.seen.get("arrived"))
        faults, traffic = model.judge(event), list(sandbox.journal.entries)
        record.append(Played(event.action.area, event.seen, faults, violations, was_served, traffic))
        if event.ending in (CRASH, HANG):
            sandbox.stuck = True
            return record
        if any(each.ending == FAILURE for each in [event, *event.parts]):
            # A gateway may keep away from a provider that has just failed.
            sandbox.driver.recovers(router)
    try:
        _tidy(session)
    except AssertionError:
        sandbox.stuck = True
    return record


def _play_step(step: Step, session: Session) -> Event:
    sandbox, stage = session.sandbox, session.stage
    sandbox.reset()
    sandbox.provider.always(session.answer)
    stage.results.clear()
    session.under_way.clear()
    session.steps_played += 1
    servers = stage.toolbox.servers if stage.toolbox else {}
    for server in servers.values():
        server.received.clear()

    event = perform(Event(step, stage.world), session)

    if event.seen:
        # The action has written its own observation, and nothing is added to that.
        event.ending = CRASH if _has_died(session) else event.ending
        event.seen["outcome"] = event.ending
        return event
    # A request that the fake refused never came to be answered.
    refused = filter(_was_refused, sandbox.provider.requests if session.under_way else [])
    for asker, request in {session.asker_of(each): each for each in refused}.items():
        asker.requests.append(request)
    event.server_requests = [
        (name, message)
        for name, server in servers.items()
        for message in server.received
        if message.get("method") in SERVER_METHODS
    ]
    event.claude_runs = stage.claude.asked if stage.claude else []
    event.agent_requests = list(stage.agents.requests) if stage.agents else []
    # Only the first action of an overlap can ask an executor.
    for first in event.parts[:1]:
        first.claude_runs, first.agent_requests = event.claude_runs, event.agent_requests
    if _has_died(session):
        event.ending = CRASH
    try:
        event.seen = observe(event, session) | observe_backends(event, session)
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError):
        event.ending = event.ending if event.ending in (CRASH, HANG) else UNREADABLE
        event.seen = {"outcome": event.ending}
    return event


def _was_refused(request: Request) -> bool:
    return request.prompt is None and endpoint_of(request) is not None


def _has_died(session: Session) -> bool:
    """Say whether the router has exited.

    Its connections break before its exit can be seen. So after a broken reply, wait for the exit or for an
    answer to one more request.
    """
    sandbox = session.sandbox
    if any(reply.broken and not reply.abandoned for reply in sandbox.replies):
        probe = session.router.get("/", wait=False)
        with suppress(Overdue):
            sandbox.journal.wait_for("a sign", lambda: sandbox.crashed or (probe.ended and not probe.broken))
    return bool(sandbox.crashed)


def _tidy(session: Session) -> None:
    """Undo the scenario's changes, so that the next one, or this one again, begins as on a new router."""
    stage, router, first = session.stage, session.router, session.stage.first_world
    session.cleanup.close()
    if stage.store:
        stage.store.reset()
    if stage.world.servers != first.servers:
        stage.change_tools(replace(stage.world, servers=first.servers))
        wait_for_the_tools(session)
    if stage.world != first:
        stage.reload(first, router)
    session.close_clients()
    conversations = set(session.conversations)
    if session.has_stored and not session.sandbox.launch.gateway:
        listed = router.get("/v1/conversations")
        conversations = {each["id"] for each in at(document(listed), ["data"]) or []}
    for id in conversations:
        router.delete(f"/v1/conversations/{id}")
    if stage.store:
        stage.store.threads.clear()


class Player:
    """Plays scenarios on one target.

    It restarts the router only for another world, or after a scenario left the router dead, hung or busy.
    """

    def __init__(self, launch: Launch) -> None:
        self._pool = Pool(launch)
        self._running: tuple[World, Setup] | None = None

    def start(self, world: World) -> tuple[Sandbox, Router]:
        if self._running and self._running[0] != world:
            self.close()
        self._running = self._running or (world, partial(set_up, world))
        try:
            sandbox = self._pool.sandbox(self._running[1])
            return sandbox, self._pool.router(sandbox)
        except NeverStarted as failure:
            raise NoVerdict(
                printable(f"{self._pool.launch.command}: {failure}\n{failure.output}".strip())
            ) from None

    def play(self, world: World, steps: Sequence[Step]) -> list[Played]:
        sandbox, router = self.start(world)
        record = play(steps, sandbox, router)
        if not self._pool.is_fit_for_another_case(sandbox):
            self.close()
        return record

    def close(self) -> None:
        self._pool.close()
        self._running = None
