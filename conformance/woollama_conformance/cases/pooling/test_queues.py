"""Who gets a place, who waits and who is refused."""

import time

from woollama_fixtures import CLOSE, RESET, Gate, Pause, Response, refuses, says

from .. import clause, configured, each, whole_and_streamed
from . import let_it_queue, occupy, pooled

pytestmark = configured(pooled)


def is_told_to_come_back(reply):
    assert reply.status == 503, "the request is refused as overloaded"
    assert reply.headers.get("retry-after", "").isdecimal(), "Retry-After gives a number of seconds"


@clause("POOL-2")
@whole_and_streamed
def test_a_second_request_waits_for_the_first(router, provider, device, stream):
    provider.script(says("one", gate := Gate()))
    first = router.chat(device.model("a"), stream=stream, wait=False)
    provider.wait_for_requests(1)
    second = router.chat(device.model("a"), wait=False)
    let_it_queue(device, provider, second)

    gate.open()

    assert [first.text, second.text] == ["one", "ok"], "both are served"


@clause("POOL-4")
def test_a_busy_model_stays_loaded(router, provider, device):
    first, gate = occupy(router, provider, device.model("a"))
    second = router.chat(device.model("b"), wait=False)
    let_it_queue(device, provider, second)

    gate.open()

    assert first.text == "begun and ended", "the first answer is whole"
    if second.status != 200:
        is_told_to_come_back(second)


@clause("POOL-5")
@each(
    "answer, stream",
    refused=(refuses(400, "no"), False),
    failed=(refuses(500, "no"), True),
    reset=(Response(before=[RESET]), False),
    cut_off=(says("par", CLOSE), True),
)
def test_a_failure_frees_the_place(router, provider, device, answer, stream):
    provider.always(answer)
    router.chat(device.model("a"), stream=stream)
    assert "a" in device.asked, "the request reaches the model"
    provider.always(says("ok"))

    assert router.chat(device.model("a")).text == "ok", "the next request is served"


@clause("POOL-5")
def test_a_disconnect_frees_the_place(router, provider, device):
    first, _ = occupy(router, provider, device.model("a"))

    first.disconnect()

    assert router.chat(device.model("a")).text == "ok", "the next request is served"


@clause("POOL-8")
def test_each_loaded_model_has_its_own_places(router, provider, take):
    device = take("double")

    held = [occupy(router, provider, device.model(name)) for name in "aabb"]

    for reply, gate in held:
        gate.open()
        assert reply.text == "begun and ended", "all four are served"


@clause("POOL-9")
def test_a_full_queue_refuses_at_once(router, provider, take):
    device = take("short-queue")
    _, gate = occupy(router, provider, device.model("a"))
    later = [router.chat(device.model("a"), wait=False) for _ in range(2)]

    refused = provider.journal.wait_for("a refusal", lambda: next((r for r in later if r.ended), None))
    gate.open()

    is_told_to_come_back(refused)
    assert sorted(reply.status for reply in later) == [200, 503], "the one that fitted in the queue is served"


@clause("POOL-10")
@each("name", for_a_place="a", for_room="b")
def test_a_long_wait_is_given_up(router, provider, take, name):
    device = take("queue-timeout")
    first, gate = occupy(router, provider, device.model("a"))

    is_told_to_come_back(router.chat(device.model(name)))

    gate.open()
    assert first.text == "begun and ended", "the request that has its place is not timed out"


@clause("POOL-16")
def test_a_swap_waits_for_the_busy_model(router, provider, device):
    _, gate = occupy(router, provider, device.model("a"))
    second = router.chat(device.model("b"), wait=False)
    let_it_queue(device, provider, second)

    gate.open()

    assert second.status == 200, "the request is served once there is room"


@clause("POOL-16")
def test_a_burst_for_three_models_is_served(router, provider, device):
    provider.always(says("o", Pause(0.005), "k"))

    replies = [router.chat(device.model(name), stream=True, wait=False) for name in "abcabcabc"]

    assert [reply.status for reply in replies] == [200] * 9, "each request is served"
    assert {reply.text for reply in replies} == {"ok"}, "each answer is whole"


@clause("POOL-17")
def test_overlapping_requests_do_not_keep_a_swap_waiting(router, provider, take):
    device, gates = take("crowded"), [Gate() for _ in range(8)]
    provider.always(
        lambda request: (
            says("b") if request.json["model"] == "b" else says(gates[int(request.prompt.messages[-1].text)])
        )
    )
    router.chat(device.model("a"), "0", wait=False)
    provider.wait_for_requests(1)
    swap = router.chat(device.model("b"), wait=False)
    let_it_queue(device, provider, swap)

    # Each request for the loaded model is sent before the last one ends, so it is never idle by chance.
    for number in range(1, len(gates)):
        let_it_queue(device, provider, router.chat(device.model("a"), str(number), wait=False))
        gates[number - 1].open()
        if "b" in device.asked:
            break
    passed_it = device.asked.index("b") - 1 if "b" in device.asked else len(device.asked) - 1
    for gate in gates:
        gate.open()

    assert swap.status == 200, "the waiting request is served"
    assert passed_it < len(gates) - 2, "later requests for the loaded model are held back"


@clause("POOL-18")
def test_an_abandoned_request_leaves_the_queue(router, provider, device):
    first, gate = occupy(router, provider, device.model("a"))
    abandoned = router.chat(device.model("a"), "abandoned", wait=False)
    let_it_queue(device, provider, abandoned)
    abandoned.disconnect()
    time.sleep(0.5)  # A router may need a moment to notice, and nothing shows when it has.
    last = router.chat(device.model("a"), wait=False)
    let_it_queue(device, provider, last)

    gate.open()

    assert [first.status, last.status] == [200, 200], "the others are served"
    assert [text for prompt in provider.prompts for _, text in prompt.texts] == ["hi", "hi"], (
        "only they are sent"
    )


@clause("POOL-21")
@each("name", the_same_model="a", another_model="b")
def test_two_providers_of_one_device_wait_for_each_other(router, provider, take, name):
    device = take("shared")
    _, gate = occupy(router, provider, device.model("a"))
    second = router.chat(f"{device.name}-too/{name}", wait=False)
    let_it_queue(device, provider, second)
    meanwhile = list(device.asked)

    gate.open()

    assert meanwhile == ["a"], "the second provider's request waits"
    assert second.text == "ok", "it is served afterwards"
