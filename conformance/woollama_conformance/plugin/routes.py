"""Runs a case on several routes, and asks for the evidence behind each refusal that a case accepted."""

from collections.abc import Generator, Iterable, Iterator
from functools import cache
from typing import Any

import pytest

from woollama_fixtures.prompts import Prompt
from woollama_fixtures.provider import Provider
from woollama_fixtures.turns import Turn

from ..routes import Route, RouteDriver
from ..routes.driver import NATIVE_OLLAMA
from ..routes.traits import traits_of_prompt, traits_of_turn
from ..target import Config, Router, Setup, recipe
from .outcomes import SANDBOX
from .plan import PLAN


def claimed_features(config: pytest.Config) -> frozenset[str]:
    claim = config.stash[PLAN].claim
    return claim.features.union(*claim.areas.values())


def has_woollama_config(config: pytest.Config) -> bool:
    return "woollama.config" in claimed_features(config)


@cache
def _recipe_on(provider: str) -> Setup:
    """Return the set-up whose recipe `plain` asks a provider of this dialect."""
    plain = recipe("ollama/m", params=NATIVE_OLLAMA) if provider == "ollama" else recipe(f"fake-{provider}/m")
    return lambda sandbox: Config(recipes={"plain": plain})


def _marks(route: Route, traits: set[str], metafunc: pytest.Metafunc) -> Iterator[pytest.MarkDecorator]:
    extras = route.extra_features(traits) if has_woollama_config(metafunc.config) else set()
    yield pytest.mark.needs(*route.features, *extras)
    if route.recipe:
        yield pytest.mark.needs("woollama.config")
    if route.recipe and route.provider != "chat" and not metafunc.definition.get_closest_marker("configured"):
        yield pytest.mark.configured.with_args(_recipe_on(route.provider))


def _traits(route: Route, value: Any, about: set[str]) -> set[str] | None:
    """Return the traits of a case with this value, or None if the route cannot carry them."""
    asked = traits_of_prompt(value) if isinstance(value, Prompt) else set()
    answered = about | (traits_of_turn(value) if isinstance(value, Turn) else set())
    return asked | answered if route.can_ask(asked) and route.can_answer(answered) else None


def parametrize_routes(
    metafunc: pytest.Metafunc, name: str, rows: Iterable[tuple[Route, str, Any, set[str]]]
) -> None:
    """Run the case once for each row: a route, a value's id, the value of `name`, and the case's traits."""
    parameters = [
        pytest.param(
            *([route, value] if name else [route]),
            id=f"{route}-{key}" if name else str(route),
            marks=list(_marks(route, traits, metafunc)),
        )
        for route, key, value, traits in rows
    ]
    metafunc.parametrize(["route", name] if name else ["route"], parameters, indirect=["route"])


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("routes"):
        routes, about, name, values = marker.args
        rows = [
            (route, key, value, traits)
            for route in routes
            for key, value in (values or {"": None}).items()
            if (traits := _traits(route, value, set(about))) is not None
        ]
        parametrize_routes(metafunc, name, rows)


@pytest.fixture
def route(request: pytest.FixtureRequest, router: Router, provider: Provider) -> RouteDriver:
    """Drive one of the routes that the case's `@on` names, or else the one from chat to chat."""
    return RouteDriver(
        getattr(request, "param", Route("chat", "chat")),
        router,
        provider,
        has_woollama_config(request.config),
    )


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    """Confirm refusals after the case's own checks, which the further requests would otherwise disturb."""
    result = yield
    if sandbox := pyfuncitem.stash.get(SANDBOX, None):
        for reply in list(sandbox.replies):
            reply.confirm_refusal(sandbox.provider)
    return result
