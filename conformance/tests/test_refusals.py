import json

import pytest

from woollama_conformance.client.refusals import is_named, without_fields

REQUEST = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "seed": 7}


def error(message, **fields):
    return json.dumps({"error": {"message": message, **fields}}).encode()


@pytest.mark.parametrize(
    ("field", "body", "named"),
    [
        ("stream", b'{"param":"stream"}', True),
        ("stream", b"Streams are not offered", True),
        ("stream", b"streaming is not supported", True),
        ("stream", error("refused:\nstream"), True),
        ("image", b"`image_url` must be a data URI", True),
        ("stream", b"upstream said no", False),
        ("text", b"the context is full", False),
        ("n", b"one\\n two", False),
    ],
)
def test_a_refusal_names_a_field_only_as_a_word(field, body, named):
    assert is_named(field, body, REQUEST) is named


@pytest.mark.parametrize(
    "body",
    [
        error("validation failed", input=REQUEST),
        error(f"bad request: {json.dumps(REQUEST)}"),
        error(f"bad request: {json.dumps(json.dumps(REQUEST))}"),
        error(f"bad request: {REQUEST}"),
        error(f"bad request: {json.dumps(REQUEST)[:-3]}"),
        error("bad request: model=m messages=[...] seed=7"),
        json.dumps({"detail": [{"msg": "invalid", "loc": ["body"], "input": REQUEST}]}).encode(),
        json.dumps({"error": {"message": "invalid", "detail": REQUEST}}).encode(),
    ],
)
def test_a_quotation_of_the_request_names_nothing(body):
    assert not is_named("seed", body, REQUEST)


@pytest.mark.parametrize(
    "body",
    [
        error(f"seed is not supported, in {json.dumps(REQUEST)}"),
        error("model=m does not take these parameters: {'seed': 7}"),
        error(f"the provider said {error('unknown field: seed').decode()}"),
        json.dumps({"detail": [{"msg": "extra", "loc": ["body", "seed"], "input": REQUEST}]}).encode(),
    ],
)
def test_an_error_may_name_the_field_beside_other_text(body):
    assert is_named("seed", body, REQUEST)


def test_a_field_is_left_out_wherever_it_stands():
    parts = [{"type": "text", "text": "hi"}, {"type": "image_url", "image_url": {"url": "u"}}]
    request = {"model": "m", "options": {"num_ctx": 1}, "messages": [{"content": parts}]}

    rest = without_fields(request, "/v1/chat/completions", ["num_ctx", "image"])

    assert rest == {"model": "m", "messages": [{"content": parts[:1]}]}


@pytest.mark.parametrize("field", ["messages", "absent"])
def test_there_is_no_request_without_a_required_or_an_absent_field(field):
    assert without_fields(REQUEST, "/v1/chat/completions", [field]) is None
