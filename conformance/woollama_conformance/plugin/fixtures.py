"""What a case can ask for."""

from collections.abc import Iterator

import pytest

from woollama_fixtures.provider import Provider
from woollama_fixtures.toolbox import Toolbox

from ..target import NeverStarted, Router, Sandbox, Setup
from ..target.pool import Pool, plain
from .outcomes import NEVER_STARTED, SANDBOX
from .plan import PLAN

OFFLINE = ". It tried to reach the network, which the suite refuses: name a program that is already built"


@pytest.fixture(scope="session")
def pool(pytestconfig: pytest.Config) -> Iterator[Pool]:
    pool = Pool(pytestconfig.stash[PLAN].launch)
    try:
        try:
            pool.router(pool.sandbox(plain))
        except NeverStarted as failure:
            offline = OFFLINE if pool.sandbox(plain).outside.requests else ""
            pytestconfig.stash[NEVER_STARTED] = f"{failure}{offline}\n{failure.output}".strip()
            raise
        yield pool
    finally:
        pool.close()


@pytest.fixture
def setup(request: pytest.FixtureRequest) -> Setup:
    """The one that `@configured` names. A folder may override this to choose by parameter."""
    marker = request.node.get_closest_marker("configured")
    return marker.args[0] if marker else plain


@pytest.fixture
def sandbox(request: pytest.FixtureRequest, pool: Pool, setup: Setup) -> Iterator[Sandbox]:
    """Shared with other cases of the same setup, unless the case asks for `target`."""
    if "target" in request.fixturenames:
        own = request.node.stash[SANDBOX] = Sandbox(pool.launch)
        try:
            own.configure(setup(own))
            yield own
        finally:
            own.close()
        return
    shared = request.node.stash[SANDBOX] = pool.sandbox(setup)
    shared.reset()
    pool.router(shared)
    yield shared
    if not shared.settle():
        crashed = shared.crashed
        pool.retire(setup)
        # A router may outlive the case's last check, and die of the hang-up that follows it.
        if crashed:
            raise AssertionError(f"the router exited with status {crashed.status}")


@pytest.fixture
def router(pool: Pool, sandbox: Sandbox) -> Router:
    return pool.router(sandbox)


@pytest.fixture
def target(sandbox: Sandbox) -> Sandbox:
    """A fresh sandbox in which the case itself starts and stops routers."""
    return sandbox


@pytest.fixture
def provider(sandbox: Sandbox) -> Provider:
    return sandbox.provider


@pytest.fixture
def toolbox(sandbox: Sandbox) -> Toolbox:
    return sandbox.fake(Toolbox)
