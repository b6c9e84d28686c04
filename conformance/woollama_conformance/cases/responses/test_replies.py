"""The shape of a response, and the order of its events."""

from woollama_fixtures import Fault, says

from .. import clause, each
from ..streams import CUTS, TEXT, completion


@clause("RESP-1")
def test_a_whole_response(router, provider, model, golden):
    provider.script(says(*TEXT))

    assert router.respond(model).transcript == golden


@clause("RESP-1")
def test_each_response_has_its_own_id(router, provider, model):
    def answer(request):
        """Give each completion its own id, as a real provider does. A gateway may use that id."""
        own = completion({"message": {"role": "assistant", "content": "ok"}}, id=f"c{len(provider.requests)}")
        return own if request.path.endswith("/chat/completions") else says("ok")

    provider.always(answer)

    assert len({router.respond(model).id for _ in range(2)}) == 2, "two responses have two ids"


@clause("RESP-2")
def test_events_are_named_for_their_type(router, provider, model):
    provider.script(says("a", "b"))

    reply = router.respond(model, stream=True)

    assert reply.text == "ab", "the client gets the model's text"
    assert {event.name for event in reply.events} - {""} <= set(reply.kinds), "each event's name is a type"


@clause("RESP-3")
def test_the_events_of_a_text_answer(router, provider, model, golden):
    provider.script(says("Hel", "lo."))

    assert router.respond(model, stream=True).transcript == golden


@clause("RESP-4")
def test_sequence_numbers_rise(router, provider, model):
    provider.script(says(*"abcdefghijkl"))

    reply = router.respond(model, stream=True)

    numbers = [event.json.get("sequence_number", 0) for event in reply.events if event.json]
    assert reply.text == "abcdefghijkl", "the client gets the text"
    assert numbers == sorted(set(numbers)), "each number is greater than the one before"


@clause("RESP-5")
def test_ids_hold_while_the_providers_change(router, provider, model):
    provider.script(says("a", "b").styled(fresh_ids=True))

    reply = router.respond(model, stream=True)

    named = {event.json["item_id"] for event in reply.events if "item_id" in (event.json or ())}
    assert len(named | {item["id"] for item in reply.response["output"]}) == 1, (
        "the message has one id throughout"
    )


@clause("RESP-6")
def test_a_failed_stream_is_not_also_completed(route, provider):
    route.prove()
    provider.always(CUTS["close"])

    assert route.send(stream=True).ending == "failure", "the stream ends in an error, and in nothing else"


@clause("RESP-6")
def test_a_cut_answer_ends_in_its_own_event(router, provider, model):
    provider.script(says("par", finish="length"))

    reply = router.respond(model, stream=True)

    assert reply.kinds[-1:] == [f"response.{reply.response['status']}"], "the last event names the status"


@clause("RESP-7")
def test_the_deltas_are_the_finished_text(router, provider, model):
    provider.script(says(" a", "\n\n", "é "))

    reply = router.respond(model, stream=True)

    assert reply.text_so_far != "", "the text comes in deltas"
    assert reply.text_so_far == reply.text, "the deltas, joined, are the text of the last response"


@clause("RESP-28")
@each("fields", compatible={"model": "fake/m"}, native={"model": "ollama/m", "options": {"num_ctx": 8192}})
def test_a_failure_midway_is_the_last_event(router, provider, fields):
    provider.always(says("par", Fault("E1")))

    reply = router.respond(stream=True, **fields)

    assert reply.kinds[-1:] == ["response.failed"], "the last event says that the response failed"
    assert reply.text_so_far == "par", "the text before the failure arrives"
    assert "E1" in reply.failure, "the last event holds the cause"


@clause("RESP-23")
def test_the_sdk_reads_a_whole_response(router, provider, model):
    provider.script(says("ok"))

    with router.sdk() as sdk:
        response = sdk.responses.create(model=model, input="hi")

    assert response.status == "completed", "the response is complete"
    assert response.output_text == "ok", "the SDK finds the text"


@clause("RESP-23")
def test_the_sdks_stream_helper_reads_a_response(router, provider, model):
    provider.script(says("o", "k"))

    with router.sdk() as sdk, sdk.responses.stream(model=model, input="hi") as stream:
        response = stream.get_final_response()

    assert response.output_text == "ok", "the SDK finds the text"


@clause("RESP-31")
def test_the_sdks_snapshot_is_the_text_so_far(router, provider, model):
    provider.script(says("o", "k"))

    with router.sdk() as sdk, sdk.responses.stream(model=model, input="hi") as stream:
        snapshots = [event.snapshot for event in stream if event.type == "response.output_text.delta"]

    assert snapshots[-1:] == ["ok"], "the snapshot is the text so far"


@clause("RESP-31")
def test_a_response_that_has_begun_is_in_progress(router, provider, model):
    provider.script(says("ok"))

    first = router.respond(model, stream=True).events[0].json

    assert first["response"].get("status") == "in_progress", "the first event's response is in progress"
