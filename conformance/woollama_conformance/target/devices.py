"""Puts fake devices behind a woollama-style router, and judges what they saw."""

import time
from typing import TYPE_CHECKING, Any

from woollama_fixtures.device import Breach, Device
from woollama_fixtures.provider import Provider

from ..wire import Violation
from .config import KEY
from .router import Router

if TYPE_CHECKING:
    from .sandbox import Sandbox

CLAUSES = {
    Breach.UNLOADED: "POOL-1",
    Breach.CROWDED: "POOL-2",
    Breach.OVERFULL: "POOL-3",
    Breach.EVICTED: "POOL-4",
    Breach.STUCK: "POOL-5",
}


def add_device(sandbox: "Sandbox", name: str, **traits: Any) -> dict[str, Any]:
    """Make a device, and return the keys of the provider `name` that is pooled on it."""
    provider = sandbox.provider
    device = provider.devices[name] = Device(f"{provider.url}/{name}", sandbox.journal, KEY, **traits)
    return {"api_key_env": "FAKE_API_KEY", **device.keys}


def device_violations(provider: Provider) -> set[Violation]:
    breaches = {breach for device in provider.devices.values() for breach in device.breaches}
    return {Violation(CLAUSES[breach], breach.value) for breach in breaches}


def look_for_lost_places(sandbox: "Sandbox", router: Router) -> None:
    """Check that the router has freed every place on its devices, now that all clients have left.

    Each model that the case used is asked once more. If a place was never freed, that request hangs or is
    refused.
    """
    for reply in sandbox.replies:
        reply.disconnect()
    for device in sandbox.provider.devices.values():
        device.failing.clear()
        wanted = {*device.asked, *(model for action, model in device.calls if action == "load")}
        with sandbox.provider.aside():
            if not all(_is_served(router, device.model(model)) for model in sorted(wanted)):
                device.breaches.add(Breach.STUCK)
                sandbox.stuck = True


def _is_served(router: Router, model: str) -> bool:
    """Ask again after a 503, since the router may not have noticed the last disconnect yet."""
    for pause in (0.02, 0.1, 0.4, 0):
        try:
            if router.chat(model).status != 503:
                return True
        except AssertionError:
            return False
        time.sleep(pause)
    return False
