"""Each parser's property holds for its samples, and for whatever a few changes make of them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proof.steady.bad_json import mutated
from proof.steady.parsers import PARSERS

each_parser = pytest.mark.parametrize("parser", PARSERS.values(), ids=list(PARSERS))
splices = st.tuples(st.floats(0, 1), st.integers(0, 3), st.binary(max_size=3))


@each_parser
def test_the_samples_are_accepted(parser):
    assert set(map(parser.accepts, parser.samples)) == {True}


@each_parser
@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.data(), st.lists(st.randoms(use_true_random=True) | splices, min_size=1, max_size=3))
def test_the_property_survives_changes(parser, data, changes):
    text = data.draw(st.sampled_from(parser.samples))
    for change in changes:
        if isinstance(change, tuple):
            share, dropped, added = change
            at = int(share * len(text))
            text = text[:at] + added + text[at + dropped :]
        else:
            text = mutated(text, change)

    assert parser.accepts(text) in (True, False)
