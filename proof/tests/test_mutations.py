import ast

import pytest

from proof.mutations import applied, mutations


def mutated(source):
    tree = ast.parse(source)
    return sorted(applied(tree, [mutation]) for mutation in mutations(tree))


@pytest.mark.parametrize(
    ("source", "mutants"),
    [
        ("x = a < b", ["x = a <= b"]),
        ("x = a and b", ["x = a or b"]),
        ("x = [True, 1, 'a']", ["x = [False, 1, 'a']", "x = [True, 1, 'aX']", "x = [True, 2, 'a']"]),
        ("x = a if b else c", ["x = a if not b else c"]),
        ("close()", ["pass"]),
        ("def f():\n    return a", ["def f():\n    return None"]),
    ],
)
def test_each_mutant_differs_in_one_place(source, mutants):
    assert mutated(source) == mutants


@pytest.mark.parametrize(
    "source",
    ['"""Docstring."""', "x: Literal['a']", "x = f'no {name[:9]} here'", "log.info('%s', a or b)"],
)
def test_prose_and_typing_are_left_alone(source):
    assert mutated(source) == []


def test_several_mutations_share_one_file():
    tree = ast.parse("x = 1 if a else a < b")

    assert applied(tree, mutations(tree)) == "x = 2 if not a else a <= b"
