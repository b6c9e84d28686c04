"""Defines the pytest fixtures that a case can ask for.

- `router` is a client of the shared router: `chat`, `get`, `post`, `delete`, `send`, `sdk`, `anthropic_sdk`.
  With `wait=False`, a reply is returned while it is still arriving.
- `provider` is the scripted model, in every dialect: `script`, `always`, `requests`, and `prompt` for what
  the model got in neutral form. For a reply with exact fields, use `completion` and `event` from
  `cases/streams.py`. The fake refuses what the real service refuses, by the rules in each dialect's
  `rules.py`. `provider.enforce(name)` turns on a rule that only some providers have.
- `route` is one route of the shared router, by default `chat>chat`: `play`, `send`, `prove`, and `post` for a
  body in the client's own dialect.
- `toolbox` holds the scripted MCP servers: `script`, `calls`.
- `sandbox` holds the shared router's folders, journal and other fakes.
- `target` is a fresh sandbox, in which the case starts and stops routers itself. Use it rarely: a launch
  takes as long as fifty cases.
- `golden` is the case's stored transcript.
"""

from collections.abc import Iterator
from contextlib import closing

import pytest

from woollama_fixtures.provider import Provider
from woollama_fixtures.toolbox import Toolbox

from ..target import NeverStarted, Router, Sandbox, Setup, plain
from ..target.pool import Pool
from .outcomes import NEVER_STARTED, SANDBOX
from .plan import PLAN

OFFLINE = ". It tried to reach the network, which the suite refuses: name a program that is already built"


@pytest.fixture(scope="session")
def pool(pytestconfig: pytest.Config) -> Iterator[Pool]:
    with closing(Pool(pytestconfig.stash[PLAN].launch)) as pool:
        yield pool


def _start_shared(config: pytest.Config, pool: Pool, setup: Setup) -> None:
    """Start the router of a set-up.

    If that fails, the case fails. But if the target has never served on any config, or is a URL, the whole
    run ends with no verdict.
    """
    sandbox = None
    try:
        sandbox = pool.sandbox(setup)
        pool.router(sandbox)
    except NeverStarted as failure:
        if setup is not plain:
            _check_that_it_serves(config, pool)
        if not pool.has_served or pool.launch.is_running:
            offline = OFFLINE if sandbox and sandbox.outside.requests else ""
            config.stash[NEVER_STARTED] = f"{failure}{offline}\n{failure.output}".strip()
        raise


def _check_that_it_serves(config: pytest.Config, pool: Pool) -> None:
    """Start the target on the plain config, unless it has served already or serves only MCP."""
    if not pool.has_served and pool.launch.serves_models:
        _start_shared(config, pool, plain)


@pytest.fixture
def setup(request: pytest.FixtureRequest) -> Setup:
    """Return the set-up that `@configured` names. A folder may override this to choose by parameter."""
    marker = request.node.get_closest_marker("configured")
    return marker.args[0] if marker else plain


@pytest.fixture
def sandbox(request: pytest.FixtureRequest, pool: Pool, setup: Setup) -> Iterator[Sandbox]:
    """Give the sandbox that the cases of this set-up share, or a new one if the case asks for `target`."""
    if "target" in request.fixturenames:
        # A command that never starts would pass every case in which it should refuse to.
        _check_that_it_serves(request.config, pool)
        own = request.node.stash[SANDBOX] = Sandbox(pool.launch)
        try:
            own.configure(setup(own))
            yield own
        finally:
            own.close()
        return
    if pool.launch.is_running:
        _start_shared(request.config, pool, setup)  # Even its sandbox can fail, if the fakes' port is taken.
    shared = request.node.stash[SANDBOX] = pool.sandbox(setup)
    shared.reset()
    if pool.launch.serves_http:
        _start_shared(request.config, pool, setup)
    yield shared
    if not pool.is_fit_for_another_case(shared):
        crashed = shared.crashed
        pool.retire(setup)
        # A router may outlive the case's last check, and die of the disconnect that follows it.
        if crashed:
            raise AssertionError(f"the router exited with status {crashed.status}")


@pytest.fixture
def router(pool: Pool, sandbox: Sandbox) -> Router:
    return pool.router(sandbox)


@pytest.fixture
def target(sandbox: Sandbox) -> Sandbox:
    """Give a fresh sandbox, in which the case itself starts and stops routers."""
    return sandbox


@pytest.fixture
def provider(sandbox: Sandbox) -> Provider:
    return sandbox.provider


@pytest.fixture
def toolbox(sandbox: Sandbox) -> Toolbox:
    return sandbox.fake(Toolbox)
