"""What a model is declared to be for, and what the model list says of it."""

from woollama_fixtures import json_response
from woollama_fixtures.provider import succeeds

from .. import clause, configured, each, needs
from . import pooled

pytestmark = configured(pooled)

REQUESTS = {
    "chat": ("/v1/chat/completions", {"messages": [{"role": "user", "content": "hi"}]}),
    "embedding": ("/v1/embeddings", {"input": "hi"}),
    "image": ("/v1/images/generations", {"prompt": "hi"}),
}


def ask(router, provider, capability, name):
    provider.always(succeeds)
    path, fields = REQUESTS[capability]
    return router.post(path, {"model": f"able/{name}", **fields})


def entries(router, provider_name):
    """Return one provider's entries of the model list, by the provider's own names."""
    named = {entry["id"]: entry for entry in router.get("/v1/models").json["data"]}
    return {id.partition("/")[2]: entry for id, entry in named.items() if id.startswith(f"{provider_name}/")}


@clause("CAP-1")
@each(
    "capability, name", chat=("chat", "embed-1"), embedding=("embedding", "talk-1"), image=("image", "both")
)
def test_a_model_for_something_else_is_refused(router, provider, capability, name):
    reply = ask(router, provider, capability, name)

    assert reply.status == 400, "the request is refused"
    assert len(provider.requests) == 0, "nothing reaches the provider"
    assert ask(router, provider, capability, "other").status == 200, "the route itself works"


@clause("CAP-1")
@needs("extras.pooling")
def test_the_latest_tag_of_a_model_is_for_the_same_things(router, provider):
    assert ask(router, provider, "embedding", "embed-1:latest").status == 200, "it serves what it is for"
    assert ask(router, provider, "chat", "embed-1:latest").status == 400, "anything else is refused"


@clause("CAP-2")
@each(
    "capability, name",
    chat=("chat", "talk-1"),
    embedding=("embedding", "embed-1"),
    image=("image", "draw"),
    one_of_two=("embedding", "both"),
    undeclared=("image", "other"),
    longer_than_the_pattern=("chat", "embed-12"),
    in_another_case=("chat", "EMBED-1"),
)
def test_a_fitting_or_undeclared_model_is_served(router, provider, capability, name):
    assert ask(router, provider, capability, name).status == 200, "the request is served"
    assert provider.request.json["model"] == name, "that model is asked"


@clause("CAP-3")
def test_declared_capabilities_are_listed(router):
    listed = {name: sorted(entry.get("capabilities", [])) for name, entry in entries(router, "able").items()}

    expected = {"talk-1": ["chat"], "embed-1": ["embedding"], "both": ["chat", "embedding"], "other": []}
    assert listed == expected, "each model has the capabilities whose patterns match it"


@clause("CAP-3")
@needs("extras.pooling")
def test_a_model_that_is_listed_only_as_loaded_has_its_capabilities_too(router, take):
    device = take("described")
    device.loaded = ["embed-1", "other"]

    listed = {name: entry.get("capabilities", []) for name, entry in entries(router, device.name).items()}

    assert listed == {"embed-1": ["embedding"], "other": []}, "each has the capabilities that match it"


@clause("CAP-4")
def test_loaded_models_are_marked(router, take):
    device = take("listed")
    device.loaded = ["theirs", "b"]

    listed = entries(router, device.name)

    loaded = {name: entry.get("loaded") for name, entry in listed.items()}
    assert loaded == {"a": False, "b": True, "theirs": True}, "each entry says whether it is loaded"
    undeclared = [name for name, entry in listed.items() if entry.get("undeclared")]
    assert undeclared == ["theirs"], "only the model that the config lacks is undeclared"


@clause("CAP-5")
def test_an_unreadable_device_leaves_it_open(router, take):
    device = take("unreadable")
    device.failing["list"] = json_response({"error": "down"}, 500)

    listed = entries(router, device.name)

    loaded = {name: entry.get("loaded") for name, entry in listed.items()}
    assert loaded == {"a": None, "b": None}, "the models are listed, with no claim about being loaded"
