"""Generating, comparing and shrinking, with functions in place of routers."""

import json
from itertools import count, islice

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_conformance.contract import AREAS, CLAUSES, claimed_areas
from woollama_conformance.differential import blame
from woollama_conformance.differential.compare import Difference
from woollama_conformance.differential.expect import expect
from woollama_conformance.differential.generate import generate, scenarios
from woollama_conformance.differential.scenario import Answer, Call, Scenario, Step
from woollama_conformance.differential.search import Finding, Kind, Search
from woollama_conformance.differential.shrink import features, smaller
from woollama_conformance.differential.vocabulary import ACTIONS

any_steps = given(st.one_of(scenarios(AREAS)))
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)

BUSY = Step(
    "recipe",
    stream=True,
    history=["system", "exchange"],
    fields={"seed": 0, "top_p": 0.5},
    answers=[Answer(["a"], calls=[Call(), Call("box.ping")]), Answer(["é", "\u2028"], style=["cr", "nulls"])],
)


def wrong_in(aspect, *causes):
    """A router that is right unless a scenario has all the features of one of the causes."""

    def play(steps):
        hit = any(cause <= features(steps) for cause in causes)
        return [seen | {aspect: "wrong"} if hit else seen for seen in expect(steps)]

    return play


def searched(router, *all_steps, oracle=expect, areas=AREAS, accepted=(), share=60, strict=False):
    search = Search(router, oracle, areas, list(accepted), share, strict)
    for steps in all_steps:
        search.examine(steps)
    return search


def test_a_seed_fixes_the_scenarios_and_none_comes_twice():
    first, again, other = (list(map(repr, islice(generate(["chat"], seed), 150))) for seed in (1, 1, 2))

    assert first == again != other
    assert len(set(first)) == 150


def test_scenarios_keep_to_the_claimed_surfaces_and_reach_all_of_them():
    def actions(profile):
        return {step.do for steps in islice(generate(claimed_areas([profile]), 1), 200) for step in steps}

    assert (actions("gateway"), actions("woollama"), actions("config")) == ({"chat"}, set(ACTIONS), set())


@quick
@any_steps
def test_every_aspect_has_a_clause_and_survives_being_saved(steps):
    for number, seen in enumerate(expect(steps)):
        for aspect in seen:
            saved = Finding(steps, Difference(number, aspect, None, None)).saved

            assert msgspec.convert(json.loads(str(saved)), Scenario) == saved


@quick
@any_steps
def test_a_smaller_scenario_has_no_new_feature_and_still_has_a_script(steps):
    for less in smaller(steps):
        assert features(less) <= features(steps)
        assert less != steps
        assert len(expect(less)) == len(less)


def test_every_clause_that_can_be_blamed_exists():
    assert {id for table in [blame.EVERYWHERE, *blame.BY_AREA.values()] for id in table} - set(
        CLAUSES
    ) == set()


def test_a_disagreement_shrinks_to_its_cause_and_names_the_clause():
    (finding,) = searched(wrong_in("text", {"stream", 'style="cr"'}), [BUSY]).findings

    assert finding.steps == [Step("recipe", stream=True, answers=[Answer(style=["cr"])])]
    assert (finding.clause.id, finding.expected) == ("CHAT-16", "ok")


@pytest.mark.parametrize("accepted", [[], [Kind("recipes", "settings", ["seed=0"])]])
def test_one_known_cause_does_not_hide_another_in_the_same_aspect(accepted):
    router = wrong_in("settings", {"seed=0"}, {"top_p=0.5"})
    seeded, sampled = ([Step("recipe", fields=fields)] for fields in ({"seed": 0}, {"top_p": 0.5}))

    search = searched(router, seeded, [BUSY], sampled, accepted=accepted)

    assert [finding.steps for finding in search.findings] == ([sampled] if accepted else [seeded, sampled])


def test_with_no_time_to_shrink_a_disagreement_is_kept_until_a_smaller_one_comes():
    router, small = wrong_in("text", {"stream"}), [Step("recipe", stream=True)]

    assert [each.steps for each in searched(router, [BUSY], share=0).findings] == [[BUSY]]
    assert [each.steps for each in searched(router, [BUSY], small, share=0).findings] == [small]


def test_what_the_oracle_does_not_do_twice_is_noise():
    ticks = count()

    search = searched(expect, [BUSY], oracle=lambda steps: [expect(steps)[0] | {"text": next(ticks)}])

    assert (search.findings, search.noise) == ([], 1)


def test_a_shared_fault_counts_only_when_strict():
    router = wrong_in("text", {"stream"})

    found = [len(searched(router, [BUSY], oracle=router, strict=strict).findings) for strict in (False, True)]

    assert found == [0, 1]


def test_an_extra_counts_only_when_it_is_claimed():
    router = wrong_in("usage", set())

    found = [
        len(searched(router, [BUSY], areas=claimed_areas([name])).findings) for name in ("recipes", "all")
    ]

    assert found == [0, 1]
