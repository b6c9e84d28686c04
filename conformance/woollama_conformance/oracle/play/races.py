"""Performs overlapping actions. Gates in the fakes choose their order, so that a race can be repeated.

Each action runs on its own thread. The first action, and any `beside` it, run until a fake holds them at a
gate. The second action then runs while they are held. Last, the gates open in the order that the scenario
gives.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from weakref import WeakSet

from woollama_fixtures.journal import Entry, Overdue

from ...target import Sandbox
from ...target.holding import WatchedGate, paused
from ..actions import Ask, Change, Overlap, Single
from .events import ANSWER, HANG, Event
from .perform import perform, performer
from .session import Session

TIME_TO_OVERTAKE = 1.0
"""How long an action gets to end while another is held. A router that makes it wait is not blamed."""
QUIET_PROBES, QUIET_SECONDS = 3, 0.008
"""A router counts as idle once it has sent nothing to any fake for this many probes and this many seconds."""
TIME_TO_DISCONNECT_AFTER_A_MISS = 0.3
"""Many gateways never pass a disconnect on. Only their first one is waited for at length."""

_have_missed_a_disconnect: WeakSet[Sandbox] = WeakSet()


@performer
def _overlap(action: Overlap, event: Event, session: Session) -> None:
    with _racing(action, event, session) as race:
        first = race.hold(action.first, "first")
        for number, other in enumerate(action.beside, 1):
            race.hold(other, f"beside {number}")
        if action.beside and not action.queues:
            # The router is to take in the first halves of all the answers, before any of them goes on.
            race.wait_for_quiet()
        if action.disconnects:
            race.disconnect(first)
        if action.second:
            race.let_run(race.begin(Event(action.second, session.stage.world, role="second")))
        race.release()
    event.ending = HANG if any(part.ending == HANG for part in event.parts) else ANSWER


@contextmanager
def _racing(action: Overlap, event: Event, session: Session) -> Iterator["_Race"]:
    """Run a race. However the block ends, all gates are opened and all actions are waited for."""
    with ThreadPoolExecutor(2 + len(action.beside)) as threads:
        race = _Race(action, event, session, threads)
        try:
            yield race
        finally:
            race.open_all()
    for running in race.running.values():
        running.result()


class _Race:
    def __init__(self, action: Overlap, event: Event, session: Session, threads: ThreadPoolExecutor) -> None:
        self._action, self._event, self._session, self._threads = action, event, session, threads
        self._journal = session.sandbox.journal
        self.running: dict[Event, Future[Event]] = {}

    def begin(self, part: Event) -> Event:
        self._event.parts.append(part)
        self.running[part] = self._threads.submit(perform, part, self._session)
        self.running[part].add_done_callback(lambda _: self._journal.wake())
        return part

    def hold(self, action: Single, role: str) -> Event:
        """Begin an action, and wait until it has come to its gate or has ended without."""
        held_by, store, watched = self._action.held_by, self._session.stage.store, WatchedGate(self._journal)
        gate = store.hold("append") if store and held_by == "store" else watched
        part = Event(action, self._event.world, role=role, held_by=held_by, gate=gate)
        part.held_at = self._action.held_at if held_by == "provider" else None
        self.begin(part)

        def has_stopped() -> bool:
            is_at_the_store = store and gate is not watched and "append" in store.operations
            return bool(watched.arrivals or is_at_the_store or self.running[part].done())

        if role != "first" and self._action.queues:
            self._wait_until_queued(part)
        else:
            with suppress(Overdue):
                self._journal.wait_for("the gate", has_stopped, None if role == "first" else TIME_TO_OVERTAKE)
        return part

    def disconnect(self, part: Event) -> None:
        """Disconnect a client, and wait until the router has left the provider too.

        Its turn then cannot end.
        """
        self._wait_until_sent(part)
        if not part.reply or self.running[part].done():
            return
        part.reply.disconnect()
        sandbox = self._session.sandbox
        # The clients beside this one are held meanwhile, and the wait must not use up their own time.
        patience = self._journal.timeout / 3
        try:
            self._journal.wait_for(
                "the router to disconnect",
                lambda: all(request.disconnected for request in part.requests),
                TIME_TO_DISCONNECT_AFTER_A_MISS if sandbox in _have_missed_a_disconnect else patience,
            )
        except Overdue:
            _have_missed_a_disconnect.add(sandbox)
        self.running[part].result()

    def let_run(self, part: Event) -> None:
        """Wait until an action has ended, or waits for one that is held."""
        if self._action.queues and not isinstance(part.action, Change):
            self._wait_until_queued(part)
        else:
            wait([self.running[part]], None if isinstance(part.action, Change) else TIME_TO_OVERTAKE)

    def release(self) -> None:
        """Open the gates in the way that the action asks for. `open_all` does the rest."""
        held = [part for part in self.running if part.gate and not self.running[part].done()]
        if self._action.opens == "at once":
            with paused(self._session.router):
                self.open_all()
                self._wait_for_the_providers_last_writes(held)
            return
        for part in (held if self._action.opens == "in order" else held[::-1])[:-1]:
            assert part.gate
            part.gate.open()
            self.let_run(part)

    def open_all(self) -> None:
        for part in self.running:
            if part.gate:
                part.gate.open()

    def _wait_for_the_providers_last_writes(self, held: list[Event]) -> None:
        requests = {request for part in held if part.held_by == "provider" for request in part.requests}
        provider = self._session.sandbox.provider
        # An answer that is larger than a socket's buffer cannot be written to a paused router.
        with suppress(Overdue):
            self._journal.wait_for("the answers", lambda: not requests & provider.in_flight, TIME_TO_OVERTAKE)

    def _wait_until_queued(self, part: Event) -> None:
        """Wait until the router is idle, which is the only sign from outside that it has queued a request."""
        self._wait_until_sent(part)
        self.wait_for_quiet(self.running[part])

    def _wait_until_sent(self, part: Event) -> None:
        """Wait until the action's thread has stored its reply. The request may reach its gate before that."""
        if part.gate and isinstance(part.action, Ask) and part.action.through != "mcp":
            while not (part.reply or self.running[part].done()):
                wait([self.running[part]], 0.001)

    def wait_for_quiet(self, running: Future[Event] | None = None) -> None:
        """Wait until the router has done all that it can, or until `running` has ended.

        A busy machine would make any fixed time too short. So the router is sent trivial requests, which it
        answers in turn with its other work.
        """
        deadline = time.monotonic() + TIME_TO_OVERTAKE
        latest, probes, since = self._latest_with_a_fake(), 0, time.monotonic()
        while not (running and running.done()) and time.monotonic() < deadline:
            self._session.router.get("/")
            if (now := self._latest_with_a_fake()) is not latest:
                latest, probes, since = now, 0, time.monotonic()
            elif (probes := probes + 1) >= QUIET_PROBES:
                if not running or (left := since + QUIET_SECONDS - time.monotonic()) <= 0:
                    return
                wait([running], left)

    def _latest_with_a_fake(self) -> Entry | None:
        entries = reversed(self._journal.entries)
        return next((each for each in entries if "client" not in (each.sender, each.receiver)), None)
