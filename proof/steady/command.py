"""Runs the checks of steadiness: `python -m proof steady`."""

import resource
import shlex
import sys
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import aiohttp
import click
import uvloop
from msgspec import Struct

from woollama_conformance.runner import launching
from woollama_conformance.target.sandbox import REFERENCE

from ..builds import Edit, build, catalogue, edited
from . import durability, fields, limits, load, overload
from .world import TIMEOUT, Unsteady, World, world

CHECKS: dict[str, Callable[[World, float], Awaitable[str]]] = {
    "streams": load.streams,
    "mixed": load.mixed,
    "slow-readers": load.slow_readers,
    "overload": overload.overload,
    "kills": durability.kills,
    "disk": durability.disk,
    "limits": limits.limits,
    "fields": fields.fields,
}
CAPPED_ROUTER = shlex.join([sys.executable, "-P", str(Path(__file__).with_name("capped_router.py"))])
CONTROL_SCALE = 0.05


class Control(Struct, forbid_unknown_fields=True):
    """A flaw that is planted to test a check. The check must fail, with `says` in its message."""

    check: str
    says: str
    edits: list[Edit]


def controls() -> dict[str, Control]:
    return catalogue([Path(__file__).with_name("controls.toml")], Control)


def outcome(check: str, scale: float, edits: Iterable[Edit] = ()) -> tuple[bool, str]:
    """Run one check. Return whether it holds, and its figures or the reason why not."""

    async def run(command: str) -> str:
        with launching(command.replace(REFERENCE, CAPPED_ROUTER), TIMEOUT, TIMEOUT) as launch:
            async with world(launch) as fresh:
                return await CHECKS[check](fresh, scale)

    with build(edited(edits)) as command:
        try:
            return True, uvloop.run(run(command))
        except Unsteady as failure:
            return False, str(failure)
        except (aiohttp.ClientError, TimeoutError) as failure:
            return False, f"the router left a request unanswered: {failure!r}"


@click.command()
@click.argument("checks", nargs=-1, type=click.Choice(list(CHECKS)))
@click.option("--scale", default=1.0, help="This share of the full number of streams, requests and kills.")
@click.option("--controls", "flawed", is_flag=True, help="Plant flaws, and fail unless the checks find them.")
def steady(checks: tuple[str, ...], scale: float, flawed: bool) -> None:
    """Check that the reference is steady under load, faults and bad input. Needs Linux."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    verdicts = []

    def report(name: str, good: bool, words: str, began: float) -> None:
        verdicts.append(good)
        click.echo(f"{'ok' if good else 'FAILED':7}{name} ({time.monotonic() - began:.0f} s): {words}")

    for check in checks or CHECKS:
        if not flawed:
            began = time.monotonic()
            report(check, *outcome(check, scale), began)
            continue
        for name, control in controls().items():
            if control.check == check:
                began = time.monotonic()
                holds, words = outcome(check, CONTROL_SCALE, control.edits)
                report(f"{check} finds {name}", not holds and control.says in words, words, began)
    raise SystemExit(not all(verdicts))
