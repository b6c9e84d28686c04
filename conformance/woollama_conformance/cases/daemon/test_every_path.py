"""What the routes have in common, tried on each of them."""

import json

from woollama_fixtures import refuses, says
from woollama_fixtures.provider import succeeds

from ...client import Reply
from ...client.chat import ChatReply
from ...oracle.configs import FAKES, NEEDS, Files
from ...oracle.play.stage import stage_of
from .. import clause, configured, each, needs, whole_and_streamed
from ..messages import CHAT, HI
from .paths import RUN, asking
from .setups import reloadable

pytestmark = needs(*NEEDS, "client.responses", "client.embeddings", "client.images")

COUNT = "/v1/messages/count_tokens"
ANTHROPIC = {"anthropic-version": "2023-06-01"}


@clause("BODY-2")
@needs("mcp.http")
@each("opening, closing", lists=("[0,", "]"), objects=('{"a":0,"b":', "}"))
def test_every_route_that_reads_json_takes_128_levels(router, provider, opening, closing):
    provider.always(succeeds)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
    # Brackets in a text, and many lists side by side, add no depth.
    wide = {"text": "[{" * 200, "lists": [[]] * 200, "own": "deep"}
    tool = {"name": "f", "input_schema": {"type": "object", "default": wide}}
    bodies = {
        "/v1/messages": ({"model": "fake/m", "messages": HI, "max_tokens": 9, "tools": [tool]}, 5),
        COUNT: ({"model": "fake/m", "messages": HI, "tools": [tool]}, 5),
        "/w1/patterns/plain/render": ({"variables": wide}, 2),
        "/mcp": ({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello | {"own": "deep"}}, 2),
    }

    def status(path, levels):
        body, above = bodies[path]
        deep = f"{opening * (levels - above)}0{closing * (levels - above)}"
        content = json.dumps(body).replace('"deep"', deep).encode()
        return router.post(
            path, content=content, headers={"accept": "application/json, text/event-stream"}
        ).status

    assert {path: [status(path, 128), status(path, 129)] for path in bodies} == {
        path: [200, 400] for path in bodies
    }


@clause("BODY-4")
def test_each_refusal_has_the_clients_envelope(router):
    def has_anthropics(method, path, headers):
        reply = router.send(Reply, method, path, {} if method == "POST" else None, headers=headers)
        assert reply.error["message"] != "", "the refusal has a message"
        return json.loads(reply.body).get("type") == "error"

    page, brotli = {"origin": "https://other.invalid"}, {"content-encoding": "br"}
    refusals = [("GET", {}), ("POST", {}), ("POST", page), ("POST", brotli)]
    by_path = {
        path: {has_anthropics(method, path, headers) for method, headers in refusals}
        for path in ("/v1/messages", COUNT, "/v1/messages/batches", CHAT)
    }
    by_header = [has_anthropics("GET", "/v1/models/a/b", each) for each in (ANTHROPIC, ANTHROPIC | page, {})]

    assert by_path == {path: {path != CHAT} for path in by_path}, "the path of Messages decides"
    assert by_header == [True, True, False], "on a route for both kinds of client, the header decides"


@clause("BODY-3")
def test_every_stream_asks_proxies_not_to_hold_it(router, provider):
    provider.always(says("ok"))

    for model in "fake/m", "fake-messages/m", "fake-responses/m":
        for path, body in asking(model, streams=True):
            if body.get("stream"):
                headers = router.post(path, body).headers
                assert (headers.get("cache-control"), headers.get("x-accel-buffering")) == ("no-cache", "no")


@clause("CHAT-11")
@needs("recipes")
def test_a_patterns_stream_has_usage_when_asked(router, provider):
    provider.always(says("ok", usage=(3, 5)))
    body = {"input": "hi", "stream": True, "stream_options": {"include_usage": True}}

    chunks = router.send(ChatReply, "POST", RUN, body).chunks

    assert [chunk["usage"]["total_tokens"] for chunk in chunks if chunk.get("usage")][-1:] == [8]


@clause("FIT-38")
@configured(reloadable)
def test_a_recipes_prompt_adds_to_the_estimate(sandbox, router, provider):
    words, short = "word " * 200, {"inferencer": "ollama/m"}
    filled = {"system": "{{a}}", "variables": {"a": {"default": words}}}
    recipes = {"short": short, "long": short | {"system": words}, "filled": short | filled}
    stage_of(sandbox).lend(Files(recipes=recipes), router)

    def count(name, **fields):
        return router.post(COUNT, {"model": f"woollama/{name}", "messages": HI, **fields}).json[
            "input_tokens"
        ]

    added = [count("long"), count("filled"), count("short", system=words)]

    assert [200 <= each - count("short") <= 350 for each in added] == [True] * 3, "200 words count"
    assert count("long", system=words) - count("long") >= 200, (
        "the client's prompt counts beside the recipe's"
    )
    assert provider.requests == [], "no model is asked"


@clause("CONFIG-12")
@configured(reloadable)
def test_a_request_that_asks_no_model_is_refused_like_any_other(sandbox, router):
    keyless = {"base_url": f"${{{FAKES}}}/keyless/v1", "api_key_env": "NOT_SET"}
    stage_of(sandbox).lend(Files({"keyless": keyless}, recipes={"lost": {"inferencer": "nobody/m"}}), router)
    expected = {"nobody/m": 400, "keyless/m": 400, "woollama/nothing": 404, "woollama/lost": 501}

    for path, fields in (COUNT, {}), ("/v1/messages", {"max_tokens": 0}):
        statuses = {id: router.post(path, {"model": id, "messages": HI, **fields}).status for id in expected}

        assert statuses == expected


@clause("FALL-14")
@configured(reloadable)
@whole_and_streamed
def test_a_relayed_fallback_gets_the_clients_betas(sandbox, router, provider, stream):
    tables = {name: {"base_url": f"${{{FAKES}}}/{name}/v1"} for name in ("first", "second")}
    tables["first"] |= {"fallbacks": {"m": ["second/m"]}}
    tables["second"] |= {"dialect": "messages"}
    stage_of(sandbox).lend(Files(tables), router)
    provider.always(lambda request: refuses(503, "down") if "first" in request.path else says("ok"))
    body = {"model": "first/m", "messages": HI, "max_tokens": 9, "stream": stream}

    router.post("/v1/messages", body, headers=ANTHROPIC | {"anthropic-beta": "pdfs-2024-09-25"})

    assert provider.requests[-1].headers.get("anthropic-beta") == "pdfs-2024-09-25"
