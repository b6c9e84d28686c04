import msgspec

from woollama_conformance.oracle.actions import Step
from woollama_conformance.oracle.data import as_builtins
from woollama_conformance.oracle.generate.revision_moves import ACCEPTED, REFUSED, revision
from woollama_conformance.oracle.generate.values import Values
from woollama_conformance.oracle.revisions import Edit, cause_of_refusal, edited, first_config


def is_refused(store, edits):
    return bool(cause_of_refusal(first_config(store), edited(first_config(store), edits)))


def test_each_key_is_in_the_right_table():
    refused = [
        is_refused("mcp", edits) for edits in revision(Values("1"), "mcp", [*REFUSED, *ACCEPTED]).reloads
    ]

    assert refused == [True] * len(REFUSED) + [False] * len(ACCEPTED)


def test_an_edit_in_a_table_that_is_gone_does_nothing():
    assert edited(first_config("rest"), [Edit(["servers", "store", "args"], ["one"])]) == first_config("rest")


def test_a_revision_survives_a_file():
    action = revision(Values("1"), "mcp", [*REFUSED, *ACCEPTED])

    assert msgspec.convert(as_builtins(action), Step) == action
