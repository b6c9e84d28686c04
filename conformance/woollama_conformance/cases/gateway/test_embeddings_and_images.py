"""Embeddings and image generation. Each case about failure first shows that the route works."""

import base64
import struct

from woollama_fixtures import json_response, refuses
from woollama_fixtures.provider import succeeds

from ...target import KEY
from .. import clause, each, needs
from ..streams import NO_REPLY, NONSENSE

failures = each("answer", reset=NO_REPLY, html=NONSENSE["html"])

VECTORS = [[0.1, -2.5e-9, 0.12345679], [1.0, 0.0, -1.0]]
ENCODED = {
    "float": VECTORS,
    "base64": [base64.b64encode(struct.pack("<3f", *vector)).decode() for vector in VECTORS],
}


def embed(router, **fields):
    return router.post("/v1/embeddings", {"model": router.model("embeddings"), "input": "a", **fields})


def draw(router, **fields):
    return router.post(
        "/v1/images/generations", {"model": router.model("images"), "prompt": "a café", **fields}
    )


def vectors(*embeddings):
    data = [
        {"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(embeddings)
    ]
    usage = {"prompt_tokens": 2, "total_tokens": 2}
    return json_response({"object": "list", "model": "m", "data": data, "usage": usage})


def pictures(*images):
    return json_response({"created": 1, "data": list(images)})


def as_float32(vector):
    """Round as OpenAI does, whose vectors have this precision."""
    return vector if isinstance(vector, str) else [struct.unpack("f", struct.pack("f", x))[0] for x in vector]


def after_a_success(ask, router, provider, answer):
    """Show that the route works, then ask again of a provider that gives this answer."""
    provider.script(succeeds)
    assert ask(router).status == 200, "a plain request is served first"
    assert len(provider.requests) == 1, "a plain request reaches the provider first"
    provider.always(answer)
    return ask(router)


def check_arrival(provider, path, fields):
    sent = provider.request
    assert sent.path.endswith(path), f"the request goes to the provider's {path}"
    expected = {"model": "m", **fields}
    assert {name: sent.json.get(name) for name in expected} == expected, "the provider gets each field"


def check_error(reply):
    assert reply.status == 400, "the status is the provider's"
    assert "E1" in reply.body.decode(errors="replace"), "the error holds the provider's message"


def check_no_success(reply, answer):
    if not (answer.body and reply.body == answer.body):
        assert reply.status in range(400, 600), "what is no answer becomes an error, or passes unchanged"


@clause("EMBED-1")
@each("encoding", floats="float", base64="base64")
def test_vectors_arrive_unchanged(router, provider, encoding):
    # A gateway may ask its provider for another encoding than the client's, and convert.
    provider.script(lambda request: vectors(*ENCODED[request.json.get("encoding_format") or "float"]))

    reply = embed(router, input=["a", "b"], encoding_format=encoding)

    if not reply.refuses("encoding_format"):
        received = [as_float32(entry["embedding"]) for entry in reply.json["data"]]
        expected = list(map(as_float32, ENCODED[encoding]))
        assert received == expected, "the client gets the provider's vectors, in order and in its encoding"


@clause("EMBED-1")
def test_the_sdk_accepts_embeddings(router, provider):
    provider.script(vectors([0.5, 1.0]))

    with router.sdk() as sdk:
        reply = sdk.embeddings.create(model=router.model("embeddings"), input="a", encoding_format="float")

    assert reply.data[0].embedding == [0.5, 1.0], "the client gets the provider's vector"


@clause("EMBED-2")
@each("input", texts=["a", "é"], tokens=[[1, 2]])
def test_an_embeddings_request_reaches_the_provider(router, provider, input):
    provider.script(vectors([0.5, 1.0]))

    reply = embed(router, input=input)

    # Not every embedding model takes token ids, so a gateway may refuse those.
    control = {"model": router.model("embeddings"), "input": "a"}
    if isinstance(input[0], str) or not reply.refuses("input", control=control):
        check_arrival(provider, "/v1/embeddings", {"input": input})


@clause("EMBED-2")
@needs("provider.key")
def test_an_embeddings_request_carries_the_providers_key(router, provider):
    provider.script(succeeds)

    embed(router)

    assert provider.request.headers.get("authorization") == f"Bearer {KEY}", "the provider gets its own key"


@clause("EMBED-2")
def test_dimensions_go_along_or_are_refused_by_name(router, provider):
    provider.script(vectors([0.5, 1.0]))

    if not embed(router, input=["a"], dimensions=2).refuses("dimensions"):
        check_arrival(provider, "/v1/embeddings", {"dimensions": 2})


@clause("ERR-18")
@needs("client.embeddings", "provider.isolated")
def test_embeddings_of_an_unknown_model_go_nowhere(router, provider):
    provider.always(succeeds)
    assert embed(router).status == 200, "a plain request is served first"

    assert embed(router, model="nowhere/m").status in range(400, 500), "the status blames the client"
    assert len(provider.requests) == 1, "no provider is sent the second request"


@clause("EMBED-3")
def test_refused_embeddings_keep_the_status_and_message(router, provider):
    check_error(after_a_success(embed, router, provider, refuses(400, "E1")))


@clause("EMBED-3")
@failures
def test_embeddings_from_a_broken_provider_are_a_failure(router, provider, answer):
    check_no_success(after_a_success(embed, router, provider, answer), answer)


@clause("EMBED-4")
def test_a_page_in_place_of_embeddings_becomes_an_error(router, provider):
    reply = after_a_success(embed, router, provider, NONSENSE["html"])

    assert reply.status in range(400, 600), "the client gets an error status"


@clause("IMAGE-1")
@each("key, value", inline=("b64_json", "QUJD"), linked=("url", "https://images.invalid/a.png"))
def test_images_arrive(router, provider, key, value):
    provider.script(pictures({key: value}, {key: value}))

    assert [image.get(key) for image in draw(router).json["data"]] == [value, value], "both images arrive"


@clause("IMAGE-2")
@needs("provider.key")
def test_an_image_request_carries_the_providers_key(router, provider):
    provider.script(succeeds)

    draw(router)

    assert provider.request.headers.get("authorization") == f"Bearer {KEY}", "the provider gets its own key"


@clause("IMAGE-2")
def test_an_image_request_reaches_the_provider(router, provider):
    provider.script(pictures({"b64_json": "QUJD"}))
    settings = {"n": 2, "size": "512x512"}

    if draw(router, **settings).refuses(*settings):
        settings = {}
        draw(router)

    check_arrival(provider, "/v1/images/generations", {"prompt": "a café", **settings})


@clause("IMAGE-3")
def test_a_refused_image_keeps_the_status_and_message(router, provider):
    check_error(after_a_success(draw, router, provider, refuses(400, "E1")))


@clause("IMAGE-3")
@failures
def test_an_image_from_a_broken_provider_is_a_failure(router, provider, answer):
    check_no_success(after_a_success(draw, router, provider, answer), answer)


@clause("IMAGE-4")
def test_a_page_in_place_of_an_image_becomes_an_error(router, provider):
    reply = after_a_success(draw, router, provider, NONSENSE["html"])

    assert reply.status in range(400, 600), "the client gets an error status"
