"""A scenario that is dropped into this folder becomes a case of its clause."""

from functools import partial
from pathlib import Path

import pytest

from ... import files
from ...oracle.data import as_json
from ...oracle.findings import unmet
from ...oracle.play.player import play
from ...oracle.play.stage import set_up
from ...oracle.scenario import Scenario
from ...target import plain
from .. import clause, configured, needs

SAVED = {path.stem: files.read(path, Scenario) for path in sorted(Path(__file__).parent.glob("*.json"))}
SETUPS = {as_json(each.world): partial(set_up, each.world) for each in SAVED.values()} | {"{}": plain}


def case(name, scenario):
    marks = [clause(scenario.clause), needs(*scenario.needs), configured(SETUPS[as_json(scenario.world)])]
    return pytest.param(scenario, id=name, marks=marks)


@pytest.mark.parametrize("scenario", [case(*each) for each in SAVED.items()])
def test_a_saved_scenario(sandbox, router, scenario):
    record = play(scenario.steps, sandbox, router)
    wrong = list(unmet(scenario, record))

    received = {aspect: value for _, aspect, value, _ in wrong}
    if wrong:
        expected = {aspect: value for _, aspect, _, value in wrong}
        raise AssertionError(f"expected {as_json(expected)}, received {as_json(received)}")
    if any(each.keeps for each in scenario.expected):
        # A router that serves nothing breaks few rules, which is no evidence that it keeps them.
        assert any(each.reached_a_backend for each in record), "some request reaches a backend"
