"""Decides which worker runs which case, and lets the controlling process stop them all."""

import pytest

from ..target import plain
from .plan import PLAN
from .selection import setup_of, starts_its_own_router


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Keep the cases that share a set-up on one worker. Starting a router costs as much as fifty cases."""
    if not config.pluginmanager.has_plugin("xdist.plugin"):
        return
    batches: dict[object, list[pytest.Item]] = {}
    for item in items:
        batches.setdefault(_batch_of(item), []).append(item)
    items.clear()
    for number, batch in enumerate(sorted(batches.values(), key=_place)):
        for item in batch:
            item.add_marker(pytest.mark.xdist_group(str(number)))
        items += batch


def _batch_of(item: pytest.Item) -> object:
    """Return what a case has in common with the others that its worker must run."""
    if starts_its_own_router(item):
        return item
    # Every worker has a plain router anyway, so those cases are shared out by file.
    return item.path if (setup := setup_of(item)) is plain else setup


def _place(batch: list[pytest.Item]) -> tuple[bool, int]:
    """Put the batches on the plain router last, and larger batches before smaller ones.

    A case that needs another router may take seconds. At the end of a run, the other workers would be idle
    for that long.
    """
    is_quick = setup_of(batch[0]) is plain and not starts_its_own_router(batch[0])
    return is_quick, -len(batch)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> bool | None:
    """Leave this case and the rest unrun if the controlling process has asked for that."""
    if item.config.stash[PLAN].stop_file.exists():
        item.session.shouldstop = "the run was stopped"
        return True
    return None
