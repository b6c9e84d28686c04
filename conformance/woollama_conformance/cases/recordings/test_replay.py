import json

import pytest

from woollama_fixtures import says
from woollama_fixtures.toolbox import Toolbox

from ...recording.answer import read
from ...target import Config, recipe
from .. import clause, configured
from ..ollama import CONTEXT
from . import cut_short, finished, recorded, refusal, replay, text, tool_calls


def echoing(sandbox):
    return Config(
        servers={"box": sandbox.fake(Toolbox).serve("box")},
        recipes={
            "openai": recipe(tools=["box.echo"]),
            "ollama": recipe("ollama/m", ["box.echo"], params={"options": CONTEXT}),
        },
    )


@pytest.fixture
def asked(recording):
    """What a client sends to draw this kind of reply."""
    usage = {"stream_options": {"include_usage": True}} if recording.streamed else {}
    tools = {"tools": tools} if (tools := recording.request.get("tools")) else {}
    return {**route(recording), **usage, **(tools if recording.answer.calls else {})}


def route(recording):
    native = {"model": "ollama/m", "options": CONTEXT}
    return {
        "stream": recording.streamed,
        **(native if recording.dialect == "ollama" else {"model": "fake/m"}),
    }


def assert_relayed(router, provider, recording, asked):
    provider.script(replay(recording))

    reply, expected = router.chat(**asked), recording.answer

    assert (reply.text, reply.ending) == (expected.text, expected.finish)
    assert read(reply.body).calls == expected.calls
    assert not expected.usage or read(reply.body).usage == expected.usage


def assert_failed(reply, provider, recording):
    assert (reply.failed, provider.requests != []) == (True, True)
    if refusal(recording):
        if recording.status >= 500:
            assert reply.status in range(500, 600)
        else:
            assert reply.status == recording.status
        assert recording.answer.error in read(reply.body, failed=True).error


def assert_calls_run(router, provider, toolbox, recording):
    provider.script(replay(recording, tool="box.echo"), says("done"))

    reply = router.chat(f"woollama/{recording.dialect}", stream=recording.streamed)

    # The calls of one turn may run side by side, and so arrive in any order.
    def arguments(calls):
        return sorted(json.dumps(arguments, sort_keys=True) for _, arguments in calls)

    assert arguments(toolbox.calls) == arguments(recording.answer.calls)
    assert (reply.text[-4:], reply.ending) == ("done", "stop")


@clause("REPLAY-1")
@recorded("openai", finished)
def test_an_answer_is_relayed(router, provider, recording, asked):
    assert_relayed(router, provider, recording, asked)


@clause("REPLAY-2")
@recorded("openai", refusal)
def test_a_refusal_is_relayed(router, provider, recording, asked):
    provider.always(replay(recording))

    assert_failed(router.chat(**asked), provider, recording)


@clause("REPLAY-3")
@recorded("openai", cut_short)
def test_a_reply_that_stops_short_is_seen_to_fail(router, provider, recording, asked):
    provider.always(replay(recording))

    assert (router.chat(**asked).ending, provider.requests != []) == ("failure", True)


@clause("REPLAY-4")
@configured(echoing)
@recorded("openai", text)
def test_a_recipe_gives_the_answer(router, provider, recording):
    provider.script(replay(recording))

    reply = router.chat("woollama/openai", stream=recording.streamed)

    assert (reply.text, reply.ending) == (recording.answer.text, recording.answer.finish)


@clause("REPLAY-4")
@configured(echoing)
@recorded("openai", tool_calls)
def test_a_recipe_runs_the_calls(router, provider, toolbox, recording):
    assert_calls_run(router, provider, toolbox, recording)


@clause("REPLAY-4")
@configured(echoing)
@recorded("openai", refusal, cut_short)
def test_a_recipe_fails(router, provider, recording):
    provider.always(replay(recording))

    assert_failed(router.chat("woollama/openai", stream=recording.streamed), provider, recording)


@clause("REPLAY-5")
@recorded("openai", text)
def test_a_response_gives_the_answer(router, provider, recording):
    provider.script(replay(recording))
    cut = recording.answer.finish in ("length", "content_filter")

    reply = router.respond("ollama/m", stream=recording.streamed)

    assert (reply.text, reply.outcome) == (recording.answer.text, "incomplete" if cut else "completed")


@clause("REPLAY-5")
@recorded("openai", refusal, cut_short)
def test_a_response_fails(router, provider, recording):
    provider.always(replay(recording))

    reply = router.respond("ollama/m", stream=recording.streamed)

    assert (reply.failed, reply.outcome == "completed", provider.requests != []) == (True, False, True)


@clause("REPLAY-6")
@recorded("openai", text, tool_calls)
@recorded("ollama", text, tool_calls)
def test_a_response_has_the_calls_and_the_usage(router, provider, recording):
    provider.script(replay(recording))
    expected = recording.answer
    tools = [{"type": "function", "name": name, "parameters": {}} for name in dict(expected.calls)]

    reply = router.respond(**route(recording), tools=tools)

    assert (reply.text, [call[1:] for call in reply.calls]) == (expected.text, expected.calls)
    assert not expected.usage or reply.usage == (*expected.usage, sum(expected.usage))


@clause("REPLAY-7")
@recorded("ollama", text)
def test_a_native_answer_is_translated(router, provider, recording, asked):
    assert_relayed(router, provider, recording, asked)


@clause("REPLAY-7")
@recorded("ollama", refusal, cut_short)
def test_a_native_failure_is_translated(router, provider, recording, asked):
    provider.always(replay(recording))

    assert_failed(router.chat(**asked), provider, recording)


@clause("REPLAY-8")
@recorded("ollama", tool_calls)
def test_native_calls_are_translated(router, provider, recording, asked):
    assert_relayed(router, provider, recording, asked)


@clause("REPLAY-8")
@configured(echoing)
@recorded("ollama", tool_calls)
def test_a_recipe_runs_native_calls(router, provider, toolbox, recording):
    assert_calls_run(router, provider, toolbox, recording)
