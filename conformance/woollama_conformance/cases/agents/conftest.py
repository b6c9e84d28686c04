from contextlib import suppress
from functools import cache

import pytest

from woollama_fixtures import says
from woollama_fixtures.agents import ManagedAgents
from woollama_fixtures.journal import Overdue

from ...target import Router, Sandbox
from . import MODEL


@pytest.fixture
def agents(sandbox: Sandbox, router: Router) -> ManagedAgents:
    _warm_up(sandbox, router)
    return sandbox.fake(ManagedAgents)


@cache
def _warm_up(sandbox: Sandbox, router: Router) -> None:
    """Run one turn before the cases.

    A router may load its SDK on the first turn, and no case should time out for that.
    """
    sandbox.fake(ManagedAgents).script(says("ready"))
    with suppress(Overdue):
        router.respond(MODEL, store=True, wait=False).wait(sandbox.launch.time_to_start)
    sandbox.reset()
