"""Moves on a pooled device, and on models whose provider is down.

Both are ordinary requests, and the model judges them as such: neither a queue nor a fallback may change what
the provider or the client gets. The fake device adds its own invariants.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from ..actions import OUTAGES, Ask, Overlap, Step
from ..scenario import DEVICE_MODELS
from .context import Context, move
from .model_moves import an_ask, models


def _on_a_device(context: Context, device: str, model: str = "", plain: bool = False) -> Ask:
    choices = [f"{device}/{name}" for name in ([model] if model else DEVICE_MODELS)]
    # woollama pools only chat requests.
    return an_ask(context, choices, plain, dialect="" if context.has("extras.pooling") else "chat")


@move("pooling", pooling=5)
def ask_a_pooled_model(context: Context) -> Iterator[Step]:
    for device in context.values.several(list(context.world.devices), 1):
        yield _on_a_device(context, device)


@move("pooling", pooling=5)
def compete_for_a_device(context: Context) -> Iterator[Step]:
    values = context.values
    for device in values.several(list(context.world.devices), 1):
        # A router that does not wait for room may refuse a request for another model.
        waits = context.has("pooling.waiting")
        model = "" if waits else values.choice(DEVICE_MODELS)
        first, second = (_on_a_device(context, device, model, plain=True) for _ in range(2))
        yield Overlap(first=first, second=second, queues=True, disconnects=waits and values.chance(0.3))


@move("fallbacks", fallbacks=10)
def ask_during_an_outage(context: Context) -> Iterator[Step]:
    action = an_ask(context, models(context), plain=True)
    # When the fallback fails or refuses too, a router may report either failure.
    if not action.unusual and not any(answer.fails for answer in action.answers):
        yield replace(action, outage=context.values.choice(OUTAGES))
