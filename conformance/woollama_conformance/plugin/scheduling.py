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
    groups: dict[object, int] = {}
    for item in items:
        if not starts_its_own_router(item):
            # Every worker has a plain router anyway, so those cases are shared out by file.
            shared = item.path if (setup := setup_of(item)) is plain else setup
            item.add_marker(pytest.mark.xdist_group(str(groups.setdefault(shared, len(groups)))))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> bool | None:
    """Leave this case and the rest unrun if the controlling process has asked for that."""
    if item.config.stash[PLAN].stop_file.exists():
        item.session.shouldstop = "the run was stopped"
        return True
    return None
