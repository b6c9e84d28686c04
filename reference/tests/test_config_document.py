import json
from typing import Any, ClassVar

import pytest
from msgspec import Struct

from woollama_reference.config import ConfigError
from woollama_reference.config.document import Document


class Inner(Struct, tag="inner"):
    ignored_keys: ClassVar = {"colour"}
    refused_keys: ClassVar = {"host": "use `url`"}

    url: str = ""


class Outer(Struct):
    one: str | Inner | None = None
    many: list[Inner] = []
    named: dict[str, Inner] = {}
    env: dict[str, str] = {}
    later: dict[str, Any] = {}


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def read(tmp_path, warnings):
    def read(content, **variables):
        path = tmp_path / "file.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        document = Document(path, {"SET": "v"}, warnings)
        document.define(variables)
        return document.read(Outer)

    return read


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"anything": 1}, "anything: unknown key; the keys here are one, many"),
        ({"one": {"type": "inner", "via": "x"}}, "one.via: unknown key"),
        ({"many": [{"via": "x"}]}, "many.via: unknown key"),
        ({"named": {"a": {"urls": "x"}}}, "named.a.urls: unknown key; did you mean `url`"),
        ({"named": {"a": {"host": "x"}}}, "named.a.host: .* use `url`"),
        ('{"one": "a", "one": "b"}', "`one` appears twice"),
    ],
)
def test_a_key_that_would_be_ignored_is_fatal_at_every_level(read, content, words):
    with pytest.raises(ConfigError, match=words):
        read(content)


def test_a_key_that_is_listed_as_harmless_loads_with_a_warning(read, warnings):
    assert read({"many": [{"colour": "${UNSET}", "_note": 1, "description": "d"}]}).many == [Inner()]
    assert [warning.split(": ")[1] for warning in warnings] == ["many.colour"]


@pytest.mark.parametrize(
    "form", ["${input:key}", "${}", "${A B}", "${A:-${SET}}", "${SET:?x}", "${env:GONE}"]
)
def test_a_reference_is_never_passed_on_as_text(read, form):
    for env in {"name": form}, {form: "value"}:
        with pytest.raises(ConfigError, match=r"cannot expand|is not set"):
            read({"env": env})


def test_the_variables_of_other_clients_are_expanded(read):
    found = read({"one": "${env:SET} ${env:GONE:-d} ${input:key}"}, **{"input:key": "k"})
    assert found.one == "v d k"


def test_a_table_of_entries_is_left_for_its_reader(read):
    assert read({"later": {"off": "${UNSET}"}}).later == {"off": "${UNSET}"}


def test_json_may_have_comments_and_trailing_commas(read):
    found = read('{ // a "note\n "one": "http://a/*b*/,}", /* more\n */ "many": [{},], }')
    assert found == Outer("http://a/*b*/,}", [Inner()])
