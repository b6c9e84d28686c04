"""When a router sends a request to its provider a second time, and what it remembers of that."""

from woollama_fixtures import refuses, says

from ...oracle.data import at
from ...routes import Route
from .. import clause, needs
from ..messages import HI, image_part, text_part, user
from ..streams import NO_REPLY
from . import on

pytestmark = needs("woollama.config", "extras.hardening")

THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}, "max_tokens": 9000}
NO_THINKING = "Reasoning is not enabled for this model"
OTHER_NAME = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."


def at_most(limit):
    return f"max_tokens is too large: 9000. This model supports at most {limit} completion tokens."


def settings_of(request):
    return tuple(map(request.json.get, ("reasoning_effort", "max_tokens", "max_completion_tokens")))


def complaining(complaints):
    """Script a provider that makes the first of these complaints that is true of a request."""

    def answer(request):
        effort, older, newer = settings_of(request)
        is_true = {NO_THINKING: effort, at_most(8000): (older or newer or 0) > 8000, OTHER_NAME: older}
        for status, words in zip((400, 422, 400), complaints, strict=True):
            if is_true[words]:
                return refuses(status, words)
        return says("ok")

    return answer


@clause("FIT-43")
@on([Route("messages", "chat")])
def test_corrections_add_up_and_do_not_outlast_their_request(route, provider):
    first_tries = []

    for complaints in [NO_THINKING, at_most(8000), OTHER_NAME], [OTHER_NAME, at_most(8000), NO_THINKING]:
        before = len(provider.requests)
        provider.always(complaining(complaints))

        assert route.post(route.body() | THINKING).result.text == "ok", "the model answers"
        tries = [settings_of(request) for request in provider.requests[before:]]
        assert tries[0] in [("low", 9000, None), ("low", None, 9000)], "it is first asked as the client asks"
        assert tries[-1] == (None, None, 8000), "it is last asked with each correction"
        assert len(tries) == len(set(tries)), "no refused request is repeated"
        first_tries.append(tries[0])

    assert first_tries[1] == first_tries[0], "the next request begins without the corrections"


@clause("FIT-43")
@on([Route("messages", "chat")])
def test_a_refusal_that_no_correction_can_mend_is_passed_on(route, router, provider):
    expected = {
        (400, NO_THINKING): 2,
        (400, OTHER_NAME): 2,
        (400, at_most(8999)): 2,
        (400, at_most(9000)): 1,
        (400, at_most(0)): 1,
        (400, "m-thinking takes no images"): 1,
        (403, NO_THINKING): 1,
        (500, at_most(8000)): 1,
    }
    asked = {}

    for status, words in expected:
        before = len(provider.requests)
        provider.always(refuses(status, words))
        reply = route.post(route.body() | THINKING | {"model": router.model("chat", "m-thinking")})
        assert reply.status == status, "the client gets the refusal"
        asked[status, words] = len(provider.requests) - before

    if "max_tokens" not in provider.requests[0].json:
        # A router that begins with the newer name has no name to correct.
        expected[400, OTHER_NAME] = 1
    assert asked == expected, "each correction is tried once, and only where it may help"


@clause("FIT-43")
@on([Route("responses", "chat"), Route("chat", "messages")])
def test_an_effort_that_the_client_chose_is_not_given_up(route, provider):
    provider.script(refuses(400, NO_THINKING), says("ok"))

    assert route.post(route.body() | {"reasoning": {"effort": "low"}}).status == 400


@clause("FIT-43")
@on([Route("responses", "responses"), Route("messages", "messages")])
def test_a_request_that_may_leave_something_behind_is_sent_once(route, provider):
    lasting = {
        "responses": [
            {},
            {"store": True},
            {"store": False, "tools": [{"type": "web_search"}]},
            {"store": False, "tools": [{"type": "function", "name": "f"}, {"type": "web_search"}]},
        ],
        "messages": [{"container": "container_1"}],
    }
    plain = {name: value for name, value in route.body().items() if name != "store"}
    harmless = plain | ({"store": False} if route.route.client == "responses" else {})

    for fields in lasting[route.route.client]:
        provider.script(says("ok"), NO_REPLY)
        route.post(harmless)  # This leaves a connection open, whose loss could pass for an idle one's.
        before = len(provider.requests)

        assert route.post(plain | fields).result.failed, "the client is told of the failure"
        assert len(provider.requests) == before + 1, "the provider is asked once"


TOO_LONG = refuses(400, "the input length exceeds the context length")


def sizes_tried(router, provider, model, needed, messages=HI, **fields):
    """Ask a model that refuses any context below `needed`, and list the sizes in which it was asked."""

    def size_of(request):
        return at(request.json, ["options", "num_ctx"]) or 0

    before = len(provider.requests)
    provider.always(lambda request: says("ok") if size_of(request) >= needed else TOO_LONG)
    router.chat(f"ollama/{model}", messages, keep_alive="5m", **fields)
    return list(map(size_of, provider.requests[before:]))


@clause("FIT-42")
@needs("provider.ollama", "extras.ollama")
def test_a_context_grows_for_one_model_and_only_if_that_helps(router, provider):
    def sizes(*arguments, **fields):
        return sizes_tried(router, provider, *arguments, **fields)

    assert sizes("growing", 16384) == [0, 8192, 16384], "the size doubles until the prompt fits"
    assert sizes("growing", 0) == [16384], "the model keeps its size"
    assert sizes("growing:2", 0) == [0], "another model does not get it"
    assert sizes("growing", 32768) == [16384, 32768], "it grows on from there"
    assert sizes("growing", 10**6) == [32768, 65536], "it stops at 65,536"
    assert sizes("growing", 10**6, options={"num_ctx": 512}) == [512], "a client's own size is not raised"
    assert sizes("growing", 0) == [32768], "the last size that helped is kept"


@clause("FIT-42")
@needs("provider.ollama", "extras.ollama")
def test_texts_and_tools_take_room_in_the_context_and_images_do_not(router, provider):
    filler = "word " * 2600
    tools = [{"type": "function", "function": {"name": "f", "description": filler}}]
    image = [user([text_part("hi"), image_part(f"data:image/png;base64,{'QUJD' * 3300}")])]

    assert sizes_tried(router, provider, "with-text", 1, [user(filler)]) == [0, 16384]
    assert sizes_tried(router, provider, "with-tools", 1, tools=tools) == [0, 16384]
    assert sizes_tried(router, provider, "with-an-image", 1, image) == [0, 8192]


@clause("CUT-3")
@needs("provider.ollama", "extras.ollama")
def test_a_chat_request_leaves_v1_only_for_a_field_that_asks_for_something(router, provider):
    provider.always(says("ok"))
    tools = {"tools": [{"type": "function", "function": {"name": "f"}}]}
    idle = [
        {"options": {"num_ctx": None}, "logit_bias": {}, "think": None},
        tools | {"tool_choice": "auto", "parallel_tool_calls": True},
        {"tools": [], "tool_choice": "none", "parallel_tool_calls": False},
    ]
    asking = [
        {"options": {"num_ctx": None, "seed": 0}},
        tools | {"tool_choice": "none", "parallel_tool_calls": True},
        tools | {"tool_choice": "auto", "parallel_tool_calls": False},
        *({name: False} for name in ("think", "shift", "truncate")),
        *({name: 0} for name in ("keep_alive", "min_p", "num_keep", "repeat_last_n", "top_k")),
        *({name: 1} for name in ("num_ctx", "num_predict", "repeat_penalty", "typical_p")),
        {"format": "json"},
    ]

    for fields in [*idle, *asking]:
        assert router.chat("ollama/m", **fields).text == "ok", "the request is served"

    is_native = [request.path == "/api/chat" for request in provider.requests]
    assert is_native == [False] * len(idle) + [True] * len(asking)
