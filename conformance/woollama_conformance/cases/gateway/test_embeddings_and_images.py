from woollama_fixtures import json_response, refuses

from ...target import KEY
from .. import clause, each
from ..streams import NO_REPLY, NONSENSE

EMBEDDINGS, IMAGES = "/v1/embeddings", "/v1/images/generations"
DRAWING = {"model": "fake/m", "prompt": "a café"}

failures = each("answer", reset=NO_REPLY, html=NONSENSE["html"])


def vectors(*embeddings):
    data = [
        {"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(embeddings)
    ]
    usage = {"prompt_tokens": 2, "total_tokens": 2}
    return json_response({"object": "list", "model": "m", "data": data, "usage": usage})


def pictures(*images):
    return json_response({"created": 1, "data": list(images)})


@clause("EMBED-1")
@each(
    "encoding, sent",
    floats=("float", [[0.1, -2.5e-9, 0.30000000000000004], [1.0, 0.0, -1.0]]),
    base64=("base64", ["AACAPw==", "AAAAQA=="]),
)
def test_vectors_arrive_unchanged(router, provider, encoding, sent):
    provider.script(vectors(*sent))

    reply = router.post(EMBEDDINGS, {"model": "fake/m", "input": ["a", "b"], "encoding_format": encoding})

    assert [entry["embedding"] for entry in reply.json["data"]] == sent


@clause("EMBED-1")
def test_the_sdk_accepts_embeddings(router, provider):
    provider.script(vectors([0.5, 1.0]))

    reply = router.openai.embeddings.create(model="fake/m", input="a", encoding_format="float")

    assert reply.data[0].embedding == [0.5, 1.0]


@clause("EMBED-2")
@each("input", texts=["a", "é"], tokens=[[1, 2]])
def test_an_embeddings_request_reaches_the_provider(router, provider, input):
    provider.script(vectors([0.5, 1.0]))

    router.post(EMBEDDINGS, {"model": "fake/m", "input": input})

    sent = provider.request
    assert (sent.path, sent.headers.get("authorization")) == ("/fake/v1/embeddings", f"Bearer {KEY}")
    assert (sent.json.get("model"), sent.json.get("input")) == ("m", input)


@clause("EMBED-2")
def test_dimensions_go_along_or_are_refused_by_name(router, provider):
    provider.script(vectors([0.5, 1.0]))

    reply = router.post(EMBEDDINGS, {"model": "fake/m", "input": ["a"], "dimensions": 2})

    sent = [request.json.get("dimensions") for request in provider.requests]
    assert sent == ([] if reply.refuses("dimensions") else [2])


@clause("EMBED-3")
def test_refused_embeddings_keep_the_status_and_message(router, provider):
    provider.always(refuses(400, "E1"))

    reply = router.post(EMBEDDINGS, {"model": "fake/m", "input": "a"})

    assert reply.status == 400
    assert "E1" in reply.error["message"]


@clause("EMBED-3")
@failures
def test_embeddings_from_a_broken_provider_are_a_failure(router, provider, answer):
    provider.always(answer)

    assert router.post(EMBEDDINGS, {"model": "fake/m", "input": "a"}).status in range(400, 600)


@clause("IMAGE-1")
@each("key, value", inline=("b64_json", "QUJD"), linked=("url", "https://images.invalid/a.png"))
def test_images_arrive(router, provider, key, value):
    provider.script(pictures({key: value}, {key: value}))

    assert [image.get(key) for image in router.post(IMAGES, DRAWING).json["data"]] == [value, value]


@clause("IMAGE-2")
def test_an_image_request_reaches_the_provider(router, provider):
    provider.script(pictures({"b64_json": "QUJD"}))
    fields = DRAWING | {"n": 2, "size": "512x512"}

    if any(map(router.post(IMAGES, fields).refuses, ("n", "size"))):
        router.post(IMAGES, fields := DRAWING)

    sent = provider.request
    assert (sent.path, sent.headers.get("authorization")) == ("/fake/v1/images/generations", f"Bearer {KEY}")
    assert {name: sent.json.get(name) for name in fields} == fields | {"model": "m"}


@clause("IMAGE-3")
def test_a_refused_image_keeps_the_status_and_message(router, provider):
    provider.always(refuses(400, "E1"))

    reply = router.post(IMAGES, DRAWING)

    assert reply.status == 400
    assert "E1" in reply.error["message"]


@clause("IMAGE-3")
@failures
def test_an_image_from_a_broken_provider_is_a_failure(router, provider, answer):
    provider.always(answer)

    assert router.post(IMAGES, DRAWING).status in range(400, 600)
