"""The list of models in Anthropic's form, which comes in pages. The order of the whole list is free."""

import pytest

from ...oracle.configs import Files
from ...oracle.play.stage import stage_of
from .. import clause, configured, each, needs
from .setups import reloadable

pytestmark = [configured(reloadable), needs("client.messages")]

USUAL_PAGE = 20


def page(router, **query):
    path = "/v1/models?" + "&".join(f"{name}={value}" for name, value in query.items())
    return router.get(path, headers={"anthropic-version": "2023-06-01"})


def summary(reply):
    document = reply.json
    return [each["id"] for each in document["data"]], *map(document.get, ("has_more", "first_id", "last_id"))


def expected(ids, rest):
    return ids, len(rest) > len(ids), ids[0] if ids else None, ids[-1] if ids else None


@pytest.fixture
def ids(sandbox, router):
    models = {
        "groq": {"models": [f"org/m{number}" for number in range(USUAL_PAGE)]},
        "ollama": {"discover": False},
    }
    stage_of(sandbox).lend(Files(models, recipes={"r": {"inferencer": "groq/m"}}), router)
    return summary(page(router, limit=1000))[0]


@clause("MODELS-3")
def test_the_first_page_has_twenty_models(router, ids):
    assert sorted(ids) == sorted(router.models()), "both forms list the same models"
    assert summary(page(router)) == expected(ids[:USUAL_PAGE], ids)


@clause("MODELS-3")
@each("cursor", forwards="after_id", backwards="before_id")
def test_a_page_holds_the_models_next_to_its_cursor(router, ids, cursor):
    for place in (0, 1, 3, 4, -5, -4, -2, -1):
        at = place % len(ids)
        rest = ids[at + 1 :] if cursor == "after_id" else ids[:at]
        for limit in (1, 3):
            nearest = rest[:limit] if cursor == "after_id" else rest[-limit:]

            assert summary(page(router, limit=limit, **{cursor: ids[at]})) == expected(nearest, rest)


@clause("MODELS-3")
def test_a_wrong_limit_or_cursor_is_refused(router, ids):
    wrong = [{"limit": each} for each in (0, 1001, 10_000, -1, 1.5, "many")] + [
        {"after_id": "a/b"},
        {"before_id": "a/b"},
    ]

    assert [page(router, **query).status for query in wrong] == [400] * len(wrong)
    assert len(router.get("/v1/models?limit=1").json["data"]) == len(ids), "OpenAI's form has no pages"


@clause("HARD-11")
def test_each_model_is_fetched_as_it_is_listed(router, ids):
    for headers in {}, {"anthropic-version": "2023-06-01"}:
        listed = router.get("/v1/models?limit=1000", headers=headers).json["data"]
        near_misses = ["groq", "groq/org", "org/m1", "GROQ/org/m1", "groq/org/m99"]

        for entry in listed[0], listed[-1]:
            for id in entry["id"], entry["id"].replace("/", "%2F"):
                assert router.get(f"/v1/models/{id}", headers=headers).json == entry, "it has the list's form"
        assert {router.get(f"/v1/models/{id}", headers=headers).status for id in near_misses} == {404}
