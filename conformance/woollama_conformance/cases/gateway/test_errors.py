"""Failures in the words of the chat dialect. Each case first shows that the route works."""

from contextlib import suppress

from woollama_fixtures import CLOSE, RESET, Fault, Response, json_response, refuses, says

from ...client import Hung
from ...target import KEY
from .. import clause, each, needs, whole_and_streamed
from ..messages import CHAT
from ..streams import CUTS, NO_REPLY


@clause("ERR-1")
@needs("provider.isolated")
def test_a_refusal_is_an_error_object(route, router):
    route.prove()

    assert router.chat("nowhere/m").error["message"] != "", "the error has a message"


@clause("ERR-1")
def test_malformed_json_gets_an_error_object(route, router):
    route.prove()

    assert router.post(CHAT, content=b"{").error["message"] != "", "the error has a message"


@clause("ERR-1")
def test_a_broken_provider_gets_an_error_object(route, provider):
    route.prove()
    provider.always(NO_REPLY)

    assert route.send().error["message"] != "", "the error has a message"


@clause("ERR-15")
@each("status", unauthorised=401, error=500, overloaded=503)
@whole_and_streamed
def test_a_refusal_keeps_its_exact_status(route, provider, status, stream):
    route.prove()
    provider.always(refuses(status, "E1"))

    assert route.send(stream=stream).status == status, "the status is the provider's"


@clause("ERR-5")
@whole_and_streamed
def test_retry_after_is_kept(route, provider, stream):
    route.prove()
    provider.always(refuses(429, "slow down", {"retry-after": "7"}))

    assert route.send(stream=stream).headers.get("retry-after") == "7", "Retry-After is the provider's"


@clause("ERR-6")
@each("ending", reset=RESET, close=CLOSE)
@whole_and_streamed
def test_a_provider_that_disconnects_is_a_server_error(route, provider, ending, stream):
    route.prove()
    provider.always(Response(before=[ending]))

    assert route.send(stream=stream).status in range(500, 600), "the status is a server error"


@clause("ERR-10")
def test_the_key_is_in_no_reply_and_no_log(target, provider):
    router = target.start()
    provider.script(says("ok"), refuses(400, "E1"))
    provider.always(NO_REPLY)

    replies = [router.chat(router.model()) for _ in range(3)] + [router.get("/v1/models")]
    router.process.end()

    assert replies[0].text == "ok", "the first request is answered"
    leaks = [reply.summary for reply in replies if KEY in f"{reply.headers.raw}{reply.body}"]
    assert leaks == [], "no reply holds the provider's key"
    assert KEY not in router.process.output, "the log does not hold the provider's key"


@clause("ERR-11")
@each(
    "answer",
    in_a_message=refuses(401, f"Incorrect API key provided: {KEY}"),
    in_a_header=refuses(401, "Incorrect API key", {"x-received-key": KEY}),
    in_an_error_event=says("par", Fault(f"The key {KEY} was revoked")),
)
def test_an_echoed_key_is_withheld(route, provider, answer):
    route.prove()
    provider.always(answer)

    reply = route.send(stream=True)

    assert KEY not in reply.body.decode(errors="replace"), "the reply does not hold the provider's key"
    assert [name for name, value in reply.headers.items() if KEY in value] == [], "no header holds it"


@clause("ERR-12")
def test_an_unknown_path_is_not_found(route, router):
    route.prove()

    assert router.get("/v1/no-such-route").status == 404, "the status is Not Found"


@clause("ERR-19")
@needs("client.models")
def test_a_wrong_method_is_not_allowed(router):
    assert router.get("/v1/models").status == 200, "the path is served"
    assert router.delete("/v1/models").status == 405, "the status is Method Not Allowed"


@clause("ERR-13")
@each(
    "answer",
    plain_text=Response(b"E1", 503, {"content-type": "text/plain"}),
    a_bare_string=json_response({"error": "E1"}, 503),
    a_detail=json_response({"detail": "E1"}, 503),
)
@whole_and_streamed
def test_a_failure_of_another_shape_keeps_its_status_and_text(route, provider, answer, stream):
    route.prove()
    provider.always(answer)

    reply = route.send(stream=stream)

    assert reply.status == 503, "the status is the provider's"
    assert "E1" in reply.error["message"], "the error's message holds the provider's text"


@clause("ERR-14")
@each("answer", **CUTS)
def test_the_request_after_a_failure_is_served(route, provider, answer):
    provider.always(answer)
    with suppress(Hung):  # How the failed request ends is the subject of other clauses.
        route.send(stream=True)
    provider.always(says("ok"))

    assert route.send(stream=True).text == "ok", "the next request is answered"


@clause("ERR-14")
def test_a_provider_may_close_an_idle_connection(route, router, provider):
    provider.always(says("ok"))
    route.send()
    provider.drop_connections()
    router.get("/v1/models")

    assert route.send().text == "ok", "the next request is answered"
