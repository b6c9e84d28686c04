"""An effect happens once, whatever fails afterwards and however a provider repeats itself."""

from woollama_fixtures import calls, refuses, says
from woollama_fixtures.provider import succeeds
from woollama_fixtures.turns import offered_name

from .. import clause, configured, each, needing
from ..messages import HI
from ..streams import NO_REPLY, event
from . import is_retried, sdk_would, tool_results, with_tools

pytestmark = configured(with_tools)

on_each_surface = each(
    "ask",
    chat=lambda router: router.chat("woollama/handy"),
    responses=lambda router: router.respond("woollama/handy"),
    messages=needing(
        lambda router: router.post(
            "/v1/messages", {"model": "woollama/handy", "messages": HI, "max_tokens": 9}
        ),
        "client.messages",
    ),
    patterns=lambda router: router.post("/w1/patterns/handy/run", {"input": "hi"}),
)


@clause("ONCE-1")
@on_each_surface
@each(
    "failure",
    rate_limit=refuses(429, "E1", {"retry-after": "1", "x-should-retry": "true"}),
    a_mistake=refuses(400, "E1", {"x-should-retry": "true"}),
    server_error=refuses(500, "E1"),
    no_reply=NO_REPLY,
)
def test_a_failure_after_a_tool_ran_is_not_retried(router, provider, toolbox, ask, failure):
    provider.script(calls("box.ping"))
    provider.always(failure)

    reply = ask(router).wait()

    assert toolbox.calls == [("ping", {})], "the tool runs once"
    assert reply.status >= 400, "the request fails"
    assert sdk_would(reply) == "give up", "the SDK does not run the recipe again"


@clause("ONCE-2")
@on_each_surface
def test_the_status_after_a_tool_ran_is_final(router, provider, toolbox, ask):
    for number, status in enumerate([503, 408, 409, 429, 500], 1):
        provider.script(calls("box.ping"))
        provider.always(refuses(status, "E1"))

        reply = ask(router).wait()

        assert toolbox.calls == [("ping", {})] * number, "the tool runs once"
        assert reply.status >= 400, "the request fails"
        assert not is_retried(reply.status), "the status is one that no client retries"


@clause("LOOP-48")
@each(
    "first, status",
    a_mistake_after_a_tool=(calls("box.ping"), 422),
    after_a_forbidden_call=(calls("box.secret"), 429),
    after_unusable_arguments=(calls("box.echo", fragments=["[1]"]), 429),
)
def test_a_status_that_cannot_repeat_a_tool_is_kept(router, provider, first, status):
    provider.script(first)
    provider.always(refuses(status, "E1", code="c1"))

    reply = router.chat("woollama/handy")

    assert (reply.status, reply.error.get("code")) == (status, "c1"), "the error is the provider's own"


@clause("ONCE-3")
@each(
    "pieces",
    empty_then_whole=["{}", '{"x":1}'],
    fragments_then_whole=['{"x"', ":1}", '{"x":1}'],
    whole_twice=['{"x":1}', '{"x": 1}'],
)
def test_arguments_that_come_twice_run_at_most_once(router, provider, toolbox, pieces):
    def repeating(request):
        name = offered_name("box.echo", request.json["tools"])
        fragments = [{"index": 0, "id": "c1", "function": {"name": name, "arguments": p}} for p in pieces]
        return says(*(event({"delta": {"tool_calls": [each]}}) for each in fragments), finish="tool_calls")

    provider.script(repeating, says("ok"))

    router.chat("woollama/handy", stream=True).wait()

    assert toolbox.calls in ([("echo", {"x": 1})], []), (
        "the tool runs once with the real arguments, or not at all"
    )
    assert [id for id, _ in tool_results(provider)] == ["c1"], "the model gets one result"


@clause("ONCE-4")
def test_an_image_is_not_asked_for_twice(router, provider):
    body = {"model": "fake/m", "prompt": "a llama"}
    provider.script(succeeds, NO_REPLY)
    provider.always(succeeds)
    assert router.post("/v1/images/generations", body).status == 200, "the route works"

    router.post("/v1/images/generations", body).wait()

    assert len(provider.requests) == 2, "the provider gets each of the two requests once"
