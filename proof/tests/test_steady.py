import pytest

from proof.builds import edited
from proof.steady.bad_json import JUNK, spoiled
from proof.steady.command import CHECKS, controls


def test_every_check_has_a_control():
    assert {control.check for control in controls().values()} == set(CHECKS)


@pytest.mark.parametrize("name", controls())
def test_a_control_still_fits_the_reference(name):
    for file, text in edited(controls()[name].edits).items():
        compile(text, file, "exec")


def test_every_part_is_spoiled_in_every_way_and_the_sample_is_left_alone():
    sample = {"a": [1]}

    made = [wrong for _, wrong in spoiled(sample)]

    assert made == [*JUNK, {}, *({"a": j} for j in JUNK), {"a": []}, *({"a": [j]} for j in JUNK)]
    assert sample == {"a": [1]}
