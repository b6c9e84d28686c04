"""Anthropic's SDK as the client."""

from woollama_fixtures import Fault, Thought, call, json_response, refuses, says

from .. import clause, needs
from ..messages import HI, user
from ..routes import on
from ..routes.prompts import CITY
from . import FROM_MESSAGES, RELAYED, TO_CHAT, TO_OTHERS

TOOLS = [{"name": "weather", "input_schema": CITY}]
CHECKING = says("Let me ", "check.", call("weather", fragments=['{"city"', ': "Malmö"}']))
CHECKED = {"text": "Let me check.", "calls": [("weather", {"city": "Malmö"})], "stop_reason": "tool_use"}
ERROR_TYPES = {
    400: "invalid_request_error",
    413: "request_too_large",
    404: "not_found_error",
    403: "permission_error",
    401: "authentication_error",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}
"""Those after which a gateway may keep away from the provider come last."""


def summary(message):
    return {
        "text": "".join(block.text for block in message.content if block.type == "text"),
        "calls": [(block.name, block.input) for block in message.content if block.type == "tool_use"],
        "stop_reason": message.stop_reason,
    }


def error_of(ask):
    """Return the error with a status that the SDK raises, or None if it raises nothing."""
    from anthropic import APIStatusError  # The import takes a second, which other workers are spared.

    try:
        ask()
    except APIStatusError as error:
        return error
    return None


@clause("MSG-1")
@on(FROM_MESSAGES)
def test_the_sdk_reads_a_message(route, router, provider):
    provider.script(CHECKING)

    with router.anthropic_sdk() as sdk:
        message = sdk.messages.create(model=route.model, max_tokens=64, messages=HI, tools=TOOLS)

    assert summary(message) == CHECKED, "the SDK has the model's answer"


@clause("MSG-2")
@on(FROM_MESSAGES)
def test_the_sdk_builds_a_message_from_a_stream(route, router, provider):
    provider.script(CHECKING)
    request = {"model": route.model, "max_tokens": 64, "messages": HI, "tools": TOOLS}

    with router.anthropic_sdk() as sdk, sdk.messages.stream(**request) as stream:
        message = stream.get_final_message()

    assert summary(message) == CHECKED, "the SDK has the model's answer"


@clause("CHAT-7")
@on(FROM_MESSAGES)
def test_the_sdk_sends_a_turn_back_with_its_result(route, router, provider):
    provider.script(says(Thought("hm"), *CHECKING.parts), says("Rain."))
    request = {"model": route.model, "max_tokens": 64, "tools": TOOLS}

    with router.anthropic_sdk() as sdk:
        first = sdk.messages.create(messages=HI, **request)
        result = {"type": "tool_result", "tool_use_id": first.content[-1].id, "content": "wet"}
        second = sdk.messages.create(messages=[*HI, first.to_param(), user([result])], **request)

    assert summary(second)["text"] == "Rain.", "the second turn is answered"
    assert provider.prompts[-1].texts[-1] == ("tool", "wet"), "the model gets the result"


@clause("ERR-8")
@on([*TO_CHAT, *RELAYED])
def test_the_sdk_raises_when_a_stream_fails(route, router, provider):
    route.prove()
    provider.always(says("par", Fault("E1")))

    with router.anthropic_sdk() as sdk:
        ask = {"model": route.model, "max_tokens": 64, "messages": HI, "stream": True}
        error = error_of(lambda: list(sdk.messages.create(**ask)))

    assert error is not None, "the SDK raises an error"


@clause("MSG-5")
@on(
    TO_CHAT,
    "failure",
    bad_request=(400, "invalid_request_error"),
    rate_limit=(429, "rate_limit_error"),
    server_error=(500, "api_error"),
)
def test_an_error_has_anthropics_type(route, router, provider, failure):
    status, kind = failure
    route.prove()
    provider.always(refuses(status, "E1"))

    with router.anthropic_sdk() as sdk:
        error = error_of(lambda: sdk.messages.create(model=route.model, max_tokens=64, messages=HI))

    assert getattr(error, "type", None) == kind, "the error has the type that Anthropic gives its status"


@clause("MSG-5")
@on(TO_OTHERS)
def test_each_status_has_its_own_type(route, provider):
    route.prove()
    wrong = {}
    for status in ERROR_TYPES:
        provider.always(refuses(status, "E1"))
        reply = route.send()
        # A gateway may give another status than the provider's. The type then goes with that one.
        if (kind := reply.error.get("type")) != ERROR_TYPES.get(reply.status, kind):
            wrong[reply.status] = kind

    assert wrong == {}, "each error has the type that Anthropic gives its status"


@clause("MSG-6")
@on([*TO_CHAT, *RELAYED])
def test_tokens_are_counted(route, router, provider):
    provider.always(lambda request: json_response({"input_tokens": len(request.body) // 4}))

    with router.anthropic_sdk() as sdk:
        short, long = (
            sdk.messages.count_tokens(model=route.model, messages=[user("A word. " * times)]).input_tokens
            for times in (1, 500)
        )

    assert long - short in range(500, 4000), "a thousand more words count as 500 to 4,000 more tokens"
    assert provider.prompts == [], "no model is asked for an answer"


@clause("MSG-7")
@needs("client.models", "provider.chat")
def test_the_sdk_lists_the_models(router):
    with router.anthropic_sdk() as sdk:
        listed = [model.id for model in sdk.models.list(limit=1)]

    assert listed.count(router.model()) == 1, "the pages hold the configured model once"
