"""The tool loop at its limits."""

from woollama_fixtures import call, calls, refuses, says
from woollama_fixtures.backend import Pause
from woollama_fixtures.toolbox import Tool, Toolbox

from ...target import Config, recipe
from .. import clause, configured, each
from . import sdk_would, tool_results

LOOKALIKES = {
    "a": ["b__c", "_d", "é", "è", *("x" * length for length in (56, 57, 58))],
    "a__b": ["c"],
    "a_": ["d"],
}
"""Joined with two underscores, some of these would share a name, and some be too long for OpenAI."""
ALIKE = [f"{server}.{tool}" for server, tools in LOOKALIKES.items() for tool in tools]
BROKEN_CALL = refuses(400, "Failed to call a function: no such argument.", code="tool_use_failed")
LONGEST_RESULT = 1_000_000


def with_lookalikes(sandbox):
    toolbox = sandbox.fake(Toolbox)
    servers = {
        name: toolbox.serve(name, list(map(Tool, tools)), "http") for name, tools in LOOKALIKES.items()
    }
    servers["box"] = toolbox.serve("box", transport="http")
    return Config(
        servers=servers,
        recipes={"alike": recipe(tools=ALIKE), "handy": recipe(tools=["box.ping"]), "plain": recipe()},
    )


pytestmark = configured(with_lookalikes)


@clause("LOOP-46")
def test_tools_whose_names_join_alike_stay_apart(router, provider, toolbox):
    provider.script(says(*(call(tool, {"meant": tool}) for tool in ALIKE)), says("ok"))

    assert router.chat("woollama/alike").text == "ok"

    ran = [
        (f"{server}.{tool}", given["meant"])
        for server in LOOKALIKES
        for tool, given in toolbox.calls_to(server)
    ]
    assert sorted(ran) == sorted(zip(ALIKE, ALIKE, strict=True)), "each call reaches its own tool"


@clause("LOOP-47")
def test_a_result_is_cut_at_a_million_characters(router, provider, toolbox):
    provider.script(calls("box.ping"), calls("box.ping"), says("ok"))
    toolbox.script("box.ping", "é" * LONGEST_RESULT, "é" * (LONGEST_RESULT + 1))

    router.chat("woollama/handy")

    (_, whole), (_, cut) = tool_results(provider)
    assert (whole.count("é"), len(whole)) == (LONGEST_RESULT,) * 2, "a result within the limit is whole"
    assert cut.count("é") == LONGEST_RESULT, "a longer one is cut"
    assert cut.strip("é"), "a note says so"


@clause("FIT-15")
def test_the_model_is_told_why_groq_refused_its_call(router, provider, toolbox):
    provider.script(calls("box.ping"), BROKEN_CALL, calls("box.ping"), says("ok", usage=(1, 1)))

    reply = router.chat("woollama/handy")

    assert reply.text == "ok"
    assert "no such argument" in provider.prompts[2].messages[-1].text, "the model reads the provider's words"
    assert len(tool_results(provider)) == 2, "the earlier round stays in the history"


@clause("FIT-15")
def test_groqs_refusals_end_in_its_own_error(router, provider):
    provider.always(BROKEN_CALL)

    assert "no such argument" in router.chat("woollama/handy").error["message"]


@clause("FIT-15")
@each("model", a_model="fake/m", a_recipe="woollama/plain")
def test_groqs_refusal_of_a_clients_tool_is_the_clients_to_mend(router, provider, model):
    provider.script(BROKEN_CALL, says("ok"))

    assert router.respond(model, tools=[{"type": "function", "name": "f"}], store=False).status == 400


@clause("FIT-15")
def test_text_is_not_said_twice_after_groqs_refusal(router, provider):
    refusal = b'data: {"error": {"message": "Failed to call a function.", "code": "tool_use_failed"}}\n\n'
    provider.script(says("Half", Pause(), refusal), says("Half again"))

    assert "again" not in router.chat("woollama/handy", stream=True).result.text
    assert provider.requests, "the model is asked"


@clause("ONCE-1")
def test_the_turn_limit_invites_no_retry_even_if_no_tool_ran(router, provider):
    provider.always(calls("box.secret"))

    reply = router.chat("woollama/handy")

    assert reply.status >= 400, "the run fails"
    assert sdk_would(reply) == "give up", "another run would only cost as much again"


@clause("LOOP-46")
def test_a_call_that_no_model_will_hear_of_does_not_run(router, provider, toolbox):
    provider.always(calls("box.ping"))

    reply = router.chat("woollama/handy")

    assert reply.status == 424
    assert len(toolbox.calls) == len(provider.requests) - 1, "the calls of the last turn are not run"
