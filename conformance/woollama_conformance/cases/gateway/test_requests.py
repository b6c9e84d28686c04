"""Requests in the words of the chat dialect."""

import hashlib

from woollama_fixtures import says

from ...target import Config, portable
from .. import clause, configured, each, needing
from ..messages import image_part, text_part, tool_round, user

MORE_MODELS = {"with_slashes_and_a_tag": "org/model:7b", "with_the_provider_again": "fake/m"}


@portable
def listed_models(sandbox):
    """List the models in the config, because many gateways serve only listed models."""
    return Config(models=list(MORE_MODELS.values()))


@clause("CHAT-6")
@configured(listed_models)
@each("model", plain="m", **{id: needing(name, "config.models") for id, name in MORE_MODELS.items()})
def test_the_provider_gets_the_model_after_the_first_slash(router, provider, model):
    provider.script(says("ok"))

    router.chat(router.model(name=model))

    assert provider.prompt.model == model, "the provider gets its own name for the model"
    assert provider.request.path.endswith("/v1/chat/completions"), "the request goes to its chat API"


@clause("CHAT-7")
@each(
    "messages",
    same_role_twice=[user("a"), user("a")],
    named=[user("a") | {"name": "ada"}],
    parts=[user([text_part("a"), image_part(detail="low")])],
    tool_history=[user("a"), *tool_round("weather", '{"city": "Oslo"}', "rain", saying="b")],
)
def test_messages_reach_the_provider_unchanged(router, provider, messages):
    provider.script(says("ok"))

    router.chat(router.model(), messages)

    assert provider.request.json["messages"] == messages, "the provider gets the very same messages"


@clause("CHAT-8")
@each("name", max_tokens="max_tokens", max_completion_tokens="max_completion_tokens")
def test_the_token_limit_reaches_the_provider_under_either_name(router, provider, name):
    provider.script(says("ok"))

    router.chat(router.model(), stream=True, **{name: 5})

    sent = provider.request.json
    assert sent.get("max_completion_tokens", sent.get("max_tokens")) == 5, "the provider gets the limit"


@clause("CHAT-22")
def test_a_seed_of_64_bits_is_not_rounded(router, provider):
    provider.script(says("ok"))

    if not router.chat(router.model(), seed=2**63 - 1).refuses("seed"):
        # In a reason, so long a run of digits would be masked as an id.
        seed = provider.prompt.settings.seed
        assert (seed and f"{seed:,}") == f"{2**63 - 1:,}", "the provider gets every digit of the seed"


@clause("CHAT-19")
def test_an_image_of_three_megabytes_reaches_the_provider(router, provider):
    provider.script(says("ok"))
    url = "data:image/png;base64," + hashlib.shake_128().hexdigest(3 << 19)

    reply = router.chat(router.model(), [user([image_part(url)])])

    assert reply.text == "ok", "the client gets the model's text"
    assert provider.request.json["messages"][0]["content"][0]["image_url"]["url"] == url, (
        "the provider gets the whole image"
    )
