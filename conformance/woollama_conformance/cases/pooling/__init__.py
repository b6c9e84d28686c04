"""Pooling and capabilities. The fake device watches POOL-1 to POOL-5 in every case, whatever its clause.

A router remembers what it has loaded. So that cases can share one launch, its config has a stock of devices,
and each case takes one that no other has used.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from woollama_fixtures import Gate, says
from woollama_fixtures.device import CUSTOM_PROTOCOL, Device
from woollama_fixtures.journal import Overdue
from woollama_fixtures.provider import Provider

from ...client import ModelReply, Reply
from ...target import Config, Router, Sandbox
from ...target.devices import add_device

# For each kind: how many there are, what the device is like, and further keys of its provider.
STOCK: dict[str, tuple[int, dict[str, Any], dict[str, Any]]] = {
    "single": (24, {"pool_max": 1}, {}),
    "double": (3, {"pool_max": 2, "parallel": 2}, {}),
    "crowded": (1, {"pool_max": 1, "parallel": 2}, {}),
    "roomy": (1, {}, {}),
    "short-queue": (1, {}, {"queue_max": 1}),
    "queue-timeout": (2, {"pool_max": 1}, {"queue_timeout": 0.2}),
    "named": (9, {}, {"models": ["b", "c", "e"], "virtual": {"fast": "org/real", "default": "c"}}),
    "ollama": (1, {"pool_max": 1, "protocol": "ollama"}, {}),
    "kept-alive": (1, {"protocol": "ollama"}, {"management_protocol": "kept-alive"}),
    "never-kept": (1, {"protocol": "ollama"}, {"management_protocol": "never-kept"}),
    "odd": (11, {}, {}),
    "odd-custom": (1, {"protocol": "custom"}, {}),
    "forgetful": (2, {"pool_max": 1}, {"virtual": {"default": "c"}}),
    "patient": (1, {"pool_max": 1}, {"queue_timeout": 1}),
    "custom": (1, {"pool_max": 1, "protocol": "custom"}, {}),
    "shared": (2, {"pool_max": 1}, {}),
    "listed": (1, {}, {"models": ["a", "b"]}),
    "described": (1, {}, {"capabilities": {"embedding": ["embed-?"]}}),
    "unreadable": (1, {}, {"models": ["a", "b"]}),
}
CAPABILITIES = {"chat": ["talk-*", "both"], "embedding": ["embed-?", "both"], "image": ["draw"]}


def pooled(sandbox: Sandbox) -> Config:
    providers: dict[str, Any] = {
        "able": {"models": ["talk-1", "embed-1", "both", "other"], "capabilities": CAPABILITIES}
    }
    for kind, (count, traits, keys) in STOCK.items():
        for number in range(count):
            name = f"{kind}-{number}"
            providers[name] = add_device(sandbox, name, **traits) | keys
            if kind == "shared":
                providers[f"{name}-too"] = providers[name] | {"parallel": 4, "pool_max": 4}
    kept_alive = {"kind": "ollama", "keep_alive": "30m"}
    protocols: dict[str, Mapping[str, Any]] = {"custom": CUSTOM_PROTOCOL, "kept-alive": kept_alive}
    protocols["never-kept"] = {
        "kind": "ollama",
        "keep_alive": 0 if "extras.pooling" in sandbox.launch.claimed else "0s",
    }
    # woollamad would otherwise answer one case from a reading that it made for the last.
    return Config(providers, protocols=protocols, env={"WOOLLAMA_POOL_RESIDENCY_TTL_MS": "0"})


def occupy(router: Router, provider: Provider, model: str) -> tuple[ModelReply, Gate]:
    """Start a stream that holds a place until its gate opens."""
    provider.script(says("begun", gate := Gate(), " and ended"))
    reply = router.chat(model, stream=True, wait=False)
    reply.wait_for_text("begun")
    return reply, gate


def let_it_queue(device: Device, provider: Provider, reply: Reply, seconds: float = 0.15) -> None:
    """Give a request that should wait the time to get too far. No event shows that a request is queued."""
    asked, changes = len(device.asked), len(device.changes)
    with suppress(Overdue):
        provider.journal.wait_for(
            "the request to go on",
            lambda: reply.ended or len(device.asked) > asked or len(device.changes) > changes,
            seconds,
        )
