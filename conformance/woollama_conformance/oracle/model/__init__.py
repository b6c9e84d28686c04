"""Judges one router by the scenario alone.

The model follows a scenario step by step, and keeps the state that the router has acknowledged. It asserts
only what the contract fixes. Where a right router has a choice, it says nothing, and leaves the step to the
comparison of two routers.

To add an invariant, write a function that takes an event and the state and yields faults, and list it in
`CHECKS` under the kind of action.
"""

from collections.abc import Callable
from itertools import islice, permutations
from typing import get_args

from ...target import Launch
from ..actions import Action, Ask, Change, Contest, Inspect, Mcp, Request, Revision, Trial
from ..mcp.data import McpStep
from ..play.events import CRASH, HANG, SKIPPED, UNREADABLE, Event
from . import asks, configs, conversations, leftovers, relations, requests, revisions, tools
from .faults import RACES, SERVES, Fault, Faults
from .state import State

__all__ = ["CHECKS", "Fault", "Model"]

CHECKS: dict[type[Action], list[Callable[[Event, State], Faults]]] = {
    Ask: [asks.check, relations.check, conversations.follow_turn],
    Request: [requests.check, relations.check, conversations.follow_request],
    Mcp: [tools.check_mcp, relations.check],
    Inspect: [leftovers.check],
    Trial: [configs.check_trial],
    Contest: [configs.check_contest],
    Revision: [revisions.check],
    Change: [conversations.follow_change, tools.check_update],
    **{kind: [tools.check_a_gateway] for kind in get_args(McpStep)},
}
"""The checks for each kind of action, in the order in which they run.

Those that change the state are last.
"""
MOST_ORDERS = 24
"""How many serial orders of an overlap are tried. Four actions have 24."""


class Model:
    def __init__(self, launch: Launch) -> None:
        self._state = State(launch.claimed, has_woollama_config=not launch.gateway)

    def judge(self, event: Event) -> list[Fault]:
        if event.ending in (CRASH, HANG):
            return [Fault(SERVES, f"an action ends in {event.ending}")]
        faults = self._in_some_order(event.parts) if event.parts else _alone(event, self._state)
        return list({each[:2]: each for each in [*faults, *tools.check_runs(event)]}.values())

    def _in_some_order(self, events: list[Event]) -> list[Fault]:
        """Judge overlapping actions. They are right if they would be right one after another, in some order.

        Each order is judged on a copy of the state. The model goes on with the state of the order that has
        the fewest faults.
        """
        tries = []
        for order in islice(permutations(events), MOST_ORDERS):
            state = self._state.copy()
            tries.append(([fault for event in order for fault in _alone(event, state)], state))
            if not tries[-1][0]:
                break
        faults, self._state = min(tries, key=lambda each: len(each[0]))
        # A fault that every order has in the same form has nothing to do with the race.
        return [
            fault
            if all(fault in others for others, _ in tries)
            else fault._replace(clause=RACES, words=f"in some order of two actions, {fault.words}")
            for fault in faults
        ]


def _alone(event: Event, state: State) -> list[Fault]:
    """Run the checks of one action. A check that finds a reply in the wrong shape gives a fault."""
    if event.ending == UNREADABLE:
        return [] if event.action.unusual else [Fault(SERVES, f"an action ends in {event.ending}")]
    faults: list[Fault] = []
    for check in [] if event.ending == SKIPPED else CHECKS.get(type(event.action), []):
        try:
            faults += check(event, state)
        except (AttributeError, LookupError, TypeError):
            if not event.action.unusual:
                faults.append(Fault(SERVES, "a reply has the members that its kind requires"))
    return faults
