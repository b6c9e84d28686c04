import msgspec
import pytest

from proof.repeat import unsteady
from proof.variants import built, grouped, known, texts, unseen
from woollama_conformance.target.sandbox import REFERENCE
from woollama_conformance.verdict.results import Case, Report, Summary


def test_every_variant_still_fits_the_reference():
    for name, variant in known().items():
        assert set(variant.clashes) <= known().keys()
        for file, text in texts({name: variant}).items():
            compile(text, f"{file} of {name}", "exec")


def test_the_reference_shows_the_sign_of_no_variant():
    assert unseen(known(), REFERENCE) == list(known())


@pytest.mark.parametrize("group", grouped(known()), ids=lambda group: next(iter(group)))
def test_every_variant_shows_its_sign_beside_the_others(group):
    with built(group) as command:
        assert unseen(group, command) == []


def test_an_outcome_that_changes_or_goes_missing_is_unsteady():
    blank = Report(
        version=2,
        suite="",
        command="",
        profiles=[],
        strict=True,
        started="",
        seconds=0,
        verdict="conforms",
        summary=Summary(),
        cases=[],
    )

    def report(**outcomes):
        cases = [Case(id, "CHAT-1", "MUST", "chat", outcome, 0) for id, outcome in outcomes.items()]
        return msgspec.structs.replace(blank, cases=cases)

    runs = {1: report(a="passed", b="passed"), 2: report(a="passed", b="failed", wire="failed")}

    assert unsteady(runs) == {"b": {"passed": [1], "failed": [2]}, "wire": {"absent": [1], "failed": [2]}}
