"""What real clients sent, replayed. Each clause takes the conversation one request further."""

from .. import clause, each, needing, needs
from . import for_each_client, prepare, replay

pytest_generate_tests = for_each_client


@clause("CLIENT-1")
def test_the_first_request_brings_the_call(router, provider, route, client):
    prepare(provider, client)

    replay(client, router, provider, router.model(route.route.provider), steps=1)


@clause("CLIENT-2")
def test_the_tools_result_brings_the_answer(router, provider, route, client):
    prepare(provider, client)

    replay(client, router, provider, router.model(route.route.provider), steps=2)


@clause("CLIENT-3")
def test_a_second_turn_follows(router, provider, route, client):
    prepare(provider, client)

    replay(client, router, provider, router.model(route.route.provider), steps=3)


@clause("CLIENT-5")
@needs("provider.ollama")
@each(
    "agent", codex=needing("codex", "client.responses"), claude_code=needing("claude_code", "client.messages")
)
def test_a_coding_agent_fits_an_ollama_as_installed(router, provider, agent):
    prepare(provider, agent)
    provider.ollama_context = None

    # The router may remember the size for this model, so no other case uses the name.
    replay(agent, router, provider, router.model("ollama", f"for-{agent}"))

    sizes = {prompt.native["ollama"]["options"]["num_ctx"] for prompt in provider.prompts}
    assert len(sizes) == 1, "the size stays the same, so that Ollama loads the model once"
