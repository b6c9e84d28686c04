"""What a client is told of a provider that fails in a rare way, or whose address holds secrets."""

from dataclasses import replace

from woollama_fixtures import STALL, Response, json_response, refuses, says
from woollama_fixtures.provider import succeeds

from ...oracle.configs import CLOSED, FAKES, NEEDS, VARIABLES, Files
from ...oracle.play.stage import stage_of
from .. import clause, configured, each, needs
from ..daemon.setups import reloadable
from ..messages import HI
from .test_effects import HEADERS, WITH_A_SERVER

pytestmark = [configured(reloadable), needs(*NEEDS)]

PLAIN = {"base_url": f"${{{FAKES}}}/a/v1"}
KEYED, KEY = PLAIN | {"api_key_env": "FIRST_KEY"}, VARIABLES["FIRST_KEY"]
ENDPOINTS = {
    "chat/completions": {"messages": HI},
    "responses": {"input": "hi", "store": False},
    "messages": {"messages": HI, "max_tokens": 9},
    "messages/count_tokens": {"messages": HI},
    "embeddings": {"input": "hi"},
    "images/generations": {"prompt": "hi"},
}
STREAMING = ("chat/completions", "responses", "messages")
EVERY_DIALECT = {"dialect": ["chat", "responses", "messages"]}


def ask_everywhere(router, model):
    """Ask a model on each endpoint, whole and if possible streamed. Return the replies by a name for each."""
    bodies = {name: {"model": model, **fields} for name, fields in ENDPOINTS.items()}
    bodies |= {f"{name} streamed": bodies[name] | {"stream": True} for name in STREAMING}
    headers = {"anthropic-version": "2023-06-01"}
    return {
        name: router.post(f"/v1/{name.split()[0]}", body, headers=headers if "messages" in name else None)
        for name, body in bodies.items()
    }


@clause("FALL-14")
@each("dialect", responses="responses", messages="messages")
def test_a_provider_that_was_never_reached_has_run_no_tool(sandbox, router, provider, dialect):
    away = {"base_url": f"${{{CLOSED}}}/v1", "dialect": dialect, "fallbacks": {"m": ["a/m"]}}
    stage_of(sandbox).lend(Files({"away": away, "a": PLAIN | {"dialect": dialect}}), router)
    provider.always(says("ok"))

    reply = router.post(f"/v1/{dialect}", {"model": "away/m", **WITH_A_SERVER[dialect]}, headers=HEADERS)

    assert reply.status == 200, "the fallback answers"


@clause("ERR-11")
def test_each_secret_of_an_address_is_kept_from_the_client(sandbox, router, provider):
    url = provider.base_url("a").replace("://", "://user:pass-1@") + "?first=s3cr&second=other-2&version=v12"
    stage_of(sandbox).lend(Files({"a": {"base_url": url}}), router)
    provider.always(refuses(400, "got pass-1 s3cr other-2 v12"))

    words = router.chat("a/m").error["message"].split()

    kept = [word for word in ("got", "pass-1", "s3cr", "other-2", "v12") if word in words]
    assert kept == ["got", "v12"], "only a value that is too short to be a secret stays"


@clause("FIT-18")
def test_a_header_that_is_not_plain_text_is_left_out(sandbox, router, provider):
    stage_of(sandbox).lend(Files({"a": PLAIN}), router)
    headers = {"x-request-id": "r1", "x-ratelimit-a": "café", "x-ratelimit-b": "a\tb"}
    provider.always(json_response({"error": {"message": "E1"}}, 400, headers))

    reply = router.chat("a/m")

    assert reply.status == 400, "the status is the provider's"
    assert [name for name in headers if name in reply.headers] == ["x-request-id"]


@clause("FIT-31")
def test_a_cause_that_the_message_holds_is_not_repeated(sandbox, router, provider):
    stage_of(sandbox).lend(Files({"a": PLAIN}), router)
    provider.always(json_response({"error": {"message": "it said E1", "metadata": {"raw": "E1"}}}, 400))

    assert router.chat("a/m").error["message"] == "it said E1"


@clause("FIT-24")
def test_only_a_2xx_holds_an_answer(sandbox, router, provider):
    stage_of(sandbox).lend(Files({"a": PLAIN}), router)
    told = {}

    for status in (299, 300, 399):
        provider.always(
            lambda request, status=status: replace(provider.render(says("ok"), request), status=status)
        )
        told[status] = router.chat("a/m").status

    assert told == {299: 200, 300: 502, 399: 502}


@clause("ROUTE-12")
def test_each_endpoint_refuses_a_model_that_cannot_be_asked(sandbox, router, provider):
    stage_of(sandbox).lend(
        Files({"a": PLAIN | EVERY_DIALECT, "locked": PLAIN | {"api_key_env": "BLANK"}}), router
    )
    provider.always(succeeds)
    statuses = dict.fromkeys(["nobody/m", "a", "a/", "locked/m", 7], (400,)) | {
        "woollama/nothing": (400, 404)
    }

    wrong = [
        (model, name, reply.status)
        for model, allowed in statuses.items()
        for name, reply in ask_everywhere(router, model).items()
        if reply.status not in allowed
    ]

    assert wrong == [], "each is the client's mistake"
    assert provider.requests == [], "no provider is asked"


@clause("FIT-18")
@each("status", an_answer=200, an_error=429)
def test_each_endpoint_relays_the_providers_advice_without_its_key(sandbox, router, provider, status):
    stage_of(sandbox).lend(Files({"a": KEYED | EVERY_DIALECT}), router)
    advice = {"x-request-id": "r1"} | (
        {"retry-after-ms": "7", "x-should-retry": "false"} if status > 200 else {}
    )

    def answer(request):
        plain = json_response({"input_tokens": 9}) if "count" in request.path else succeeds
        made = provider.render(plain if status == 200 else refuses(status, "E1"), request)
        return replace(made, headers={**made.headers, **advice, "x-ratelimit-key": KEY})

    provider.always(answer)

    for name, reply in ask_everywhere(router, "a/m").items():
        assert reply.status == status, f"{name} has the provider's status"
        assert {each: reply.headers.get(each) for each in advice} == advice, f"{name} has its headers"
        assert KEY not in str(reply.headers.raw), f"{name} withholds the key"


@clause("ERR-11")
def test_a_key_is_withheld_from_a_broken_stream_and_from_a_devices_error(sandbox, router, provider):
    stage_of(sandbox).lend(Files({"a": KEYED}), router)
    provider.always(says("par", f'data: {{"error": {{"message": "{KEY}"}}}}\n\n'.encode()))
    replies = [router.chat("a/m", stream=True), router.respond("a/m", stream=True, store=False)]
    # The fake answers a POST to any address, so here it stands for a device's list.
    call = {"url": "{base}/state", "method": "POST"}
    protocols = {
        "own": {"kind": "rest", "endpoints": {"running": call | {"path": ""}, "start": call, "stop": call}}
    }
    pooled = KEYED | {"management_url": f"${{{FAKES}}}/quoting", "management_protocol": "own"}
    stage_of(sandbox).lend(Files({"a": pooled}, protocols), router)
    provider.always(Response(f"{KEY} is not valid".encode(), 401))
    replies.append(router.chat("a/m"))

    assert [reply.result.failed for reply in replies] == [True] * 3, "each request fails"
    assert [KEY.encode() in reply.body for reply in replies] == [False] * 3, "no reply holds the key"


@clause("HARD-14")
def test_silence_in_the_middle_of_a_reply_is_a_timeout(sandbox, router, provider):
    hasty = PLAIN | {"timeout": 0.05, "fallbacks": {"chained": ["patient/other"]}}
    stage_of(sandbox).lend(Files({"a": hasty, "patient": PLAIN}), router)

    def answer(request):
        if request.json["model"] == "other":
            return says("ok")
        return says("par", STALL) if request.json.get("stream") else Response([b'{"id": ', STALL])

    provider.always(answer)
    whole = [router.chat("a/m", wait=False), router.respond("a/m", store=False, wait=False)]
    streams = [router.chat("a/m", stream=True, wait=False), router.respond("a/m", stream=True, wait=False)]
    chained = router.chat("a/chained", wait=False)
    provider.wait_for_requests(6)  # Otherwise one that the router has given up could land in the next case.

    assert [reply.status for reply in whole] == [504] * 2, "a whole reply is a timeout"
    assert [reply.result.failed for reply in streams] == [True] * 2, "a stream ends in an error"
    assert chained.text == "ok", "a fallback answers if the client has had nothing"
