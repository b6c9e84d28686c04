"""A probe must change no result, and must name the input that has not yet occurred."""

import pytest

from proof.gaps import facts_in, missing
from proof.probes import probed


def gaps_of(expression, inputs, log):
    source = f"def f(x):\n    return {expression}"
    text, blocks = probed("f.py", source, str(log))
    plain, watched = {}, {}
    exec(source, plain)
    exec(text, watched)
    assert [watched["f"](x) for x in inputs] == [plain["f"](x) for x in inputs]
    return sorted(gap for gaps in missing({"run": facts_in(log, blocks)}).values() for gap in gaps)


@pytest.mark.parametrize(
    ("expression", "usual", "gap", "rare"),
    [
        ("x or 7", [1], "false", 0),
        ("1 if x and not x > 5.0 else 2", [0, 1], "true", 6),
        ("x is None", [None, 1], "zero or empty", 0),
        ("x < 3", [1, 5], "at its boundary", 3),
        ("x not in ('a', 'b')", ["a", "c"], "given 'b'", "b"),
        ("[each for each in x]", [[], [1]], "given several", [1, 2]),
        ("x[-1]", [[1]], "given several", [1, 2]),
        ("x | dict(a=1)", [{"b": 2}, {"a": 1}], "in conflict", {"a": 2}),
        ("x[:1] + x[1:]", [[1]], "given both sides", [1, 2]),
        ("','.join(x)", [["a"]], "given several", ["a", "b"]),
        ("x.real or x.imag", [1, 1j], "given beside its fallback", 1 + 2j),
        ("isinstance(x, int | str)", [1], "given a str", "a"),
        ("max(x, 3)", [1, 3], "decided by value 1", 4),
        ("x.lower()", ["a"], "changing anything", "A"),
        ("str.title(x)", ["A"], "changing anything", "a"),
    ],
)
def test_a_gap_is_listed_until_its_input_occurs(expression, usual, gap, rare, tmp_path):
    assert gaps_of(expression, usual, tmp_path / "before") == [f"NEVER {gap}"]
    assert gaps_of(expression, [*usual, rare], tmp_path / "after") == []


def test_a_condition_in_a_loop_must_change_within_one_call(tmp_path):
    source = "def f(x):\n    for each in x:\n        if each:\n            pass"
    text, blocks = probed("f.py", source, str(tmp_path / "log"))
    exec(f"{text}\nf([0, 1, 1]); f([0])", {})

    assert missing({"run": facts_in(tmp_path / "log", blocks)}) == {
        "f.py:3: each": ["NEVER true and then false"]
    }


def test_each_alternative_of_a_case_must_be_reached(tmp_path):
    source = "def f(x):\n    match x:\n        case 1 | 2:\n            return 'small'"
    text, blocks = probed("f.py", source, str(tmp_path / "log"))
    exec(f"{text}\nassert f(1) == 'small'", {})

    assert missing({"run": facts_in(tmp_path / "log", blocks)}) == {"f.py:3: 2": ["NEVER reached"]}


def test_an_outcome_is_wanted_from_each_caller(tmp_path):
    helper = "def helper(x):\n    return 1 if x else 2\n"
    callers = "def one(x):\n    return [helper(x) for _ in 'ab']\ndef other(x):\n    return helper(x)"
    text, blocks = probed("f.py", helper + callers, str(log := tmp_path / "log"))
    module = {"__name__": "package.f"}

    exec(f"{text}\none(0); one(1); other(1)", module)
    assert missing({"run": facts_in(log, blocks)}) == {"f.py:2: x": ["never false from f:other"]}

    module["other"](0)
    assert missing({"run": facts_in(log, blocks)}) == {}
