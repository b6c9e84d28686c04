import hashlib

from woollama_fixtures import says

from ...target import KEY, Config, portable
from .. import clause, configured, each, whole_and_streamed
from ..messages import assistant, image_part, system, text_part, tool_round, user

WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Today's weather",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}
SCHEMA = {"name": "n", "strict": True, "schema": {"type": "object", "additionalProperties": False}}
MODELS = {"plain": "m", "with_slashes_and_a_tag": "org/model:7b", "with_the_provider_again": "fake/m"}


@portable
def listed_models(sandbox):
    """Many gateways serve only the models that their config lists."""
    return Config(models=list(MODELS.values()))


@clause("CHAT-6")
@configured(listed_models)
@each("model", **MODELS)
def test_the_provider_gets_the_model_after_the_first_slash(router, provider, model):
    provider.script(says("ok"))

    router.chat(f"fake/{model}")

    assert provider.request.path == "/fake/v1/chat/completions"
    assert provider.request.json["model"] == model


@clause("CHAT-7")
@each(
    "messages",
    turns=[system("s"), user("a"), assistant("b"), user("c")],
    same_role_twice=[user("a"), user("a")],
    awkward_text=[user(' é日🙂\u2028"\\\x00\r\n ')],
    named=[user("a") | {"name": "ada"}],
    parts=[user([text_part("a"), image_part(detail="low")])],
    tool_history=[user("a"), *tool_round("weather", '{"city": "Oslo"}', "rain", saying="b")],
)
def test_messages_reach_the_provider_unchanged(router, provider, messages):
    provider.script(says("ok"))

    router.chat("fake/m", messages)

    assert provider.request.json["messages"] == messages


@clause("CHAT-8")
@each(
    "settings",
    zeros={"temperature": 0, "seed": 0, "presence_penalty": 0},
    sampling={"temperature": 0.7, "top_p": 0.25, "frequency_penalty": -1.5, "logit_bias": {"7": -100}},
    a_large_seed={"seed": 2**53 - 1},
    stop={"stop": ["END", "\n"]},
    structured_output={"response_format": {"type": "json_schema", "json_schema": SCHEMA}},
    tools={"tools": [WEATHER], "tool_choice": "required", "parallel_tool_calls": False},
)
def test_settings_reach_the_provider(router, provider, settings):
    provider.script(says("ok"))

    router.chat("fake/m", **settings)

    assert {name: provider.request.json.get(name) for name in settings} == settings


@clause("CHAT-8")
@each("name", max_tokens="max_tokens", max_completion_tokens="max_completion_tokens")
def test_the_token_limit_reaches_the_provider_under_either_name(router, provider, name):
    provider.script(says("ok"))

    router.chat("fake/m", stream=True, **{name: 5})

    sent = provider.request.json
    assert sent.get("max_completion_tokens", sent.get("max_tokens")) == 5


@clause("CHAT-22")
def test_a_seed_of_64_bits_is_not_rounded(router, provider):
    provider.script(says("ok"))

    router.chat("fake/m", seed=2**63 - 1)

    assert provider.request.json.get("seed") == 2**63 - 1


@clause("CHAT-18")
@whole_and_streamed
def test_the_provider_gets_its_own_key(router, provider, stream):
    provider.script(says("ok"))

    router.chat("fake/m", stream=stream, headers={"authorization": "Bearer the-clients-own"})

    assert provider.request.headers.get("authorization") == f"Bearer {KEY}"
    assert [value for value in provider.request.headers.values() if "the-clients-own" in value] == []


@clause("CHAT-19")
def test_an_image_of_three_megabytes_reaches_the_provider(router, provider):
    provider.script(says("ok"))
    url = "data:image/png;base64," + hashlib.shake_128().hexdigest(3 << 19)

    reply = router.chat("fake/m", [user([image_part(url)])])

    assert reply.text == "ok"
    assert provider.request.json["messages"][0]["content"][0]["image_url"]["url"] == url
