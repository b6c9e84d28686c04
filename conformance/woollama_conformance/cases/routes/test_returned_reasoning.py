"""Reasoning that a client sends back: through a recipe, from a stream, to another provider, or damaged."""

from woollama_fixtures import Thought, call, json_response, says
from woollama_fixtures.prompts import Reasoning
from woollama_fixtures.quirks import QUIRKS

from ...routes import Route
from .. import clause, needs
from ..messages import HI, assistant, text_part, user
from ..streams import event
from . import DIRECT, on
from .test_histories import result, use
from .test_signed_reasoning import ASKED, CALL, FROM_CHAT, STATELESS, reasoning_in, send_the_turn_back

pytestmark = needs("woollama.config", "extras.hardening")

TO_CHAT = [Route("messages", "chat"), Route("responses", "chat"), Route("chat", "chat", recipe=True)]
THOUGHT = Thought("hm", signature="mine")


def turn_in(route, reply):
    """Return the field of a request that holds the history, and what a client adds to it from a reply."""
    if route.route.client == "responses":
        return "input", reply.response["output"]
    is_chat = route.route.client == "chat"
    return "messages", [
        reply.json["choices"][0]["message"] if is_chat else assistant(reply.message["content"])
    ]


@clause("SIGNED-1")
@on([Route(dialect, dialect, recipe=True) for dialect in ("responses", "messages")])
def test_signed_reasoning_goes_back_when_a_session_moves_between_a_recipe_and_its_model(
    route, router, provider
):
    direct = {"model": router.model(route.route.provider)}
    body = route.body() | (STATELESS if route.route.client == "responses" else {})

    for first, second in ({}, {}), ({}, direct), (direct, {}):
        provider.script(says(THOUGHT, "a"), says("ok"))
        field, turn = turn_in(route, route.post(body | first))
        assert route.post(body | second | {field: [*HI, *turn, *HI]}).result.text == "ok", "it is served"
        assert reasoning_in(provider.prompts[-1]) == [Reasoning("hm", "mine")]


@clause("FIT-34")
@on([route for route in DIRECT if not route.may_relay])
def test_a_signature_goes_to_no_provider_of_another_dialect(route, router, provider):
    body = route.body() | (STATELESS if route.route.client == "responses" else {})

    for signer in sorted({"messages", "responses"} - {route.route.provider}):
        provider.script(says(THOUGHT, "a"), says("ok"))
        plain = {name: value for name, value in body.items() if name not in route.address.fields}
        field, turn = turn_in(route, route.post(plain | {"model": router.model(signer)}))
        route.post(body | {field: [*HI, *turn, *HI]})
        assert provider.prompts[-1].texts == [("user", "hi"), ("assistant", "a"), ("user", "hi")]
        sent = provider.requests[-1].body.decode()
        assert [name for name in ("signature", '"encrypted_content"', "_details") if name in sent] == []


@clause("SIGNED-1")
@on(FROM_CHAT)
def test_the_details_of_a_chat_stream_go_back_as_the_sdk_joins_them(route, provider):
    """OpenAI's SDK merges the entries of a list that have the same `index`."""
    provider.script(says(THOUGHT, "a", Thought("so", signature="too"), "b"), says("ok"))
    chunks = [each.json for each in route.send(stream=True).events if isinstance(each.json, dict)]
    deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
    details = [entry for delta in deltas for entry in delta.get("reasoning_details") or ()]

    route.post(route.body() | {"messages": [*HI, assistant("ab", reasoning_details=details), *HI]})

    assert len({entry.get("index") for entry in details}) == len(details), "each has an index of its own"
    assert reasoning_in(provider.prompts[-1]) == [Reasoning("hm", "mine"), Reasoning("so", "too")]


SIGNED = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, "signature": "c2lnbmVk"}
OWN_FORMS = {
    "signed reasoning details": {"reasoning_details": [SIGNED | {"text": "Let me look."}]},
    "encrypted reasoning alone": {
        "reasoning_details": [{"type": "reasoning.encrypted", "data": "c2VjcmV0", "index": 0}]
    },
    "content in parts": {
        "content": [{"type": "thinking", "thinking": [text_part("Let me look.")]}, text_part("a")],
        "reasoning": None,
    },
}


@clause("SIGNED-1")
@on(TO_CHAT)
def test_a_chat_provider_gets_its_reasoning_back_in_its_own_form(route, provider):
    for name, expected in OWN_FORMS.items():
        turn = says(Thought("Let me "), Thought("look."), "a", CALL).with_quirks(QUIRKS[f"chat: {name}"])
        for stream in [False] if route.route.client == "chat" else [False, True]:
            provider.script(turn, says("ok"))
            send_the_turn_back(route, stream)
            returned = provider.requests[-1].json["messages"][-2]
            assert {field: returned.get(field) for field in expected} == expected, name


@clause("SIGNED-1")
@on(TO_CHAT[:2])
def test_reasoning_in_the_middle_of_a_call_goes_back(route, provider):
    sealed = [{"type": "reasoning.encrypted", "data": "QUJD", "index": 0}]
    deltas = [
        {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "weather", "arguments": '{"city": '}}]},
        {"reasoning_content": "hm", "reasoning_details": sealed},
        {"tool_calls": [{"index": 0, "function": {"arguments": '"Oslo"}'}}]},
    ]
    provider.script(says(*(event({"delta": each}) for each in deltas), finish="tool_calls"), says("ok"))

    send_the_turn_back(route, stream=True)

    returned = provider.requests[-1].json["messages"][-2]
    assert (returned.get("reasoning_content"), returned.get("reasoning_details")) == ("hm", sealed)


@clause("FIT-39")
@on([Route("chat", "messages"), Route("messages", "responses")])
def test_a_damaged_signature_is_left_out_for_the_other_clients(route, provider):
    provider.script(says(THOUGHT, "a"), says("ok"))
    _, [turn] = turn_in(route, route.send())
    is_chat = route.route.client == "chat"
    holder, name = (turn["reasoning_details"][0], "data") if is_chat else (turn["content"][0], "signature")
    holder[name] = holder[name][:-9]

    assert route.post(route.body() | {"messages": [*HI, turn, *HI]}).result.text == "ok", "it is served"
    assert reasoning_in(provider.prompts[-1]) == [], "the provider gets no reasoning"


@clause("FIT-34")
@on([Route("messages", "messages")], "path", a_message="/v1/messages", a_count="/v1/messages/count_tokens")
def test_a_relayed_history_loses_only_what_anthropic_would_refuse(route, router, provider, path):
    provider.script(says(Thought("hm"), "a"))
    foreign = route.post(route.body() | {"model": router.model("chat")}).message["content"][0]
    kept = [{"type": "redacted_thinking", "data": "QUJD"}, text_part("a") | {"citations": None}]
    cached = {"cache_control": {"type": "ephemeral"}}
    provider.always(json_response({"input_tokens": 1}) if "count" in path else says("ok"))

    def loop(*ids, first=()):
        calls = [use("f", id) | cached for id in ids]
        return [assistant([*first, *kept, *calls]), user([result("R", id=id, is_error=True) for id in ids])]

    def relayed(*turns):
        router.post(path, route.body() | {"messages": [*HI, *turns]}, headers=route.dialect.headers)
        return provider.requests[-1].json["messages"][1:]

    history = loop("toolu_A-1", "f.0", first=[foreign, foreign])
    sent = relayed(*history)
    renamed = sent[0]["content"][-1].get("id")
    assert renamed != "f.0", "an id with punctuation is replaced"
    assert sent == loop("toolu_A-1", renamed), "all else but the other provider's thinking is unchanged"
    assert relayed(*history, *loop("f.0"))[:2] == sent, "a longer history begins alike, as the cache needs"


@clause("FIT-34")
@on([Route("responses", "responses"), Route("chat", "responses")])
def test_a_responses_provider_gets_none_of_the_marks_that_a_chat_turn_left(route, router, provider):
    """It would look for an item with the router's id, and it refuses a field that it does not know."""
    provider.script(says("a", call("weather", id="c1", extra={"extra_content": {"own": 1}})), says("ok"))
    body = route.body(ASKED)
    field, turn = turn_in(route, route.post(body | {"model": router.model("chat")}))
    is_chat = route.route.client == "chat"
    answer = {"role": "tool", "tool_call_id": "c1", "content": "R"}
    answer = answer if is_chat else {"type": "function_call_output", "call_id": "c1", "output": "R"}

    assert route.post(body | {field: [*HI, *turn, answer]}).result.text == "ok", "it is served"

    items = provider.requests[-1].json["input"][1:]
    assert [item["type"] for item in items] == ["message", "function_call", "function_call_output"]
    assert [name for item in items for name in ("id", "extra_content") if name in item] == []
