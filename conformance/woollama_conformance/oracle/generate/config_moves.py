"""The moves that make trials and contests."""

from collections import Counter
from collections.abc import Iterator

from ..actions import Step
from ..configs import NEEDS, TOOL
from . import contests, trials
from .context import Context, move


def _tool(context: Context) -> str:
    return TOOL if TOOL in context.world.tools() else ""


@move(*NEEDS, configs=3)
def let_chains_fail(context: Context) -> Iterator[Step]:
    yield trials.of_chains(context.values, _tool(context))


@move(*NEEDS, configs=4)
def let_settings_compete(context: Context) -> Iterator[Step]:
    yield trials.of_settings(context.values, _tool(context))


@move(*NEEDS, configs=1.5)
def list_what_is_configured(context: Context) -> Iterator[Step]:
    yield trials.of_lists(context.values)


@move(*NEEDS, configs=2)
def let_clients_contest_a_device(context: Context) -> Iterator[Step]:
    yield contests.contest(context.values, context.values.choice(list(contests.STYLES)), Counter())
