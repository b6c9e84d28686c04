"""A provider that signs its reasoning wants it back with the call that followed it."""

from base64 import urlsafe_b64encode
from dataclasses import replace

from woollama_fixtures import Thought, call, says
from woollama_fixtures.prompts import Message, Reasoning, Text, ToolCall, ToolResult
from woollama_fixtures.quirks import QUIRKS

from .. import clause, each, needing, needs, whole_and_streamed
from ..anthropic import FROM_OTHERS, TO_MESSAGES, written_out
from ..messages import assistant
from ..streams import event
from . import DIRECT, on
from .prompts import WEATHER, asking

ASKED = asking([WEATHER])
CALL = call("weather", {"city": "Oslo"}, id="call_signed")
SIGNING = [route for route in DIRECT if route.provider in ("messages", "responses")]
FROM_CHAT = [route for route in SIGNING if route.client == "chat"]
STATELESS = {"store": False, "include": ["reasoning.encrypted_content"]}
"""What a Responses client sends to be given the signatures."""


def send_the_turn_back(route, stream, calls=1, **fields):
    """Ask for calls, then send back all that the reply held, with their results."""
    client = route.route.client
    body = route.body(replace(ASKED, stream=stream)) | (STATELESS if client == "responses" else {}) | fields
    reply = route.post(body)
    assert [made.name for made in reply.result.calls] == ["weather"] * calls, "the client gets the call"
    results = [Message.of("tool", ToolResult(made.id, [Text("rain")])) for made in reply.result.calls]
    answered = route.body(replace(ASKED, messages=results))
    if client == "responses":
        body["input"] += [*reply.response["output"], *answered["input"]]
    elif client == "chat":
        body["messages"] += [reply.json["choices"][0]["message"], *answered["messages"]]
    else:
        body["messages"] += [assistant(reply.message["content"]), *answered["messages"]]
    assert route.post(body).result.error is None, "the provider accepts the second request"


def reasoning_in(prompt):
    return [part for _, part in prompt.parts if isinstance(part, Reasoning)]


def signed_reasoning_goes_back(route, provider, text, stream):
    # A gateway may check that a signature looks like OpenAI's, which is a Fernet token.
    signature = urlsafe_b64encode(b"\x80\0\0\0\0" + f"{text}{stream}".encode().ljust(84, b"x")).decode()
    provider.script(says(Thought(text, signature=signature), CALL), says("ok"))

    send_the_turn_back(route, stream)

    expected = [Reasoning(text, signature)]
    assert reasoning_in(provider.prompts[-1]) == expected, "the provider gets its reasoning and signature"


@clause("SIGNED-1")
@on(SIGNING, "text", with_text="Oslo, then.", only_a_signature="")
def test_signed_reasoning_goes_back_with_its_call(route, provider, text):
    signed_reasoning_goes_back(route, provider, text, stream=False)


# Chat has no standard for joining the fields that carry reasoning in a stream.
@clause("SIGNED-1")
@on([route for route in SIGNING if route.client != "chat"], "text", with_text="Oslo.", only_a_signature="")
def test_streamed_reasoning_goes_back_with_its_call(route, provider, text):
    signed_reasoning_goes_back(route, provider, text, stream=True)


@clause("SIGNED-1")
@on(TO_MESSAGES)
def test_redacted_thinking_goes_back_in_its_place(route, provider):
    redacted = {"type": "redacted_thinking", "data": "RW5jcnlwdGVk"}
    use = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}
    provider.script(written_out(redacted, use, reason="tool_use"), says("ok"))

    send_the_turn_back(route, stream=route.route.client != "chat")

    assert provider.requests[-1].json["messages"][1]["content"][0] == redacted, "the turn begins with it"


@clause("FIT-28")
@on([route for route in FROM_CHAT if route.provider == "messages"])
@needs("woollama.config")
def test_a_tool_loop_that_opens_with_redacted_thinking_keeps_its_budget(route, router, provider):
    use = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}
    provider.script(
        written_out({"type": "redacted_thinking", "data": "QQ"}, use, reason="tool_use"), says("ok")
    )

    send_the_turn_back(
        route, False, model=router.model("messages", "claude-haiku-4-5"), reasoning_effort="low"
    )

    assert provider.requests[-1].json.get("thinking") == {"type": "enabled", "budget_tokens": 2048}


@clause("SIGNED-1")
@on([route for route in DIRECT if route.provider == "chat" and route.client == "messages"])
@whole_and_streamed
def test_a_calls_own_signature_goes_back(route, provider, stream):
    signature = {"google": {"thought_signature": "c2ln"}}
    provider.script(says(replace(CALL, extra={"extra_content": signature})), says("ok"))

    send_the_turn_back(route, stream)

    [returned] = provider.requests[-1].json["messages"][-2]["tool_calls"]
    assert returned.get("extra_content") == signature, "the call has the signature that Gemini gave it"


@clause("SIGNED-1")
@on([route for route in DIRECT if route.provider == "chat" and route.client != "chat"])
def test_a_signature_that_comes_after_the_next_call_goes_back(route, provider):
    signature = {"google": {"thought_signature": "c2ln"}}
    function = {"name": "weather", "arguments": '{"city": "Oslo"}'}
    fragments = [{"index": at, "id": f"c{at}", "type": "function", "function": function} for at in (0, 1)]
    fragments.append({"index": 0, "function": {"arguments": ""}, "extra_content": signature})
    events = [event({"delta": {"tool_calls": [fragment]}}) for fragment in fragments]
    provider.script(says(*events, finish="tool_calls"), says("ok"))

    send_the_turn_back(route, stream=True, calls=2)

    returned = provider.requests[-1].json["messages"][-3]["tool_calls"]
    assert [made.get("extra_content") for made in returned] == [signature, None], "the first call is signed"


@clause("SIGNED-1")
@on([route for route in DIRECT if route.provider == "chat" and route.client != "chat"])
@needs("extras.recipes")
def test_a_signature_that_comes_after_the_arguments_goes_back(route, provider):
    signature = {"google": {"thought_signature": "c2ln"}}
    signed = call("weather", fragments=['{"city": ', '"Oslo"}'], extra={"extra_content": signature})
    provider.script(says(signed).with_quirks(QUIRKS["chat: own fields in the last fragment"]), says("ok"))

    send_the_turn_back(route, stream=True)

    [returned] = provider.requests[-1].json["messages"][-2]["tool_calls"]
    assert returned.get("extra_content") == signature, "the call has the signature that Gemini gave it"


@clause("FIT-34")
@on([route for route in TO_MESSAGES if route.client == "messages"])
@needs("woollama.config")
def test_another_providers_thinking_is_left_out_when_a_session_changes_its_model(route, router, provider):
    provider.script(says(Thought("hm"), "a"), says("ok"))
    body = route.body()
    first = route.post(body | {"model": router.model("chat")})
    body["messages"] += [assistant(first.message["content"]), *body["messages"]]

    assert route.post(body).result.text == "ok", "the provider accepts the history"
    assert reasoning_in(provider.prompts[-1]) == [], "it gets no thinking that it has not signed"


@clause("FIT-34")
@on([route for route in TO_MESSAGES if route.client == "messages"])
@needs("woollama.config")
def test_a_turn_of_nothing_but_another_providers_thinking_is_left_out(route, router, provider):
    provider.script(says(Thought("hm"), finish="length"), says("ok"))
    body = route.body()
    first, asked = route.post(body | {"model": router.model("chat")}), body["messages"]

    route.post(body | {"messages": [*asked, assistant(first.message["content"]), *asked]})

    assert provider.requests[-1].json["messages"] == [*asked, *asked], "no empty turn stays behind"


@clause("FIT-39")
@on([route for route in SIGNING if route.client == "responses"])
@needs("woollama.config")
def test_a_damaged_signature_is_left_out(route, router, provider):
    provider.script(says(Thought("hm", signature="mine"), "a"), says("ok"))
    body = route.body() | STATELESS
    thought, said = route.post(body | {"model": router.model("messages")}).response["output"]
    damaged = thought | {"id": "rs_1", "encrypted_content": thought["encrypted_content"][:-9]}

    reply = route.post(body | {"input": [*body["input"], damaged, said, *body["input"]]})

    assert reply.result.text == "ok", "the request is served"
    assert reasoning_in(provider.prompts[-1]) == [], "the provider gets no reasoning"


def after(made, question):
    """Build the history of a client that keeps only a turn's text and calls."""
    result = Message.of("tool", ToolResult(made.id, [Text("rain")]))
    return replace(ASKED, messages=[Message.of("user", question), Message.of("assistant", made), result])


@clause("SIGNED-2")
@on(FROM_CHAT)
@whole_and_streamed
def test_a_chat_client_need_not_echo_the_reasoning(route, provider, stream):
    provider.script(says(Thought("hm", signature=f"kept{stream}"), CALL), says("ok"))
    [made] = route.send(replace(ASKED, messages=[Message.of("user", "Oslo?")]), stream=stream).calls

    assert route.send(after(made, "Oslo?")).text == "ok", "the provider accepts the second request"
    assert reasoning_in(provider.prompts[-1]) == [Reasoning("hm", f"kept{stream}")], "it gets its reasoning"


@clause("SIGNED-2")
@on(FROM_CHAT)
@needs("extras.hardening")
def test_a_chat_client_may_echo_the_reasoning_without_its_signature(route, provider):
    provider.script(says(Thought("hm", signature="echoed"), CALL), says("ok"))
    [made] = route.send(replace(ASKED, messages=[Message.of("user", "Bergen?")])).calls
    body = route.body(after(made, "Bergen?"))
    body["messages"][1]["reasoning"] = "hm"

    assert route.post(body).text == "ok", "the provider accepts the second request"
    assert reasoning_in(provider.prompts[-1]) == [Reasoning("hm", "echoed")], "it gets its reasoning once"


@clause("SIGNED-3")
@on(FROM_OTHERS)
@each("model", the_usual="m", with_a_budget=needing("claude-haiku-4-5", "woollama.config"))
def test_a_tool_loop_that_lost_its_thinking_goes_on(route, router, provider, model):
    provider.enforce("a_tool_loop_keeps_its_thinking")
    provider.script(says("ok"))
    history = after(ToolCall("toolu_from_elsewhere", "weather", {}), "Rome?")
    prompt = replace(history, settings=asking(reasoning_effort="low", max_tokens=8192).settings)

    reply = route.post(route.body(prompt) | {"model": router.model("messages", model)})

    # A gateway may take no effort at all for a model that it does not know.
    names = route.dialect.names_of("reasoning_effort")
    if not (model == "m" and reply.refuses(*names, control=route.body(history))):
        assert reply.result.error is None, "the provider accepts the request"
        assert reply.result.text == "ok", "the client gets the answer"


@clause("SIGNED-4")
@on(FROM_CHAT)
def test_reasoning_stays_in_its_own_conversation(route, provider):
    provider.script(says(Thought("private", signature="theirs"), CALL), says("ok"))
    [made] = route.send(replace(ASKED, messages=[Message.of("user", "One client's question")])).calls

    assert route.send(after(made, "Another client's question")).text == "ok", "the request is served"
    assert reasoning_in(provider.prompts[-1]) == [], "the same call id brings no other client's reasoning"


@clause("FIT-33")
@on([route for route in FROM_CHAT if route.provider == "messages"])
@needs("woollama.config")
def test_the_reasoning_that_was_used_last_is_kept(route, provider):
    """The three turns' reasoning is just over the 16 Mi characters that the reference keeps."""
    made = {}

    def think(question, answer):
        provider.script(answer)
        [made[question]] = route.send(replace(ASKED, messages=[Message.of("user", question)])).calls

    def hidden(length):
        use = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}
        return written_out({"type": "redacted_thinking", "data": "x" * length}, use, reason="tool_use")

    def is_kept(question):
        provider.script(says("ok"))
        assert route.send(after(made[question], question)).text == "ok", "the request is served"
        return "thinking" in provider.requests[-1].json["messages"][1]["content"][0]["type"]

    think("used", says(Thought("hm", signature="used"), CALL))
    think("unused", hidden(1 << 20))
    assert is_kept("used"), "the reasoning is kept while there is room"
    think("large", hidden(15 << 20))

    assert [is_kept("used"), is_kept("unused")] == [True, False], "only the unused reasoning makes room"
