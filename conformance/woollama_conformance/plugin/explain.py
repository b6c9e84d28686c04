"""Turns the exception that ended a case into a failure: what was expected, what was received, and a reason.

The reason holds only what was observed. It never holds the case's source or its words, so a case can be
rewritten without breaking the baselines that list it.
"""

import ast
import json
import re
from collections.abc import Collection, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from syrupy.assertion import SnapshotAssertion

from ..client import Hung
from ..verdict.reasons import UNMET, as_json, reason
from ..verdict.results import Failure

LONGEST_VALUE = 4000
LONGEST_LINE = 100
IN_A_TRANSCRIPT = "of the transcript"
EXPECTED_AND_RECEIVED = re.compile(r"expected (.+?), received (.+)", re.DOTALL)
REPLY_BODY = re.compile(r"(?<=received \d{3}) .*")
"""What follows a reply's status is the router's wording, which is too changeable for a reason."""
OPERATORS = {
    "==": "",
    "is": "",
    "!=": "anything but ",
    "is not": "anything but ",
    "<": "less than ",
    "<=": "at most ",
    ">": "more than ",
    ">=": "at least ",
    "in": "one of ",
    "not in": "none of ",
}
JSON_KINDS = {
    "NoneType": "null",
    "string": "text",
    "str": "text",
    "list": "a list",
    "dict": "an object",
    "int": "a number",
    "float": "a number",
    "bool": "true or false",
}
USES = {
    r"indices must be integers|attribute '(get|items|keys|values)'": "an object",
    r"not subscriptable": "an object or a list",
    r"not iterable|has no len": "a list or text",
    r"attribute '(startswith|endswith|lower|strip|split|replace)'": "text",
}
"""For each way in which Python refuses a value, the kind of value that the case wanted."""

_statements: dict[tuple[Path, int], str] = {}


class Comparison(NamedTuple):
    """The values of a failed comparison, as pytest reports them."""

    left: object
    operator: str
    right: object


class Sides(NamedTuple):
    observed: str
    """What the case observed. The reason is made from it."""
    expected: str | None = None
    received: str | None = None


def explain(
    error: pytest.ExceptionInfo[BaseException],
    comparisons: list[Comparison],
    cases: Path,
    status: int | None = None,
) -> Failure:
    """Describe why a case failed.

    `cases` is the folder of the cases, and `status` is that of the last reply.
    """
    inside = f"{cases}/"
    in_cases = [entry for entry in error.traceback if entry.frame.code.raw.co_filename.startswith(inside)]
    source = _statement_at(in_cases[-1]) if in_cases else ""
    said = str(error.value).strip()
    library = error.traceback[-1].frame.f_globals.get("__name__", "").partition(".")[0]
    ours = library.startswith("woollama_") or (bool(in_cases) and in_cases[-1] is error.traceback[-1])
    statement = " ".join(source.split()).removeprefix("assert ")
    assertion = _assertion(source) if in_cases and in_cases[-1] is error.traceback[-1] else None

    if isinstance(error.value, AssertionError) and assertion:
        words = said.partition("\nassert ")[0] if assertion.msg else ""
        message = words or f"{_name_in_words(in_cases[0].name)}\nat {statement}"
        sides = Sides(UNMET)
        if comparisons and isinstance(assertion.test, ast.Compare):
            arguments = in_cases[-1].frame.code.getargs()
            sides = _compared(comparisons[-1], assertion.test, arguments)
            if isinstance(comparisons[-1].right, SnapshotAssertion):
                message = words or "the transcript is the recorded one"
        else:
            message += f"\n{said.removeprefix(words).strip()}"
    elif isinstance(error.value, AssertionError) and ours and said:
        is_telling = statement and not statement.startswith("raise ")
        message, sides = f"{said}\nat {statement}" if is_telling else said, _stated(said)
    else:
        sides = Sides(_raised(error.value, "" if ours else library))
        message = f"{sides.observed}\n{error.typename}: {said}\nat {statement}"
    return Failure(
        reason(sides.observed, status),
        _clipped(message.strip()),
        sides.expected and _clipped(sides.expected),
        sides.received and _clipped(sides.received),
        hung=isinstance(error.value, Hung),
    )


def _statement_at(entry: Any) -> str:
    """Return the source of a traceback's entry. pytest parses the whole file for it, so it is kept."""
    if (place := (entry.path, entry.lineno)) not in _statements:
        _statements[place] = str(entry.statement.deindent())
    return _statements[place]


def _name_in_words(function: str) -> str:
    """Return the name of a case as the sentence that it is, for a check that has no words of its own."""
    return function.removeprefix("test_").replace("_", " ")


def _assertion(source: str) -> ast.Assert | None:
    try:
        statements = ast.parse(source).body
    except SyntaxError:  # The first line of a `with` or `for` is no statement by itself.
        return None
    return statements[0] if statements and isinstance(statements[0], ast.Assert) else None


def _stated(said: str) -> Sides:
    """Read the message of a helper, which is often "expected X, received Y"."""
    if not (both := EXPECTED_AND_RECEIVED.match(said)):
        return Sides(REPLY_BODY.sub("", said.partition("\n")[0]))
    expected, received = both.groups()
    return Sides(REPLY_BODY.sub("", f"received {received}".partition("\n")[0]), expected, received)


def _compared(comparison: Comparison, test: ast.Compare, arguments: Collection[str]) -> Sides:
    left, operator, right = comparison
    if isinstance(right, SnapshotAssertion):
        golden = right.executions[right.num_executions - 1].recalled_data
        expected = golden.decode() if isinstance(golden, bytes) else "(no golden)"
        return Sides(_first_difference(str(left), expected), expected, str(left))
    if operator in ("in", "not in") and _searches_what_was_received(right, test, arguments):
        wanted, found = ("with", "without") if operator == "in" else ("without", "with")
        # The text around it is a router's wording or its log, and a list may hold anything else besides.
        kind = _kind_of(right)
        return Sides(
            f"received {kind} {found} {as_json(left)}", f"{kind} {wanted} {_shown(left)}", _shown(right)
        )
    if len(test.ops) > 1 and isinstance(test.left, ast.Constant) and left == test.left.value:
        # In `400 <= status < 500`, the first comparison has the observed value on its right.
        mirrored = operator.translate(str.maketrans("<>", "><"))
        left, operator, right = right, mirrored, left
    wrong = _wrong_part(left, right) if operator == "==" else left
    observed = UNMET if isinstance(wrong, bool) else f"received {as_json(wrong)}"
    return Sides(observed, OPERATORS.get(operator, f"{operator} ") + _shown(right), _shown(left))


def _kind_of(container: object) -> str:
    if isinstance(container, str | bytes | bytearray):
        return "text"
    return "an object" if isinstance(container, Mapping) else "a list"


def _first_difference(received: str, expected: str) -> str:
    """Name the first line of a transcript that is wrong, since the whole is too long for a reason."""
    for number, (line, right) in enumerate(zip_longest(received.split("\n"), expected.split("\n")), 1):
        if line != right:
            return f"received {as_json(line) if line else 'nothing'} as line {number} {IN_A_TRANSCRIPT}"
    return UNMET


def _searches_what_was_received(container: object, test: ast.Compare, arguments: Collection[str]) -> bool:
    """Say whether the right side of an `in` is what was received, or what was expected.

    In `"m" in router.models()` it was received. In `reply.status in allowed` it was expected. This is guessed
    from the shape of the source.
    """
    if isinstance(container, str | bytes | bytearray):
        return True
    if isinstance(container, range):
        return False
    source = test.comparators[-1]
    while isinstance(source, ast.Subscript):
        source = source.value
    match source, test.left:
        case ast.List() | ast.Tuple() | ast.Set(), _:
            return isinstance(test.left, ast.Constant)
        case ast.Name(id=name), _ if name.isupper() or name in arguments:
            return False
        case ast.Name(), ast.Attribute() | ast.Call() | ast.Subscript():
            return False
        case _:
            return True


def _wrong_part(received: object, expected: object) -> object:
    """Return only the part that is wrong, so that the reason stays the same if a case checks more values."""
    if isinstance(received, tuple) and isinstance(expected, tuple) and len(received) == len(expected):
        pairs = zip(received, expected, strict=True)
        return next((_wrong_part(one, other) for one, other in pairs if one != other), received)
    if isinstance(received, Mapping) and isinstance(expected, Mapping) and received.keys() == expected.keys():
        return {key: value for key, value in received.items() if value != expected[key]}
    return received


def _raised(error: BaseException, library: str) -> str:
    """Say in words what an exception shows about a reply. `library` raised it, if the suite did not."""
    match error:
        case BaseExceptionGroup():
            return _raised(error.exceptions[0], library)
        case json.JSONDecodeError():
            return "received text that is not JSON"
        case pytest.fail.Exception() if "DID NOT RAISE" in str(error):
            return "the client saw no error"
        case KeyError() if not library and error.args:
            return f"received an object without {as_json(error.args[0])}"
        case ValueError() if not library and "too many values" in str(error):
            return "received more items than expected"
        case IndexError() | StopIteration() if not library:
            return "received fewer items than expected"
        case ValueError() if not library and "not enough values" in str(error):
            return "received fewer items than expected"
        case TypeError() | AttributeError() if not library:
            return _misuse(str(error))
    kind = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", type(error).__name__).lower()
    return f"the {library} library failed: {kind}" if library else f"the case ended with an error: {kind}"


def _misuse(said: str) -> str:
    """Say which kind of JSON value came, and which was expected, from Python's words for using it wrongly."""
    kind = re.search(rf"\b({'|'.join(JSON_KINDS)})\b", said)
    received = JSON_KINDS[kind[1]] if kind else "a value"
    expected = next((kind for words, kind in USES.items() if re.search(words, said)), "another type")
    return f"received {received} where {expected} is expected"


def _shown(value: object) -> str:
    if isinstance(value, range):
        return f"{value.start} to {value.stop - 1}"
    line = as_json(value)
    return line if len(line) <= LONGEST_LINE else as_json(value, indent=1)


def _clipped(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"
