import pytest

from woollama_fixtures.provider import Provider

from ...plugin.routes import claimed_features, has_woollama_config
from ...routes import Route, RouteDriver
from ...target import Router


@pytest.fixture
def route(pytestconfig: pytest.Config, router: Router, provider: Provider) -> RouteDriver:
    """Drive one route from a Responses client. These cases are about the client's side, so one is enough."""
    dialect = "chat" if "provider.chat" in claimed_features(pytestconfig) else "responses"
    return RouteDriver(Route("responses", dialect), router, provider, has_woollama_config(pytestconfig))


@pytest.fixture
def model(route: RouteDriver) -> str:
    return route.model
