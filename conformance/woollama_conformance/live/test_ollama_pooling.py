"""Real Ollama under `pool_max = 1`: clients of every kind take turns on two models."""

import os
import secrets
from datetime import UTC, datetime, timedelta

import pytest

from ..cases import clause, configured, needs
from ..target import recipe
from . import MODEL, OLLAMA_URL
from .test_ollama import copy_of_the_model, on_ollama

COPY = f"woollama-conformance-copy-{secrets.token_hex(4)}"
KEEP_ALIVE_MINUTES = 60
HELLO = [{"role": "user", "content": "Hi"}]


def pooled_ollama(sandbox):
    url = os.environ[OLLAMA_URL]
    keys = {"management_url": url, "management_protocol": "kept", "pool_max": 1, "queue_timeout": 600}
    return on_ollama(
        providers={"ollama": {"base_url": f"{url}/v1", **keys}},
        protocols={"kept": {"kind": "ollama", "keep_alive": f"{KEEP_ALIVE_MINUTES}m"}},
        recipes={"brief": recipe(f"ollama/{COPY}", params={"max_tokens": 2})},
    )


@pytest.fixture
def ollama(sandbox):
    """Give a client of an Ollama that has a second model."""
    # With a context of another size, the copy cannot use the first model's runner.
    with copy_of_the_model(COPY, 512, sandbox) as client:
        yield client


def loaded_by_the_router(ollama):
    """List the loaded models that have the protocol's keep_alive. Ollama's own default is 5 minutes."""
    soon = datetime.now(UTC) + timedelta(minutes=KEEP_ALIVE_MINUTES / 2)
    models = ollama.get("/api/ps").json()["models"]
    kept = [model["name"] for model in models if datetime.fromisoformat(model["expires_at"]) > soon]
    return [name.removesuffix(":latest") for name in kept]


@clause("POOL-22")
@needs("client.responses", "client.messages", "recipes")
@configured(pooled_ollama)
def test_mixed_clients_swap_two_models(router, ollama):
    model = os.environ[MODEL].removesuffix(":latest")
    first, second = f"ollama/{model}", f"ollama/{COPY}"
    replies = [
        router.chat(first, HELLO, max_tokens=2, stream=True, wait=False),
        router.chat(second, HELLO, max_tokens=2, wait=False),
        router.respond(first, "Hi", max_output_tokens=2, store=False, wait=False),
        router.chat("woollama/brief", HELLO, stream=True, wait=False),
        router.post("/v1/messages", {"model": first, "messages": HELLO, "max_tokens": 2}, wait=False),
        router.respond(second, "Hi", max_output_tokens=2, store=False, stream=True, wait=False),
    ]

    assert [reply.status for reply in replies] == [200] * 6, "every request is served"
    assert [reply.summary for reply in replies if b'"error":{' in reply.body] == [], "no stream fails"
    for name in model, COPY:
        assert router.chat(f"ollama/{name}", HELLO, max_tokens=1).status == 200, "a swap is served"
        assert loaded_by_the_router(ollama) == [name], "the router has swapped that model in"
