"""Providers that speak several dialects, list a model twice, or quote their key in an unusual place."""

import json

from woollama_fixtures import Response, json_response, says

from ...oracle.configs import FAKES, NEEDS, VARIABLES, Files
from ...oracle.play.stage import stage_of
from .. import clause, configured, needs
from ..messages import HI
from .setups import reloadable

pytestmark = [configured(reloadable), needs(*NEEDS)]

KEY = VARIABLES["FIRST_KEY"]
ANTHROPIC = {"anthropic-version": "2023-06-01"}


def lend(sandbox, router, **tables):
    common = {"api_key_env": "FIRST_KEY"}
    providers = {
        name: common | {"base_url": f"${{{FAKES}}}/{name}/v1"} | each for name, each in tables.items()
    }
    stage_of(sandbox).lend(Files(providers), router)


@clause("FIT-41")
def test_each_request_goes_in_the_first_dialect_that_can_carry_it(sandbox, router, provider):
    lend(sandbox, router, a={"dialect": ["responses", "chat"]}, b={"dialect": ["responses", "messages"]})
    provider.always(says("ok"))
    asked = {"model": "a/m", "messages": HI, "max_tokens": 99}

    for fields in {}, {"stop_sequences": ["END"]}, {}:
        router.post("/v1/messages", asked | fields, headers=ANTHROPIC)
    router.chat("a/m")
    router.chat("b/m", stop="END")
    router.chat("b/m")

    assert [request.path for request in provider.requests] == [
        *("/a/v1/responses", "/a/v1/chat/completions", "/a/v1/responses", "/a/v1/chat/completions"),
        *("/b/v1/messages", "/b/v1/responses"),
    ]
    to_messages, to_responses = (request.headers for request in provider.requests[-2:])
    assert to_messages.get("x-api-key") == KEY, "Messages gets the key in its own header"
    assert to_responses.get("authorization") == f"Bearer {KEY}", "so does Responses"
    assert router.chat("b/m", stop="END", verbosity="low").rejects("stop"), "the first says why not"


@clause("MODELS-2")
def test_a_model_that_is_named_several_times_is_listed_once(sandbox, router, provider):
    pages = {None: ["a", "b"], "b": ["a", "c"], "c": ["d"]}

    def page(request):
        [after] = request.query.get("after_id", [None])
        return json_response({"data": [{"id": id} for id in pages.get(after, [])], "has_more": after != "c"})

    provider.catalogues |= {"pages": page, "twice": ["m", "org/m", "m", "M"]}
    twice = {"discover": True, "models": ["org/m", "s", "s"], "model_patterns": ["*m", "m*"]}
    lend(sandbox, router, pages={"discover": True, "dialect": "messages"}, twice=twice)

    listed = sorted(id for id in router.models() if id.startswith(("pages/", "twice/")))

    assert listed == [*(f"pages/{id}" for id in "abcd"), "twice/m", "twice/org/m", "twice/s"]
    assert [router.get(f"/v1/models/{id}").json["id"] for id in listed] == listed, "each is found by its id"


@clause("MODELS-1")
def test_any_date_of_a_providers_model_can_be_listed(sandbox, router, provider):
    dates = {"usual": 1_700_000_000, "milliseconds": 1_700_000_000_000, "negative": -(10**12), "flag": True}
    dates |= {"text": "2024-01-01", "fraction": 1.5}
    provider.catalogues["dated"] = json_response({"data": [{"id": id, "created": dates[id]} for id in dates]})
    lend(sandbox, router, dated={"discover": True, "models": ["usual"]})

    created = {each["id"]: each["created"] for each in router.get("/v1/models").json["data"]}
    page = router.get("/v1/models?limit=1000", headers=ANTHROPIC).json["data"]

    assert {type(each) for each in created.values()} == {int}, "each date is a whole number"
    assert created["dated/usual"] == dates["usual"], (
        "a model that the config names too has the provider's date"
    )
    assert [each["id"] for each in page] == list(created), "Anthropic's form lists them all"


@clause("ERR-11")
def test_a_key_is_withheld_wherever_a_provider_quotes_it(sandbox, router, provider):
    lend(sandbox, router, a={})
    escaped = "".join(f"\\u{ord(letter):04x}" for letter in KEY)
    error = {
        "message": f"{KEY} and {KEY}",
        "type": KEY,
        "code": KEY,
        "metadata": {"raw": f"{KEY}!"},
    }
    page = {"content-type": "text/html"}
    failures = {
        "in each field": json_response({"error": error}, 400),
        "in escapes": Response(json.dumps({"error": error}).replace(KEY, escaped).encode(), 400),
        "inside a 200": json_response({"error": error}),
        "in an error without a message": json_response({"keys": [KEY]}, 400),
        "in a header": json_response({"error": "no"}, 400, {"x-request-id": KEY}),
        "on an error page": Response(KEY.encode(), 500, page),
        "on a page with status 200": Response(KEY.encode(), 200, page),
        "where a quotation is cut": Response(f"{'.' * 193}{KEY}".encode(), 200, page),
        "as the reason for an unfinished answer": says("a", finish=f"error: {KEY}"),
    }
    leaks = []

    for name, failure in failures.items():
        provider.always(failure)
        for stream in False, True:
            reply = router.post(
                "/v1/messages", {"model": "a/m", "messages": HI, "max_tokens": 9, "stream": stream}
            )
            replies = [reply, router.chat("a/m", stream=stream)] if isinstance(failure, Response) else [reply]
            if any(KEY[:7] in f"{each.headers.raw}{each.body}" for each in replies):
                leaks.append(name)

    assert leaks == [], "no reply holds the key or most of it"
