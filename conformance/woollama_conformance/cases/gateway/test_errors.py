from woollama_fixtures import CLOSE, END, RESET, Fault, Response, json_response, refuses, says

from ...target import KEY
from .. import clause, each, whole_and_streamed
from ..messages import CHAT
from ..streams import CUTS, EARLY_ENDS, NO_REPLY, NONSENSE

MESSAGES = b'"messages": [{"role": "user", "content": "hi"}]'
SERVER_ERRORS = range(500, 600)

malformed = each(
    "body",
    empty=b"",
    cut_off=b'{"model": "fake/m", "messa',
    not_utf8=b'{"model": "fake/m\xff", ' + MESSAGES + b"}",
    an_array=b"[]",
    no_model=b"{" + MESSAGES + b"}",
    null_model=b'{"model": null, ' + MESSAGES + b"}",
    numeric_model=b'{"model": 7, ' + MESSAGES + b"}",
)


@clause("ERR-1")
def test_a_refusal_is_an_error_object(router):
    assert router.chat("nowhere/m").error["message"] != ""


@clause("ERR-1")
def test_malformed_json_gets_an_error_object(router):
    assert router.post(CHAT, content=b"{").error["message"] != ""


@clause("ERR-1")
def test_a_broken_provider_gets_an_error_object(router, provider):
    provider.always(NO_REPLY)

    assert router.chat("fake/m").error["message"] != ""


@clause("ERR-2")
@malformed
def test_a_malformed_request_is_the_clients_fault(router, body):
    assert router.post(CHAT, content=body).status in range(400, 500)


@clause("ERR-3")
@each("model", unknown_provider="nowhere/m", no_provider="nothing", empty="")
def test_an_unknown_model_goes_nowhere(router, provider, model):
    reply = router.chat(model)

    assert reply.status in range(400, 500)
    assert provider.requests == []


@clause("ERR-3")
def test_embeddings_of_an_unknown_model_go_nowhere(router, provider):
    assert router.post("/v1/embeddings", {"model": "nowhere/m", "input": "a"}).status in range(400, 500)
    assert provider.requests == []


@clause("ERR-4")
@each(
    "status, allowed",
    bad_request=(400, [400]),
    # The key is the router's own, so it may take the blame.
    unauthorised=(401, range(400, 600)),
    not_found=(404, [404]),
    rate_limit=(429, [429]),
    error=(500, SERVER_ERRORS),
    overloaded=(503, SERVER_ERRORS),
)
def test_a_refusal_keeps_its_status_and_message(router, provider, status, allowed):
    provider.always(refuses(status, "E1 é"))

    reply = router.chat("fake/m")

    assert reply.status in allowed
    assert "E1 é" in reply.error["message"]


@clause("ERR-4")
@each("status, allowed", bad_request=(400, [400]), error=(500, SERVER_ERRORS))
def test_a_refused_stream_is_a_plain_http_error(router, provider, status, allowed):
    provider.always(refuses(status, "E1"))

    reply = router.chat("fake/m", stream=True)

    assert reply.status in allowed
    assert "E1" in reply.error["message"]


@clause("ERR-15")
@each("status", unauthorised=401, error=500, overloaded=503)
@whole_and_streamed
def test_a_refusal_keeps_its_exact_status(router, provider, status, stream):
    provider.always(refuses(status, "E1"))

    assert router.chat("fake/m", stream=stream).status == status


@clause("ERR-5")
@whole_and_streamed
def test_retry_after_is_kept(router, provider, stream):
    provider.always(refuses(429, "slow down", {"retry-after": "7"}))

    reply = router.chat("fake/m", stream=stream)

    assert (reply.status, reply.headers.get("retry-after")) == (429, "7")


@clause("ERR-6")
@each("ending", reset=RESET, close=CLOSE)
@whole_and_streamed
def test_a_provider_that_hangs_up_unasked_is_a_server_error(router, provider, ending, stream):
    provider.always(Response(before=[ending]))

    assert router.chat("fake/m", stream=stream).status in SERVER_ERRORS


@clause("ERR-7")
@each("answer", **NONSENSE)
@whole_and_streamed
def test_a_200_that_is_no_answer_is_a_failure(router, provider, answer, stream):
    provider.always(answer)

    assert router.chat("fake/m", stream=stream).ending == "failure"


@clause("ERR-7")
@each("ending", closed=CLOSE, ended=END)
def test_half_a_whole_reply_is_a_failure(router, provider, ending):
    provider.always(says("par", ending))

    assert router.chat("fake/m").ending == "failure"


@clause("ERR-8")
@each("answer", **CUTS)
def test_a_stream_that_fails_midway_is_seen_to_fail(router, provider, answer):
    provider.always(answer)

    reply = router.chat("fake/m", stream=True)

    assert reply.ending == "failure"


@clause("ERR-16")
def test_an_error_event_keeps_its_message(router, provider):
    provider.always(says("par", Fault("E1")))

    assert "E1" in router.chat("fake/m", stream=True).failure


@clause("ERR-8")
def test_no_finish_reason_is_invented(router, provider):
    provider.always(says("par", END))

    reply = router.chat("fake/m", stream=True)

    assert reply.finishes == []
    assert provider.requests != []


@clause("ERR-9")
@each("answer", **EARLY_ENDS)
def test_a_stream_that_just_stops_is_seen_to_fail(router, provider, answer):
    provider.always(answer)

    assert router.chat("fake/m", stream=True).ending == "failure"


@clause("ERR-10")
def test_the_key_is_in_no_reply_and_no_log(target, provider):
    router = target.start()
    provider.script(says("ok"), refuses(400, "E1"))
    provider.always(NO_REPLY)

    replies = [router.chat("fake/m") for _ in range(3)] + [router.get("/v1/models")]
    router.process.end()

    assert replies[0].text == "ok"
    assert [reply.summary for reply in replies if KEY in f"{reply.headers.raw}{reply.body}"] == []
    assert KEY not in router.process.output


@clause("ERR-11")
@each(
    "answer",
    in_a_message=refuses(401, f"Incorrect API key provided: {KEY}"),
    in_a_header=refuses(401, "Incorrect API key", {"x-received-key": KEY}),
    in_an_error_event=says("par", Fault(f"The key {KEY} was revoked")),
)
def test_an_echoed_key_is_withheld(router, provider, answer):
    provider.always(answer)

    reply = router.chat("fake/m", stream=True)

    assert KEY not in reply.failure
    assert [name for name, value in reply.headers.items() if KEY in value] == []


@clause("ERR-12")
def test_an_unknown_path_is_not_found(router):
    assert router.get("/v1/no-such-route").status == 404


@clause("ERR-12")
def test_a_wrong_method_is_not_allowed(router):
    assert router.delete("/v1/models").status == 405


@clause("ERR-13")
@each(
    "answer",
    plain_text=Response(b"E1", 503, {"content-type": "text/plain"}),
    a_bare_string=json_response({"error": "E1"}, 503),
    a_detail=json_response({"detail": "E1"}, 503),
)
@whole_and_streamed
def test_a_failure_of_another_shape_keeps_its_status_and_text(router, provider, answer, stream):
    provider.always(answer)

    reply = router.chat("fake/m", stream=stream)

    assert reply.status == 503
    assert "E1" in reply.error["message"]


@clause("ERR-14")
@each("answer", **CUTS)
def test_the_request_after_a_failure_is_served(router, provider, answer):
    provider.always(answer)
    router.chat("fake/m", stream=True)
    provider.always(says("ok"))

    assert router.chat("fake/m", stream=True).text == "ok"


@clause("ERR-14")
def test_a_provider_may_close_an_idle_connection(router, provider):
    provider.always(says("ok"))
    router.chat("fake/m")
    provider.drop_connections()
    router.get("/v1/models")

    assert router.chat("fake/m").text == "ok"
