"""Decides which request runs next on a device, and which model is loaded or unloaded. It does no I/O.

Each request is a ticket in one queue, in the order of arrival. Four rules decide everything:

1. A ticket runs once its model is loaded and has fewer than `parallel` tickets running.
2. The first ticket whose model is not loaded decides what is loaded next. One step happens at a time.
3. If the device is full, room is made by unloading a model that nothing runs on and no earlier ticket
   waits for. Until there is such a model, all later tickets are held back, so the busy models drain.
4. When a load ends, all the tickets that wait for that model go to the front, and so share the load.

Nobody starves. Only rule 4 lets a ticket pass the one of rule 2, and only if it was waiting when its model
was loaded. After that batch, the oldest ticket for another model is served.

Other programs may use the device too. So a swap begins with reading what is loaded, and each step
ends with a new reading. A model that is believed to be loaded is used without asking.

The caller reports each event (`join`, `leave`, `doubt`, `finish`, `fail`). After each one it calls
`next_step` and then `admit`, and carries out what they return.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, NamedTuple


class Limits(NamedTuple):
    """Holds the limits of a device. None means no limit."""

    parallel: int = 1
    pool_max: int | None = None
    queue_max: int | None = None


@dataclass(eq=False, slots=True)
class Ticket:
    """Stands for one request, from when it joins the queue until its reply ends."""

    model: str


class Step(NamedTuple):
    """Describes one call to the device. `wanted` is the model that it helps to load."""

    action: Literal["list", "unload", "load"]
    model: str
    wanted: str


class Scheduler:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        """It may be replaced at any time. Tickets that already run or wait keep their places."""
        self.waiting: list[Ticket] = []
        self.running: set[Ticket] = set()
        self.loaded: list[str] = []
        """The models that are believed to be loaded, the least recently used first."""
        self.step: Step | None = None
        """The step that is under way."""
        self._doubted: set[str] = set()
        self._has_read = False

    def join(self, ticket: Ticket) -> bool:
        """Put a ticket in the queue, or return False if its model's queue is full."""
        parallel, _, queue_max = self.limits
        if queue_max is not None:
            ahead = sum(other.model == ticket.model for other in (*self.running, *self.waiting))
            if ahead >= parallel + queue_max:
                return False
        self.waiting.append(ticket)
        return True

    def leave(self, ticket: Ticket) -> None:
        """Take a ticket out, whether it runs, waits or has already gone."""
        if ticket in self.running:
            self.running.remove(ticket)
            self.loaded.sort(key=lambda model: model == ticket.model)
        elif ticket in self.waiting:
            self.waiting.remove(ticket)

    def doubt(self, model: str) -> None:
        """Mark a model as perhaps crashed, so that it is loaded again.

        A device may still list such a model.
        """
        if model in self.loaded:
            self._doubted.add(model)

    def admit(self) -> list[Ticket]:
        """Start every ticket that may run now, and return them."""
        busy = Counter(ticket.model for ticket in self.running)
        is_swapping = self.step is not None and self.step.action != "list"
        admitted = []
        for ticket in self.waiting:
            if not self._is_ready(ticket.model):
                if not is_swapping and not self._has_room_for(ticket.model):
                    break  # Rule 3. While a swap is under way, the models that stay may go on working.
            elif busy[ticket.model] < self.limits.parallel:
                busy[ticket.model] += 1
                admitted.append(ticket)
        self.running.update(admitted)
        self.waiting = [ticket for ticket in self.waiting if ticket not in self.running]
        return admitted

    def next_step(self) -> Step | None:
        """Begin the next call to the device, if one is needed and possible. `finish` or `fail` ends it."""
        if self.step:
            return None
        first = next((ticket for ticket in self.waiting if not self._is_ready(ticket.model)), None)
        if first is None:
            self._has_read = False  # The reading will be old by the time that it is needed.
        elif not self._has_read:
            self.step = Step("list", first.model, first.model)
        elif self._has_room_for(first.model):
            self.step = Step("load", first.model, first.model)
        elif victim := self._victim(first):
            self.loaded.remove(victim)
            self.step = Step("unload", victim, first.model)
        return self.step

    def finish(self, listed: Iterable[str]) -> None:
        """End the step, given the models that the device lists after it."""
        assert self.step
        action, model, _ = self.step
        # A model that somebody else loaded has not been used here, so it comes first.
        found = dict.fromkeys(listed)
        new = [name for name in found if name not in self.loaded]
        self.loaded = new + [name for name in self.loaded if name in found]
        self._doubted.intersection_update(found)
        if action == "load":
            self._doubted.discard(model)
            self.waiting.sort(key=lambda ticket: ticket.model != model)
        self.step, self._has_read = None, True

    def fail(self) -> list[Ticket]:
        """End a step that failed. Return the tickets that it was for, which have left the queue."""
        assert self.step
        wanted = self.step.wanted
        failed = [ticket for ticket in self.waiting if ticket.model == wanted]
        self.waiting = [ticket for ticket in self.waiting if ticket.model != wanted]
        self.step, self._has_read = None, False
        return failed

    def _is_ready(self, model: str) -> bool:
        return model in self.loaded and model not in self._doubted

    def _has_room_for(self, model: str) -> bool:
        # A model that runs a request takes room, even if the device no longer lists it.
        held = {model, *self.loaded, *(ticket.model for ticket in self.running)}
        return self.limits.pool_max is None or model in self.loaded or len(held) <= self.limits.pool_max

    def _victim(self, first: Ticket) -> str | None:
        """Choose the least recently used idle model, and if possible one that nobody waits for."""
        earlier = takewhile(lambda ticket: ticket is not first, self.waiting)
        needed = {ticket.model for ticket in (*self.running, *earlier)}
        awaited = {ticket.model for ticket in self.waiting}
        idle = [model for model in self.loaded if model not in needed]
        return min(idle, key=lambda model: model in awaited, default=None)
