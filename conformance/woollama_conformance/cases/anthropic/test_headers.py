"""The headers that say which version of Anthropic's API a request's fields belong to."""

from woollama_fixtures import json_response, says

from .. import clause, needs
from ..messages import HI
from ..routes import on
from . import RELAYED

FIRST, SECOND, THIRD = "context-management-2025-06-27", "files-api-2025-04-14", "pdfs-2024-09-25"
SPELLINGS = {
    "one line": f"{FIRST},{SECOND},{THIRD}",
    "one line with spaces": f"{FIRST}, {SECOND}, {THIRD}",
    "three lines": (FIRST, SECOND, THIRD),
    "a list on the second line": (FIRST, f"{SECOND},{THIRD}"),
}


def betas_of(request):
    return {name.strip() for name in request.headers.get("anthropic-beta", "").split(",")} - {""}


def answer(request):
    return json_response({"input_tokens": 1}) if request.path.endswith("/count_tokens") else says("ok")


@clause("MSG-16")
@on(RELAYED)
def test_each_beta_arrives_however_the_header_is_written(route, provider):
    provider.always(answer)
    lost = []

    for name, value in SPELLINGS.items():
        for stream in False, True:
            assert route.send(stream=stream, headers={"anthropic-beta": value}).result.text == "ok"
            if not betas_of(provider.requests[-1]) >= {FIRST, SECOND, THIRD}:
                lost.append(name)

    assert lost == [], "the provider gets each beta"


@clause("MSG-16")
@on(RELAYED, "path", a_message="/v1/messages", a_count="/v1/messages/count_tokens")
@needs("woollama.config", "extras.hardening")
def test_a_requests_version_and_betas_hold_for_it_alone(route, router, provider, path):
    provider.always(answer)
    body = {"model": route.model, "messages": HI} | ({"max_tokens": 9} if path == "/v1/messages" else {})

    for headers in {"anthropic-version": "2023-01-01", "anthropic-beta": (FIRST, SECOND)}, {}:
        assert router.post(path, body, headers=headers).status == 200, "the request is served"

    sent = [(request.headers.get("anthropic-version"), betas_of(request)) for request in provider.requests]
    assert sent == [("2023-01-01", {FIRST, SECOND}), ("2023-06-01", set())]
