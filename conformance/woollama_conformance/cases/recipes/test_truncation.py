"""A Responses client may let the router shorten a history that its provider finds too long."""

from woollama_fixtures import Fault, calls, refuses, says
from woollama_fixtures.backend import Pause

from .. import clause, configured, each, needs, whole_and_streamed
from . import with_tools

pytestmark = needs("extras.responses")

TURNS = 8
TOO_LONG = "This model's maximum context length is 8 tokens."


def history():
    """Return turns with a tool round each, and with instructions before and among them."""
    items = [{"role": "system", "content": "rule first"}]
    for turn in range(TURNS):
        items += [{"role": "developer", "content": "rule later"}] * (turn == 1)
        items += [
            {"role": "user", "content": f"question {turn}"},
            {"type": "function_call", "call_id": f"c{turn}", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": f"c{turn}", "output": f"result {turn}"},
        ]
    return items


def questions(prompt):
    return [message.text for message in prompt.messages if message.role == "user"]


def ask(router, model="fake/m", truncation="auto", **fields):
    return router.respond(model, history(), truncation=truncation, store=False, **fields)


@clause("CUT-7")
@each(
    "refusal",
    openai=refuses(400, "Too much.", code="context_length_exceeded"),
    vllm=refuses(400, TOO_LONG),
    llama_cpp=refuses(400, "the request exceeds the available context size"),
    anthropic=refuses(400, "Prompt is too long: 9 tokens > 8 maximum"),
    with_413=refuses(413, "Your input exceeds the context window of this model."),
)
@each("model, room", a_model=("fake/m", TURNS - 1), a_recipe=("woollama/plain", 1))
def test_the_oldest_turns_go_until_the_rest_fits(router, provider, refusal, model, room):
    provider.always(lambda request: refusal if len(questions(request.prompt)) > room else says("ok"))

    assert ask(router, model).text == "ok"

    first, last = provider.prompts[0], provider.prompts[-1]
    kept = len(questions(last))
    assert kept >= room * 2 // 3, "little more is dropped than has to be"
    assert last.messages[0] == first.messages[0], "every instruction stays"
    assert last.messages[1:] == first.messages[-3 * kept :], "the latest turns stay, each with its tool round"


@clause("CUT-7")
@each(
    "answer, fields",
    not_asked_for=(refuses(400, TOO_LONG), {"truncation": "disabled"}),
    another_mistake=(refuses(400, "The temperature is too high."), {}),
    a_rate_limit=(refuses(429, TOO_LONG), {}),
    after_some_text=(
        says("Half", Pause(), b'data: {"error": {"code": "context_length_exceeded"}}\n\n', Fault("")),
        {"stream": True},
    ),
)
def test_nothing_is_dropped_for_another_reason(router, provider, answer, fields):
    provider.always(answer)

    assert ask(router, **fields).result.failed
    assert {len(questions(prompt)) for prompt in provider.prompts} == {TURNS}, "the history stays whole"


@clause("CUT-7")
def test_the_last_question_is_never_dropped(router, provider):
    provider.always(refuses(400, TOO_LONG))

    assert ask(router).status == 400
    assert questions(provider.prompts[-1]) == [f"question {TURNS - 1}"]


@clause("CUT-7")
@configured(with_tools)
@whole_and_streamed
def test_a_run_does_not_begin_again_once_a_tool_has_run(router, provider, toolbox, stream):
    provider.script(calls("box.ping"), refuses(400, TOO_LONG))
    provider.always(lambda request: says("ok") if "pong" in str(request.json) else calls("box.ping"))

    ask(router, "woollama/handy", stream=stream).wait()

    assert toolbox.calls == [("ping", {})], "the tool runs once"
