from pathlib import Path

import pytest

from ... import files
from ...differential.compare import unmet
from ...differential.play import Session
from ...differential.scenario import Scenario
from ...differential.stage import everything
from .. import clause, configured

SAVED = {path.stem: files.read(path, Scenario) for path in sorted(Path(__file__).parent.glob("*.json"))}


@configured(everything)
@pytest.mark.parametrize(
    "scenario", [pytest.param(each, id=name, marks=clause(each.clause)) for name, each in SAVED.items()]
)
def test_a_saved_scenario(sandbox, router, scenario):
    wrong = list(unmet(scenario, Session(sandbox, router).play(scenario.steps)))

    assert {each.aspect: each.ours for each in wrong} == {each.aspect: each.theirs for each in wrong}
