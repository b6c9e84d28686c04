from collections.abc import Callable, Generator
from weakref import WeakSet

import pytest

from woollama_fixtures import says
from woollama_fixtures.device import Device

from ...target import Sandbox
from ...target.devices import look_for_lost_places

_used: WeakSet[Device] = WeakSet()


@pytest.fixture
def take(sandbox: Sandbox) -> Callable[[str], Device]:
    """Give a function that takes an unused device of a kind from the stock. Its models say "ok"."""

    def take(kind: str) -> Device:
        stock = [each for name, each in sandbox.provider.devices.items() if name.rpartition("-")[0] == kind]
        device = next(each for each in stock if each not in _used)
        _used.add(device)
        sandbox.provider.always(says("ok"))
        return device

    return take


@pytest.fixture
def device(take: Callable[[str], Device]) -> Device:
    """Give a device that holds one model, which answers one request at a time."""
    return take("single")


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    result = yield
    look_for_lost_places(pyfuncitem.funcargs["sandbox"], pyfuncitem.funcargs["router"])  # type: ignore[arg-type]
    return result
