"""Which cases a profile, an area or a gateway's own list of features claims."""

import tomllib
from collections import Counter
from pathlib import Path

import pytest

from woollama_conformance import contract
from woollama_conformance.contract import (
    AREAS,
    CLAUSES,
    FEATURES,
    PROFILES,
    Clause,
    features_needed,
    features_of,
)
from woollama_conformance.contract.claim import Claim

CHAT = {"client.chat", "provider.chat"}
RESPONSES = {"client.responses", "provider.chat"}


def test_every_feature_that_is_named_exists_once():
    files = (Path(contract.__file__).parent / "features").glob("*.toml")
    defined = Counter(name for file in files for name in tomllib.loads(file.read_text()))
    named = {name for area in AREAS.values() for name in (*area.needs, *area.default, area.covers) if name}
    named |= {name for clause in CLAUSES.values() for name in clause.needs}
    named |= {name for profile in PROFILES.values() for name in profile.features}

    assert [name for name, count in defined.items() if count > 1] == []
    assert named - set(FEATURES) == set()
    assert {feature.profile for feature in FEATURES.values()} <= {*PROFILES, None}


def test_the_gateway_profile_claims_no_new_route():
    routes = {name for name in features_of("gateway") if name.startswith(("client.", "provider.", "mcp."))}

    others = {"client.models", "client.embeddings", "client.images", "provider.key", "provider.isolated"}
    assert routes == {*CHAT, *others}


@pytest.mark.parametrize(
    ("named", "needed"),
    [([], CHAT), (["process.control"], {*CHAT, "process.control"}), (RESPONSES, RESPONSES)],
)
def test_an_area_gives_its_default_route_only_to_a_case_that_names_none(named, needed):
    assert features_needed(Clause("X-1", "MUST", "chat", "", ""), named) == needed


def test_a_single_feature_widens_a_profile():
    assert Claim.of(["gateway"]).lacks("chat", RESPONSES) == ["client.responses"]
    assert Claim.of(["gateway"], ["client.responses"]).includes("chat", RESPONSES)


def test_an_area_claims_its_own_cases_and_those_on_its_route():
    claim = Claim.of(["responses"])

    assert claim.includes("responses", {"client.responses", "woollama.config"})
    assert claim.includes("chat", RESPONSES)
    assert not claim.includes("chat", CHAT)


@pytest.mark.parametrize("profile", ["all", "chat"])
def test_nothing_is_claimed_that_the_target_does_not_offer(profile):
    claim = Claim.of([profile], offered=CHAT)

    assert claim.includes("chat", CHAT)
    assert not claim.includes("chat", RESPONSES)


def test_a_gateway_that_does_not_translate_is_held_only_to_its_own_pairs():
    features = frozenset({*CHAT, "client.responses", "provider.responses"})
    claim = Claim(features, routes=frozenset({"chat>chat", "responses>responses"}))

    assert claim.includes("chat", {"client.responses", "provider.responses"})
    assert claim.lacks("chat", RESPONSES) == ["responses>chat"]
