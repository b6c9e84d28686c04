import re

from woollama_fixtures import call, calls, says

from ...target import KEY
from .. import clause, configured, each, whole_and_streamed
from ..messages import image_part, system, text_part, tool_round, user
from . import AWKWARD_TOOLS, FORM, with_tools

pytestmark = configured(with_tools)

SYSTEM = system("Be brief.")


def offered(request):
    return [tool["function"] for tool in request.json.get("tools") or []]


def setting(request, name):
    """Return a setting of the request. The token limit is read under either of OpenAI's two names for it."""
    return request.json.get(name, request.json.get("max_completion_tokens") if name == "max_tokens" else None)


@clause("LOOP-1")
@whole_and_streamed
def test_a_recipe_asks_its_own_model(router, provider, stream, golden):
    provider.script(says("Hello, ", "world."))

    reply = router.chat("woollama/plain", stream=stream)

    sent = provider.request
    assert sent.json["model"] == "org/m", "the recipe's model is asked"
    assert sent.headers.get("authorization") == f"Bearer {KEY}", "the provider's key is sent"
    assert reply.transcript == golden


@clause("LOOP-1")
@each(
    "messages",
    turns=[{"role": role, "content": " é "} for role in ("user", "assistant", "user")],
    named=[user("a") | {"name": "ada"}],
    an_image=[user([text_part("a"), image_part(detail="low")])],
    audio=[user([{"type": "input_audio", "input_audio": {"data": "QQ==", "format": "wav"}}])],
    tool_history=tool_round("f", '{"x": 1}', "two", saying="b"),
)
def test_the_system_prompt_comes_first_and_the_rest_is_unchanged(router, provider, messages):
    provider.script(says("ok"))

    router.chat("woollama/plain", messages)

    assert provider.request.json["messages"] == [SYSTEM, *messages]


@clause("LOOP-1")
@each("role", system="system", developer="developer")
def test_a_clients_instructions_follow_the_recipes(router, provider, role):
    provider.script(says("ok"))

    router.chat("woollama/plain", [{"role": role, "content": "Rhyme."}, user("a")])

    *instructions, last = provider.prompt.texts  # They may stay two messages, or be joined into one.
    words = [(role, word) for role, text in instructions for word in text.split()]
    assert words == [("system", word) for word in ("Be", "brief.", "Rhyme.")], "the recipe's prompt is first"
    assert last == ("user", "a"), "the user's message is last"


@clause("LOOP-1")
def test_one_run_leaves_nothing_behind_for_the_next(router, provider):
    provider.script(calls("box.count_to", {"n": 1}), says("one"), says("two"))

    router.chat("woollama/counter", "first")
    router.chat("woollama/counter", "second")

    assert [request.json["messages"] for request in provider.requests[2:]] == [[SYSTEM, user("second")]]


@clause("LOOP-2")
@whole_and_streamed
def test_params_win_over_extra_body_on_every_turn(router, provider, stream):
    provider.script(calls("box.ping"), says("ok"))

    router.chat("woollama/tuned", stream=stream)

    settings = [
        [setting(request, key) for key in ("top_k", "top_p", "max_tokens")] for request in provider.requests
    ]
    assert settings == [[3, 0.25, 9]] * 2


@clause("LOOP-4")
def test_only_the_listed_tools_are_offered(router, provider):
    provider.script(says("ok"))

    router.chat("woollama/handy")

    described = sorted(re.findall(r"box\.\w+", tool["description"]) for tool in offered(provider.request))
    assert described == [["box.count_to"], ["box.echo"], ["box.ping"]]


@clause("LOOP-4")
def test_a_tool_keeps_its_schema(router, provider):
    provider.script(says("ok"))

    router.chat("woollama/form")

    assert [tool["parameters"] for tool in offered(provider.request)] == [FORM], "the schema is unchanged"


@clause("LOOP-4")
def test_a_missing_tool_is_never_offered(router, provider):
    provider.script(says("ok"))

    reply = router.chat("woollama/incomplete")

    if reply.failed:
        assert "no_such_tool" in reply.failure, "the error names the missing tool"
        provider.always(says("ok"))
        assert router.chat("woollama/form").text == "ok", "the recipe without that tool is answered"
    else:
        assert len(offered(provider.request)) == 1, "only the tool that exists is offered"


@clause("LOOP-38")
def test_a_recipe_without_tools_sends_no_empty_list(router, provider):
    provider.script(says("ok"))

    router.chat("woollama/plain")

    assert provider.request.json.get("tools") is None


@clause("LOOP-5")
@each("name, count", ordinary=("handy", 3), awkward=("awkward", len(AWKWARD_TOOLS)))
def test_names_are_valid_and_distinct(router, provider, name, count):
    provider.script(says("ok"))

    router.chat(f"woollama/{name}")

    names = {tool["name"] for tool in offered(provider.request)}
    assert sorted(name for name in names if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)) == []
    assert len(names) == count


@clause("LOOP-5")
def test_each_awkward_name_leads_to_its_own_tool(router, provider, toolbox):
    provider.script(says(*(call(f"shed.{name}", {"for": name}) for name in AWKWARD_TOOLS)), says("ok"))

    router.chat("woollama/awkward")

    assert dict(toolbox.calls) == {name: {"for": name} for name in AWKWARD_TOOLS}


@clause("LOOP-26")
@each("messages", text="hi", an_object=user("hi"), null=None)
def test_messages_must_be_a_list(router, provider, messages):
    provider.script(says("ok"))

    reply = router.post("/v1/chat/completions", {"model": "woollama/plain", "messages": messages})

    assert reply.status in (400, 422)
    assert provider.requests == []
