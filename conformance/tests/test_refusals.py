from types import SimpleNamespace

import pytest

from woollama_conformance.client import Reply


@pytest.mark.parametrize(
    ("field", "body", "named"),
    [
        ("stream", b'{"param":"stream"}', True),
        ("stream", b"Streams are not offered", True),
        ("stream", b"streaming is not supported", True),
        ("stream", b"refused:\\nstream", True),
        ("image", b"`image_url` must be a data URI", True),
        ("stream", b"upstream said no", False),
        ("text", b"the context is full", False),
        ("n", b"one\\n two", False),
    ],
)
def test_a_refusal_names_a_field_only_as_a_word(field, body, named):
    assert Reply.refuses(SimpleNamespace(status=400, body=body), field) is named
