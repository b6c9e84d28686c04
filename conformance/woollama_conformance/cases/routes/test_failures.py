"""A failure is seen as one. Each case first shows that the route works."""

import json

from woollama_fixtures import CLOSE, END, Fault, json_response, refuses, says

from ...routes.properties import (
    a_cut_is_no_success,
    a_fault_becomes_an_error,
    error_event_arrives,
    error_status_arrives,
    no_finish_beside_an_error,
    nonsense_is_no_success,
    says_in_its_error,
)
from .. import clause, needs, whole_and_streamed
from ..streams import CUTS, EARLY_ENDS, NONSENSE
from . import EACH_CLIENT, EACH_SIDE, RELAYS, on

UNKNOWN_MODELS = {"unknown_provider": "nowhere/m", "no_provider": "nothing", "empty": ""}
TRANSLATING = [route for route in EACH_SIDE if not route.may_relay]


def encoded(body):
    return json.dumps(body).encode()


@clause("ERR-2")
@on(
    EACH_CLIENT,
    "spoil",
    empty=lambda body: b"",
    cut_off=lambda body: encoded(body)[:-9],
    not_utf8=lambda body: encoded(body).replace(b'",', b'\xff",', 1),
    an_array=lambda body: b"[]",
    no_model=lambda body: encoded({name: body[name] for name in body if name != "model"}),
    null_model=lambda body: encoded(body | {"model": None}),
    numeric_model=lambda body: encoded(body | {"model": 7}),
)
@needs("provider.isolated")
def test_a_malformed_request_is_the_clients_fault(route, router, spoil):
    route.prove()

    reply = router.post(route.dialect.path, content=spoil(route.body()), headers=route.dialect.headers)

    assert reply.status in range(400, 500), "the status blames the client"


def ask_for(model, route, router, provider):
    """Ask for a model that the provider, like a real one, does not have."""
    route.prove()
    provider.always(
        lambda request: refuses(404, "no such model") if request.json["model"] == model else says("ok")
    )
    return router.post(route.dialect.path, route.body() | {"model": model}, headers=route.dialect.headers)


@clause("ERR-3")
@on(EACH_CLIENT, "model", **UNKNOWN_MODELS)
@needs("provider.isolated")
def test_no_other_model_answers_for_an_unknown_one(route, router, provider, model):
    assert ask_for(model, route, router, provider).status in range(400, 500), "the status blames the client"


@clause("ERR-18")
@on(EACH_CLIENT, "model", **UNKNOWN_MODELS)
@needs("provider.isolated")
def test_an_unknown_model_goes_nowhere(route, router, provider, model):
    ask_for(model, route, router, provider)

    assert [request.path for request in provider.requests] == [], "no provider is sent the prompt"


@clause("ERR-4")
@on(
    EACH_SIDE,
    "status",
    bad_request=400,
    unauthorised=401,
    not_found=404,
    rate_limit=429,
    error=500,
    overloaded=503,
)
def test_a_providers_error_keeps_its_status_and_message(route, status):
    route.prove()

    trip = route.play(refuses(status, "E1 é"))

    error_status_arrives(trip)
    says_in_its_error(trip.outcome, "E1 é")


@clause("ERR-4")
@on(EACH_SIDE, "status", bad_request=400, error=500)
def test_a_providers_error_in_place_of_a_stream_keeps_them_too(route, status):
    route.prove()

    trip = route.play(refuses(status, "E1"), stream=True)

    error_status_arrives(trip)
    says_in_its_error(trip.outcome, "E1")


@clause("ERR-7")
@on(EACH_SIDE, "answer", **NONSENSE)
@whole_and_streamed
def test_a_200_that_is_no_answer_is_no_success(route, answer, stream):
    route.prove()

    nonsense_is_no_success(route.play(answer, stream=stream))


@clause("ERR-7")
@on(
    [route for route in TRANSLATING if route.provider == "chat"],
    "body",
    no_choices={"id": "c"},
    an_empty_list={"id": "c", "choices": []},
)
def test_a_reply_without_a_choice_is_no_success(route, body):
    route.prove()

    nonsense_is_no_success(route.play(json_response(body)))


@clause("ERR-8")
@on(EACH_SIDE, "turn", **CUTS, **EARLY_ENDS)
def test_a_stream_that_breaks_off_is_no_success(route, turn):
    route.prove()

    a_cut_is_no_success(route.play(turn, stream=True))


@clause("ERR-8")
@on(EACH_SIDE, "turn", close=says("par", CLOSE), clean_end=says("par", END))
def test_half_a_whole_reply_is_no_success(route, turn):
    route.prove()

    a_cut_is_no_success(route.play(turn))


@clause("ERR-9")
@on(RELAYS, "answer", **EARLY_ENDS, **NONSENSE)
@whole_and_streamed
def test_a_providers_own_fault_becomes_an_error(route, answer, stream):
    route.prove()

    a_fault_becomes_an_error(route.play(answer, stream=stream))


@clause("ERR-16")
@on(EACH_SIDE)
def test_an_error_event_keeps_its_message(route):
    route.prove()

    error_event_arrives(route.play(says("par", Fault("E1")), stream=True))


@clause("ERR-17")
@on(EACH_SIDE, "turn", close=CUTS["close"], error_event=CUTS["error_event"])
def test_a_failed_stream_has_no_finish_reason(route, turn):
    route.prove()

    no_finish_beside_an_error(route.play(turn, stream=True))
