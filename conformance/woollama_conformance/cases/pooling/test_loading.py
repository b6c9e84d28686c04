"""Which models are loaded and unloaded, under which names, and in which protocol."""

from woollama_fixtures import Response, json_response, refuses, says

from .. import clause, configured, each, needs, whole_and_streamed
from . import pooled

pytestmark = configured(pooled)


def ask_in_turn(router, device, *names):
    for name in names:
        assert router.chat(device.model(name)).text == "ok", "each request is served"


@clause("POOL-1")
@whole_and_streamed
def test_a_cold_model_is_loaded_first(router, device, stream):
    reply = router.chat(device.model("org/a"), stream=stream)

    assert reply.text == "ok", "the model's answer arrives"
    assert device.loaded == ["org/a"], "the model is loaded"


@clause("POOL-1")
def test_a_slow_load_is_waited_for(router, device):
    device.loads_at_once = False
    reply = router.chat(device.model("a"), wait=False)
    reply.wait_until(
        "a look at the list after the load", lambda: device.changes and device.calls[-1][0] == "list"
    )

    device.loads_at_once = True

    assert reply.text == "ok", "the model's answer arrives"


@clause("POOL-3")
def test_room_is_made_before_a_load(router, device):
    ask_in_turn(router, device, "a", "b", "a")

    assert device.loaded == ["a"], "only the last model is loaded"


@clause("POOL-3")
def test_a_model_that_somebody_else_loaded_counts(router, take):
    device = take("double")
    ask_in_turn(router, device, "a")
    device.loaded.append("theirs")

    ask_in_turn(router, device, "b")

    assert len(device.loaded) == 2, "the device holds `pool_max` models"


@clause("POOL-6")
def test_the_least_recently_used_model_goes(router, take):
    device = take("double")

    ask_in_turn(router, device, "a", "b", "a", "c")

    assert sorted(device.loaded) == ["a", "c"], "b, which was used longest ago, has made room"


@clause("POOL-7")
def test_nothing_is_unloaded_without_a_limit(router, take):
    device = take("roomy")

    ask_in_turn(router, device, "a", "b", "c")

    assert device.loaded == ["a", "b", "c"], "all three stay loaded"


@clause("POOL-11")
@each(
    "action, answer",
    list_fails=("list", json_response({"error": "down"}, 500)),
    list_is_no_json=("list", Response(b"<html>")),
    load_fails=("load", json_response({"error": "out of memory"}, 500)),
    unload_fails=("unload", json_response({"error": "locked"}, 409)),
)
def test_a_failed_management_call_fails_the_request(router, device, action, answer):
    ask_in_turn(router, device, "a")
    device.failing[action] = answer

    reply = router.chat(device.model("b"))

    assert reply.status in range(500, 600), "the status blames the server"
    assert device.asked == ["a"], "the model that could not be loaded is not asked"


@clause("POOL-12")
def test_requests_share_a_load(router, device):
    together = [router.chat(device.model("a"), wait=False) for _ in range(3)]
    assert [reply.text for reply in together] == ["ok"] * 3, "each request is served"
    ask_in_turn(router, device, "a")

    assert device.changes == ["load a"], "the model is loaded once"


@clause("POOL-13")
@whole_and_streamed
def test_an_alias_becomes_its_real_id(router, take, stream):
    device = take("named")

    assert router.chat(device.model("fast"), stream=stream).text == "ok", "the alias is served"
    assert device.asked == ["org/real"], "the device is asked for the real id"


@clause("POOL-14")
def test_default_loads_the_configured_model_on_an_empty_device(router, take):
    device = take("named")

    ask_in_turn(router, device, "default")

    assert device.asked == ["c"], "`virtual.default` is asked"


@clause("POOL-14")
def test_default_is_the_loaded_model(router, take):
    device = take("named")

    ask_in_turn(router, device, "b", "default")

    assert device.asked == ["b", "b"], "the loaded model is asked, and no other is loaded for it"


@clause("POOL-14")
def test_default_is_refused_when_it_stands_for_nothing(router, device):
    reply = router.chat(device.model("default"))

    assert reply.status == 400, "the request is refused"
    ask_in_turn(router, device, "a")
    assert device.changes == ["load a"], "nothing is loaded for it"


@clause("HARD-21")
@needs("pooling")
def test_a_default_that_stands_for_nothing_is_blamed_on_the_model(router, device):
    assert router.chat(device.model("default")).error.get("param") == "model"


@clause("POOL-15")
@each("kind", device="single", ollama="ollama", custom="custom")
def test_two_models_are_swapped(router, take, kind):
    device = take(kind)

    ask_in_turn(router, device, "a:1b", "b:1b")

    assert device.changes == ["load a:1b", "unload a:1b", "load b:1b"], "the device understands each call"


@clause("POOL-15")
def test_ollama_is_told_the_configured_keep_alive(router, take):
    device = take("kept-alive")

    ask_in_turn(router, device, "a:1b")

    assert device.changes == ["load a:1b"], "the model is loaded"
    assert device.last_call["load"].json.get("keep_alive") == "30m", "the load has the protocol's keep_alive"


@clause("POOL-19")
@each(
    "loaded, expected",
    any_model=(["z", "y"], "y"),
    a_listed_model=(["a", "b"], "b"),
    the_configured_model=(["b", "c"], "c"),
    a_chat_model=(["e", "z"], "z"),
)
def test_default_is_chosen_from_the_devices_list(router, take, loaded, expected):
    device = take("named")
    device.loaded, device.reported = list(loaded), {"e": ["Embedding"]}

    ask_in_turn(router, device, "default")

    assert device.asked == [expected], "the best of the loaded models is asked"


@clause("POOL-20")
def test_a_model_that_failed_is_loaded_again(router, provider, device):
    ask_in_turn(router, device, "a")
    provider.always(refuses(500, "the model has crashed"))
    assert router.chat(device.model("a")).status == 500, "the client gets the model's failure"
    provider.always(says("ok"))
    before = len(device.changes)

    ask_in_turn(router, device, "a")

    assert "load a" in device.changes[before:], "the model is loaded again, though it is still listed"
