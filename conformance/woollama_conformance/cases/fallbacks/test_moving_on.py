"""When a gateway makes another attempt, and what that attempt carries."""

from woollama_fixtures import RESET, STALL, Response, calls, refuses, says
from woollama_fixtures.prompts import Message, Prompt, Settings, Tool

from ...target.fallbacks import Upstream
from .. import clause, configured, each, needing, needs, whole_and_streamed
from ..routes import DIRECT, EACH_CLIENT, on
from . import aim, answer_by_model, models_asked, with_fallbacks

pytestmark = configured(with_fallbacks)

DOWN = refuses(503, "down")
FAILURES = {"rate_limit": refuses(429, "slow down"), "error": refuses(500, "broken"), "overloaded": DOWN}
RICH = Prompt(
    [Message.of("system", "Be brief."), Message.of("user", "Say something.")],
    tools=[
        Tool("look_up", "Looks a word up.", {"type": "object", "properties": {"word": {"type": "string"}}})
    ],
    settings=Settings(max_tokens=77, temperature=0.25),
)


@clause("FALL-1")
@on(EACH_CLIENT, "failure", **FAILURES, reset=Response(before=[RESET]))
@whole_and_streamed
def test_a_failure_moves_on(route, router, provider, failure, stream):
    aim(route, router, "first")
    answer_by_model(provider, says("from the second"), first=failure)

    outcome = route.send(stream=stream).result

    assert outcome.error is None, "the client sees no failure"
    assert outcome.text == "from the second", "the client gets the next model's answer"
    assert models_asked(provider) == ["first", "second"], "the models are asked in order, until one answers"


@clause("FALL-1")
@each("chain", refused="dead", timeout=needing("slow", "fallbacks.timeout"))
@whole_and_streamed
def test_a_provider_that_never_answers_is_passed_over(route, router, provider, chain, stream):
    aim(route, router, chain)
    answer_by_model(provider, says("from the second"), slow=Response(before=[STALL]))

    outcome = route.send(stream=stream).result

    assert outcome.error is None, "the client sees no failure"
    assert outcome.text == "from the second", "the client gets the next model's answer"


@clause("FALL-1")
@whole_and_streamed
def test_a_failed_fallback_moves_on_too(route, router, provider, stream):
    aim(route, router, "first")
    answer_by_model(provider, DOWN, third=says("from the third"))

    assert route.send(stream=stream).result.text == "from the third", (
        "the client gets the last model's answer"
    )


@clause("FALL-2")
@on(EACH_CLIENT)
@whole_and_streamed
def test_a_model_that_answers_is_the_only_one_asked(route, router, provider, stream):
    aim(route, router, "first")
    provider.always(says("ok"))

    assert route.send(stream=stream).result.text == "ok", "the client gets one answer"
    assert models_asked(provider) == ["first"], "only the first model is asked"


@clause("FALL-5")
@on(DIRECT)
def test_each_provider_gets_its_own_key_and_model(route, router, provider):
    names = [f"before-{route.route.provider}", f"{route.route.provider}-second"]
    aim(route, router, names[0])
    answer_by_model(provider, says("ok"), **{names[0]: DOWN})

    assert route.send().result.text == "ok", "the client gets the fallback's answer"
    assert models_asked(provider) == names, "each model is asked by its own name"
    for request in provider.requests:
        owner, sent = request.path.split("/")[1], f"{request.target} {request.headers} {request.body!r}"
        assert request.json["model"] == owner, "each name goes to its own provider"
        keys = [name for name in names if Upstream(name, "").key in sent]
        # Ollama asks for no key, so a gateway may have no way to send one.
        allowed = [[owner], []] if owner == "ollama-second" else [[owner]]
        assert keys in allowed, "each provider gets its own key, and no other"


@clause("FALL-6")
@on(DIRECT)
@whole_and_streamed
def test_a_fallback_gets_the_whole_request(route, router, provider, stream):
    first = f"before-{route.route.provider}"
    aim(route, router, first)
    answer_by_model(provider, says("ok"), **{first: DOWN})

    outcome = route.send(RICH, stream=stream).result

    assert outcome.text == "ok", "the client gets the fallback's answer"
    prompt = provider.prompts[-1]
    assert prompt.texts == RICH.texts, "the fallback gets each message once"
    assert [tool.name for tool in prompt.functions] == ["look_up"], "the fallback gets the tools"
    assert prompt.settings.max_tokens == 77, "the fallback gets the token limit"
    assert prompt.settings.temperature == 0.25, "the fallback gets the temperature"


@clause("FALL-10")
@each("failure", **FAILURES)
@whole_and_streamed
def test_a_failure_is_retried(route, router, provider, failure, stream):
    aim(route, router, "retried")
    provider.script(failure, says("the second time"))

    assert route.send(RICH, stream=stream).result.text == "the second time", "the client gets the answer"
    assert [prompt.texts for prompt in provider.prompts] == [RICH.texts] * 2, "the same prompt is sent twice"


@clause("FALL-11")
def test_a_model_without_fallbacks_is_not_replaced(route, provider):
    route.prove()
    answer_by_model(provider, says("from another"), m=DOWN)

    assert route.send().result.failed, "the client gets the failure"
    assert models_asked(provider) == ["m"], "no other model is sent the prompt"


@clause("FALL-12")
@whole_and_streamed
def test_a_failure_after_a_tool_does_not_run_it_again(router, provider, toolbox, stream):
    def answer(request):
        has_result = any(message["role"] == "tool" for message in request.json["messages"])
        if not has_result:
            return calls("box.ping")
        return DOWN if request.json["model"] == "first" else says("done")

    provider.always(answer)

    router.chat("woollama/tools", stream=stream)

    assert toolbox.calls == [("ping", {})], "the tool runs once"


@clause("FALL-1")
@needs("recipes")
@whole_and_streamed
def test_a_recipe_takes_its_models_fallbacks(router, provider, toolbox, stream):
    second = iter([calls("box.ping"), says("done")])
    answer_by_model(provider, DOWN, second=lambda request: next(second))

    assert router.chat("woollama/tools", stream=stream).text == "done", "the fallback finishes the recipe"
    assert toolbox.calls == [("ping", {})], "the fallback's call is run"


@clause("FALL-13")
def test_a_recipes_fallback_gets_its_own_settings(router, provider):
    answer_by_model(provider, says("ok"), first=DOWN)

    assert router.chat("woollama/own").text == "ok", "the client gets the fallback's answer"
    assert models_asked(provider) == ["first", "third"], "the recipe's list is used in place of the model's"
    last = provider.requests[-1]
    settings = {name: last.json.get(name) for name in ("seed", "top_k")}
    assert settings == {"seed": 3, "top_k": None}, "the fallback gets only its own provider's extra_body"
    assert [text for _, text in last.prompt.texts] == ["Be brief.", "hi"], (
        "the fallback gets the recipe's prompt once"
    )
