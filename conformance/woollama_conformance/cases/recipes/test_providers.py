"""Recipes and requests on providers of each kind, under names and addresses that the user chose."""

from dataclasses import replace

from woollama_fixtures import Thought, call, calls, json_response, prompts, refuses, says
from woollama_fixtures.dialects.messages.replies import error
from woollama_fixtures.toolbox import STANDARD_TOOLS, Toolbox

from ...target import KEY, Config, recipe
from .. import clause, configured, each, needing, needs, whole_and_streamed
from ..mcp.servers import EMBEDDED
from ..messages import user
from ..streams import completion

DIALECTS = ("messages", "responses")


def with_named_providers(sandbox):
    provider = sandbox.provider
    return Config(
        providers={
            **{f"my-{name}": {"dialect": name, "api_key_env": "FAKE_API_KEY"} for name in DIALECTS},
            "paged": {"dialect": "messages", "discover": True},
            "lab": {"dialect": "ollama", "base_url": f"{provider.url}/ollama2"},
            "work": {"base_url": f"{provider.url}/openai/deployments/d/v1?api-version=preview"},
        },
        servers={"box": sandbox.fake(Toolbox).serve("box", STANDARD_TOOLS)},
        recipes={
            "chat": recipe(tools=["box.ping"]),
            "local": recipe("lab/m"),
            **{name: recipe(f"my-{name}/m", ["box.ping"]) for name in DIALECTS},
        },
        env={"WOOLLAMA_OLLAMA_URL": f"{provider.url}/v1", "ANTHROPIC_API_KEY": KEY},
    )


pytestmark = configured(with_named_providers)


@clause("SIGNED-5")
@each("name", **{name: needing(name, f"provider.{name}") for name in DIALECTS})
@whole_and_streamed
def test_a_recipe_returns_signed_reasoning_with_its_call(router, provider, name, stream):
    thoughts = [Thought("Let me "), Thought("ping.", signature="S1")]
    provider.script(says(*thoughts, call("box.ping")), says("ok"))

    assert router.chat(f"woollama/{name}", stream=stream).text == "ok", "the run ends well"
    returned = [part for _, part in provider.prompts[-1].parts if isinstance(part, prompts.Reasoning)]
    assert returned == [prompts.Reasoning("Let me ping.", "S1")], "the provider gets its reasoning back"


@clause("FIT-14")
def test_the_model_reads_a_text_resource_in_a_result(router, provider, toolbox):
    toolbox.script("box.ping", {"content": [EMBEDDED]})
    provider.script(calls("box.ping"), says("ok"))

    assert router.chat("woollama/chat").text == "ok", "the run ends well"
    assert EMBEDDED["resource"]["text"] in provider.prompts[-1].messages[-1].text, "the model gets the text"


@clause("FIT-15")
def test_the_model_may_mend_a_call_that_groq_refused(router, provider):
    provider.script(refuses(400, "Failed to call a function.", code="tool_use_failed"), says("ok"))

    assert router.chat("woollama/chat").text == "ok", "the model is asked again"


@clause("FIT-16")
@each("model, root", the_built_in=("ollama/m", ""), a_second_one=("lab/m", "/ollama2"))
def test_an_ollama_address_works_with_or_without_v1(router, provider, model, root):
    provider.always(says("ok"))

    router.chat(model)
    router.chat(model, options={"num_ctx": 512})

    paths = [request.path.removeprefix(root) for request in provider.requests]
    assert paths == ["/v1/chat/completions", "/api/chat"], "each of Ollama's APIs is asked at its own path"


@clause("FIT-7")
def test_an_azure_deployment_works_under_any_name(router, provider):
    advice = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    provider.always(lambda request: refuses(400, advice) if "max_tokens" in request.json else says("ok"))

    assert router.respond("work/m", max_output_tokens=16).text == "ok", "the model answers"
    assert provider.requests[-1].query == {"api-version": ["preview"]}, "the address keeps its query"
    assert provider.prompts[-1].settings.max_tokens == 16, "the limit applies"


@clause("FIT-17")
def test_a_built_in_anthropic_at_another_address_speaks_chat(router, provider):
    provider.script(says("ok"))

    assert router.chat("anthropic/m").text == "ok", "the model answers"
    assert provider.request.path == "/anthropic/v1/chat/completions", "a config without `dialect` means chat"


def answer_with(headers):
    """Script an answer that has these headers too, whole or streamed as the router asks."""

    def answer(request):
        plain = completion({"message": {"role": "assistant", "content": "ok"}})(request)
        return replace(plain, headers={**plain.headers, **headers})

    return answer


@clause("FIT-18")
def test_the_providers_request_id_and_rate_limits_reach_the_client(router, provider):
    headers = {"x-request-id": "req_7", "x-ratelimit-remaining-requests": "9"}
    provider.script(answer_with(headers))

    received = router.chat("work/m").headers

    assert {name: received.get(name) for name in headers} == headers, "the client gets these headers"


@clause("FIT-19")
def test_a_long_header_does_not_spoil_a_reply(router, provider):
    provider.script(answer_with({"x-trace": "a" * 20_000}))

    assert router.chat("work/m").text == "ok", "the client gets the answer"


@clause("FIT-20")
@needs("provider.messages")
def test_every_page_of_anthropics_models_is_listed(router, provider):
    def page(request):
        if "anthropic-version" not in request.headers:
            return error(400, "anthropic-version: header is required")
        name = "second" if request.query.get("after_id") == ["first"] else "first"
        model = {"type": "model", "id": name, "display_name": name, "created_at": "2026-01-01T00:00:00Z"}
        return json_response({"data": [model], "has_more": name == "first", "last_id": name})

    provider.catalogues["paged"] = page

    listed = [id for id in router.models() if id.startswith("paged/")]

    assert listed == ["paged/first", "paged/second"], "the models of both pages are listed"


@clause("FIT-21")
def test_ollama_gets_a_developers_message_as_the_systems(router, provider):
    provider.script(says("ok"))

    router.chat("woollama/local", [{"role": "developer", "content": "Rhyme."}, user("a")]).wait()

    roles = [
        message["role"] for message in provider.request.json["messages"] if "Rhyme." in message["content"]
    ]
    assert roles == ["system"], "the instruction has a role that Ollama's templates know"


@clause("FIT-22")
def test_the_highest_effort_has_ollamas_name(router, provider):
    provider.script(says("ok"))

    router.chat("woollama/local", reasoning_effort="xhigh").wait()

    assert provider.request.json.get("think") == "max", "Ollama is asked for its highest effort"
