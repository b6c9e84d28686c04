"""Tests that validating a value's shape gives the same result as validating the value itself."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_conformance.reports.schemas import FILES
from woollama_conformance.wire import schema

NAMES = sorted(file.stem for file in schema.FOLDER.iterdir() if file not in FILES)


def looks(rule, root, path=()):
    """Yield each path that a schema rule checks, with the literal values that it names there.

    None in a path is a list item.
    """
    yield path, None
    for keyword, value in rule.items():
        match keyword:
            case "const" | "enum":
                yield from ((path, word) for word in (value if keyword == "enum" else [value]))
            case "required":
                yield from (((*path, key), None) for key in value)
            case "properties":
                for key in value:
                    yield from looks(value[key], root, (*path, key))
            case "items":
                yield from looks(value, root, (*path, None))
            case "if" | "then" | "allOf" | "anyOf":
                for each in value if isinstance(value, list) else [value]:
                    yield from looks(each, root, path)
            case "$ref":
                file, _, pointer = value.partition("#")
                target = document = schema.load(file) if file else root
                for key in pointer.split("/")[1:]:
                    target = target[key]
                yield from looks(target, document, path)
            case _:
                assert keyword in ("$schema", "type"), f"`shape` may drop what `{keyword}` looks at"


def places(name):
    return list(looks(root := schema.load(f"{name}.json"), root))


@pytest.mark.parametrize("name", NAMES)
def test_a_shape_keeps_all_that_the_schema_looks_at(name):
    for path, word in places(name):
        assert len(path) < schema.DEEPEST
        for kept in filter(None, [*path, word]):
            assert schema.shape(kept) == f'"{kept}"'
        assert word is None or (word and isinstance(word, str))


def placed(value, path, leaf):
    if not path:
        return leaf
    if path[0] is None:
        items = value if isinstance(value, list) and value else [None]
        return [*items, placed(items[-1], path[1:], leaf)]
    members = value if isinstance(value, dict) else {}
    return members | {path[0]: placed(members.get(path[0]), path[1:], leaf)}


LEAVES = st.sampled_from([None, True, False, 0, 7, 2.0, 2.5, 10**400, float("inf"), "", 'a"b', "id", [], {}])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(NAMES), st.data())
def test_a_value_and_its_shape_have_the_same_flaws(name, data):
    value = {"unknown": [1]}
    for path, word in data.draw(st.lists(st.sampled_from(places(name)), min_size=4)):
        value = placed(value, path, word or data.draw(LEAVES))

    assert set(schema.flaws(name, value)) == set(schema.validate(name, value))


def test_a_deeply_nested_value_is_judged_like_any_other():
    value = []
    for _ in range(5000):
        value = [value]

    assert schema.flaws("error", value) == ('error: type should be "object"',)
