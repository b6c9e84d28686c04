"""Judges trials and contests."""

from collections.abc import Mapping

from ..actions import Trial
from ..configs import Files, Probe
from ..data import Json
from ..play.events import Event
from . import listings
from .faults import Fault, Faults
from .routing import Routed
from .state import State


def faults_of_probe(probe: Probe, seen: Json, files: Files, env: Mapping[str, str]) -> Faults:
    if probe.asks_a_model:
        return Routed(probe, files, env).faults(seen)
    return listings.faults(probe, seen, files, env)


def check_trial(event: Event, state: State) -> Faults:
    trial, env = event.action, event.world.env
    assert isinstance(trial, Trial)
    for probe, seen in zip(trial.probes, event.document, strict=True):
        faults = faults_of_probe(probe, seen, trial.config, env)
        yield from (
            fault._replace(expected={"probe": probe.parts, "calls for": fault.expected}) for fault in faults
        )


def check_contest(event: Event, state: State) -> Faults:
    """Report the first event of a contest whose effects were not those that `scheduling` predicts.

    The player has already compared them, since it had to know which effects to wait for.
    """
    if surprise := event.document:
        expected = {"after": surprise["after"], "effects": surprise["expected"]}
        yield Fault("POOL-27", "a pooled device is scheduled by its limits", expected, surprise["seen"])
