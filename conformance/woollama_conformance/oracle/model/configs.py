"""Judges trials and contests."""

from ..actions import Trial
from ..play.events import Event
from . import listings
from .faults import RACES, Fault, Faults
from .routing import Routed
from .state import State


def check_trial(event: Event, state: State) -> Faults:
    trial, env = event.action, event.world.env
    assert isinstance(trial, Trial)
    for probe, seen in zip(trial.probes, event.document, strict=True):
        if probe.asks_a_model:
            faults = Routed(probe, trial.config, env).faults(seen)
        else:
            faults = listings.faults(probe, seen, trial.config, env)
        yield from (
            fault._replace(expected={"probe": probe.parts, "calls for": fault.expected}) for fault in faults
        )


def check_contest(event: Event, state: State) -> Faults:
    """Report the first event of a contest whose effects were not those that `scheduling` predicts.

    The player has already compared them, since it had to know which effects to wait for.
    """
    if surprise := event.document:
        expected = {"after": surprise["after"], "effects": surprise["expected"]}
        yield Fault(RACES, "a pooled device is scheduled by its limits", expected, surprise["seen"])
