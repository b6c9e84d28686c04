import json
from dataclasses import replace

from woollama_fixtures import says
from woollama_fixtures.prompts import Tool
from woollama_fixtures.toolbox import Toolbox

from ...routes import Route
from ...routes.properties import (
    a_fault_becomes_an_error,
    calls_arrive,
    error_status_arrives,
    finish_arrives,
    nonsense_is_no_success,
    says_in_its_error,
    text_arrives,
    usage_arrives,
)
from ...target import Config, recipe
from .. import clause, configured
from ..ollama import CONTEXT
from ..routes import DIRECT, EACH_SIDE, RELAYS
from ..routes.prompts import asking
from . import cut_short, equivalent, finished, recorded, refusal, replay, text, tool_calls


def echoing(sandbox):
    return Config(
        servers={"box": sandbox.fake(Toolbox).serve("box")},
        recipes={
            "openai": recipe(tools=["box.echo"]),
            "ollama": recipe("ollama/m", ["box.echo"], params={"options": CONTEXT}),
        },
    )


def play(route, recording):
    """Replay the recording, and return a trip whose turn is what the recording means."""
    tools = [Tool(name, None, {"type": "object", "properties": {}}) for name in dict(recording.answer.calls)]
    trip = route.play(replay(recording), asking(tools), stream=recording.streamed)
    return replace(trip, turn=equivalent(recording))


def check_answer(trip):
    text_arrives(trip)
    finish_arrives(trip)
    # woollama does not promise the usage of a recipe.
    if trip.turn.usage and not trip.route.recipe:
        usage_arrives(trip)


@clause("REPLAY-1")
@recorded(EACH_SIDE, text)
def test_an_answer_arrives(route, recording):
    check_answer(play(route, recording))


@clause("REPLAY-1")
@recorded(DIRECT, lambda recording: finished(recording) and not text(recording))
def test_calls_arrive(route, recording):
    trip = play(route, recording)

    calls_arrive(trip)
    check_answer(trip)


@clause("REPLAY-2")
@recorded(EACH_SIDE, refusal)
def test_an_error_arrives(route, recording):
    route.prove()

    trip = play(route, recording)

    error_status_arrives(trip)
    says_in_its_error(trip.outcome, recording.answer.error)


@clause("ERR-8")
@recorded([route for route in EACH_SIDE if not route.may_relay], cut_short)
def test_a_recorded_reply_that_stops_short_is_no_success(route, recording):
    route.prove()

    nonsense_is_no_success(play(route, recording))


@clause("REPLAY-3")
@recorded(RELAYS, cut_short)
def test_a_reply_that_stops_short_is_seen_to_fail(route, recording):
    route.prove()

    a_fault_becomes_an_error(play(route, recording))


@clause("REPLAY-4")
@configured(echoing)
@recorded([Route("chat", "chat", recipe=True), Route("chat", "ollama", recipe=True)], tool_calls)
def test_a_recipe_runs_the_calls(route, router, provider, toolbox, recording):
    provider.script(replay(recording, tool="box.echo"), says("done"))

    reply = router.chat(f"woollama/{recording.dialect}", stream=recording.streamed)

    # The calls of one turn may run side by side, and so arrive in any order.
    def arguments(calls):
        return sorted(json.dumps(arguments, sort_keys=True) for _, arguments in calls)

    assert arguments(toolbox.calls) == arguments(recording.answer.calls), "each call runs once"
    assert reply.text[-4:] == "done", "the client gets the answer"
    assert reply.ending == "stop", "the run finishes"
