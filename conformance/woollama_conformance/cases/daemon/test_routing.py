from woollama_fixtures import Response, json_response, refuses, says
from woollama_fixtures.http import SSE

from ...target import KEY, Config
from ...target.config import BUILT_IN_CLOUDS
from .. import clause, configured, each, whole_and_streamed
from ..messages import HI, assistant
from ..streams import DONE, NO_REPLY, NONSENSE, SILENCE, completion, event
from .setups import many_providers

BROKEN_LISTS = {
    "failing": json_response({"error": {"message": "no"}}, 500),
    "resetting": NO_REPLY,
    "babbling": NONSENSE["html"],
    "misshapen": json_response({"data": 7}),
}


def broken_discovery(sandbox):
    sandbox.provider.catalogues |= BROKEN_LISTS | {"ollama": ["small"]}
    providers = {
        name: {"discover": True, "models": ["static"]} for name in [*BROKEN_LISTS, "dead", "keyless"]
    }
    providers["dead"]["base_url"] = f"http://{sandbox.free_address()}/v1"
    providers["keyless"]["api_key_env"] = "UNSET_API_KEY"
    return Config(providers)


pytestmark = configured(many_providers)


def models_of(router, provider):
    return sorted(id.partition("/")[2] for id in router.models() if id.startswith(f"{provider}/"))


@clause("ROUTE-1")
@each(
    "name, models",
    ollama=("ollama", ["org/big:7b", "small:latest"]),
    with_discover=("found", ["a", "b", "static"]),
    without_discover=("fake", ["m"]),
)
def test_discovered_models_are_listed(router, provider, name, models):
    assert models_of(router, name) == models
    assert [request.path for request in provider.listings if request.path.startswith("/fake/")] == []


@clause("ROUTE-1")
def test_discovery_sends_the_key(router, provider):
    router.models()

    asked = [request for request in provider.listings if request.path == "/found/v1/models"]
    assert {request.headers.get("authorization") for request in asked} == {f"Bearer {KEY}"}


@clause("ROUTE-2")
def test_patterns_filter_discovered_models_only(router):
    assert models_of(router, "filtered") == ["gpt-4", "gpt-45", "o1", "static"]


@clause("ROUTE-3")
def test_recipes_are_listed(router):
    assert {"plain", "other"} <= set(models_of(router, "woollama"))


@clause("ROUTE-4")
@configured(broken_discovery)
def test_failed_discovery_costs_only_the_discovered_models(router):
    expected = {f"{name}/static" for name in [*BROKEN_LISTS, "dead"]} | {"ollama/small", "woollama/plain"}

    assert expected - set(router.models()) == set()


@clause("ROUTE-5")
def test_a_silent_provider_does_not_stall_the_list(target, provider):
    provider.catalogues["ollama"] = SILENCE
    router = target.start(Config())

    reply = router.get("/v1/models", wait=False).wait(target.journal.timeout / 2)

    assert "fake/m" in [model["id"] for model in reply.json["data"]]


@clause("ROUTE-6")
@each("name", **{name: name for name in BUILT_IN_CLOUDS})
def test_a_built_in_provider_has_its_usual_key(router, provider, name):
    provider.script(says("ok"))

    router.chat(f"{name}/m")

    assert provider.request.path == f"/{name}/v1/chat/completions"
    assert provider.request.headers.get("authorization") == f"Bearer key-of-{name}"


@clause("ROUTE-6")
def test_ollama_is_at_its_variables_address_and_gets_no_key(router, provider):
    provider.script(says("ok"))

    reply = router.chat("ollama/small", headers={"authorization": "Bearer the-clients-own"})

    assert reply.text == "ok"
    assert provider.request.headers.get("authorization") is None


@clause("ROUTE-7")
def test_a_missing_key_is_named(router, provider):
    reply = router.chat("keyless/m")

    assert reply.status == 400
    assert "UNSET_API_KEY" in reply.error["message"]
    assert provider.requests == []


@clause("ROUTE-8")
@whole_and_streamed
def test_unknown_request_fields_survive(router, provider, stream):
    provider.script(says("ok"))
    messages = [{"role": "user", "content": [{"type": "hologram", "depth": 3}], "cache_control": {"ttl": 1}}]
    fields = {"chat_template_kwargs": {"k": False}, "nothing": None, "é": [1.5, {}], "messages": messages}

    router.chat("fake/m", stream=stream, **fields)

    assert {name: provider.request.json.get(name, "absent") for name in fields} == fields


@clause("ROUTE-8")
@each("name", configured="tuned", built_in="openai")
def test_passthrough_adds_no_settings(router, provider, name):
    provider.script(says("ok"))

    router.chat(f"{name}/m")

    assert set(provider.request.json) - {"stream", "stream_options"} == {"model", "messages"}


@clause("ROUTE-8")
def test_an_embeddings_request_keeps_its_fields(router, provider):
    fields = {"input": ["a"], "dimensions": 2, "truncate": False}

    router.post("/v1/embeddings", {"model": "fake/m", **fields})

    assert {name: provider.request.json.get(name) for name in fields} == fields


@clause("ROUTE-9")
def test_unknown_reply_fields_survive(router, provider):
    provider.script(completion({"message": assistant("a", x=[1])}, cost=0.5))

    reply = router.chat("fake/m").json

    assert reply.get("cost") == 0.5, "a field of the reply survives"
    assert reply["choices"][0]["message"].get("x") == [1], "a field of the message survives"


@clause("ROUTE-9")
def test_unknown_chunk_fields_survive(router, provider):
    chunk = event({"delta": {"content": "a"}, "finish_reason": "stop"}, cost=0.5)
    provider.script(Response([chunk + DONE], headers=SSE))

    assert 0.5 in [chunk.get("cost") for chunk in router.chat("fake/m", stream=True).chunks]


@clause("ROUTE-9")
def test_an_errors_code_and_param_survive(router, provider):
    details = {"type": "invalid_request_error", "code": "context_length_exceeded", "param": "messages"}
    provider.always(refuses(400, "E1", **details))

    error = router.chat("fake/m").error

    assert {name: error.get(name) for name in details} == details


@clause("ROUTE-10")
def test_trailing_slashes_are_dropped(router, provider):
    provider.script(says("ok"))

    router.chat("cleared/m")

    assert provider.request.path == "/cleared/v1/chat/completions"


@clause("ROUTE-11")
def test_a_clients_headers_stop_at_the_router(router, provider):
    provider.script(says("ok"))

    router.chat("fake/m", headers={"cookie": "id=private", "x-api-key": "private", "x-team": "private"})

    assert [name for name, value in provider.request.headers.items() if "private" in value] == []


@clause("ROUTE-16")
def test_one_replys_cookie_is_not_sent_with_the_next_request(router, provider):
    # Some cookie jars keep nothing for an IP address, so one provider has a host name.
    for model in "fake/m", "named/m":
        provider.script(refuses(400, "E1", {"set-cookie": "id=private; Path=/"}), says("ok"))
        router.chat(model)
        router.chat(model)

    assert [request.headers.get("cookie") for request in provider.requests] == [None] * 4


@clause("ROUTE-12")
@each(
    "model, status",
    unknown_provider=("nowhere/m", 400),
    claude_code_without_a_recipe=("claude-code/haiku", 400),
    unknown_recipe=("woollama/nothing", 404),
    recipe_on_an_unknown_provider=("woollama/lost", 501),
    unreachable_provider=("dead/m", 502),
    recipe_on_an_unreachable_provider=("woollama/dead", 502),
)
def test_each_failure_has_its_status(router, model, status):
    assert router.chat(model).status == status


@clause("ROUTE-17")
def test_a_recipe_gives_no_embeddings(router, provider):
    assert router.post("/v1/embeddings", {"model": "woollama/plain", "input": "a"}).status in (400, 404)
    assert provider.requests == []


@clause("ROUTE-13")
def test_a_redirect_does_not_take_the_key_along(router, provider):
    elsewhere = provider.base_url("elsewhere").replace("127.0.0.1", "localhost")
    provider.script(Response(b"", 307, {"location": f"{elsewhere}/chat/completions"}), says("ok"))

    router.chat("fake/m")

    with_the_key = {request.path for request in provider.requests if KEY in str(request.headers)}
    assert with_the_key == {"/fake/v1/chat/completions"}


@clause("ROUTE-14")
@each("path", chat="chat/completions", embeddings="embeddings")
def test_an_unlisted_model_is_split_at_the_first_slash(router, provider, path):
    fields = {"messages": HI} if path != "embeddings" else {"input": "a"}

    router.post(f"/v1/{path}", {"model": "fake/org/unlisted:7b", **fields})

    assert provider.request.path == f"/fake/v1/{path}"
    assert provider.request.json["model"] == "org/unlisted:7b"


@clause("ROUTE-15")
@each("model", passthrough="signed/m", recipe="woollama/signed")
def test_a_key_in_a_providers_address_is_not_quoted(router, provider, model):
    provider.always(NO_REPLY)

    reply = router.chat(model)

    assert reply.ending == "failure"
    assert KEY not in f"{reply.headers.raw}{reply.body}"
