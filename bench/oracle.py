"""Measures how many actions a second the oracle generates, plays and judges on the reference."""

import time
from collections import deque
from concurrent.futures import Future

import click

from woollama_conformance.contract import DEFAULT_PROFILE, features_of
from woollama_conformance.oracle.actions import count_actions
from woollama_conformance.oracle.generate import THEMES, Generator
from woollama_conformance.oracle.play.player import Played
from woollama_conformance.oracle.play.worker import collect_garbage_seldom, working
from woollama_conformance.oracle.search import AHEAD
from woollama_conformance.target import REFERENCE, Target, launching


@click.command()
@click.option("--profile", default=DEFAULT_PROFILE, show_default=True, type=click.Choice(["woollama", "all"]))
@click.option("--scenarios", type=click.IntRange(1), default=500, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(profile: str, scenarios: int, seed: int) -> None:
    """Play the scenarios of `diff` on one router. Its launches are part of the time."""
    features, began = features_of(profile), time.monotonic()
    themes = [name for name, theme in THEMES.items() if theme.needs <= features]
    pending: deque[Future[list[Played]]] = deque()
    steps_played, actions, faults = 0, 0, list[object]()
    with launching(Target(REFERENCE, claimed=features)) as launch, working(launch, targets=1) as worker:
        collect_garbage_seldom()
        for number, (world, steps) in enumerate(Generator(seed, features).endlessly(themes), 1):
            pending.append(worker.play(world, steps))
            actions += sum(map(count_actions, steps))
            while len(pending) > (AHEAD * worker.lanes if number < scenarios else 0):
                record = pending.popleft().result()
                steps_played += len(record)
                faults += [fault for each in record for fault in (*each.faults, *each.violations)]
            if number == scenarios:
                break
        seconds = time.monotonic() - began
    for fault in faults:
        click.echo(repr(fault))
    click.echo(f"{actions} actions in {steps_played} steps took {seconds:.1f} s, with {len(faults)} faults.")
    click.echo(f"That is {actions / seconds:.0f} actions and {steps_played / seconds:.0f} steps a second.")


if __name__ == "__main__":
    main()
