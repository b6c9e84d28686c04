"""What a device may answer, and what a model of it may be called."""

import time

from woollama_fixtures import CLOSE, RESET, Response, json_response, refuses, says
from woollama_fixtures.provider import succeeds

from .. import clause, configured, each, needs
from . import let_it_queue, occupy, pooled

pytestmark = [configured(pooled), needs("extras.pooling")]


@clause("POOL-11")
@each(
    "listing",
    not_json=Response(b"<html>sign in</html>"),
    no_array=json_response({"running": {"a": True}}),
    a_redirect=Response(b'{"running": ["a"]}', 302, {"location": "/elsewhere"}),
    the_first_status_of_a_redirect=Response(b'{"running": ["a"]}', 300),
    too_long=Response(b'{"running": ["a"]}'.ljust((8 << 20) + 1)),
)
def test_a_list_that_cannot_be_read_is_no_empty_device(router, take, listing):
    device = take("odd")
    device.failing["list"] = listing

    assert router.chat(device.model("a")).status == 502
    assert device.changes + device.asked == [], "nothing is loaded or asked"


@clause("POOL-15")
def test_a_device_may_leave_an_empty_list_out(router, take):
    device = take("odd")
    device.before_a_call = lambda action, model: action == "load" and device.failing.clear()
    device.failing["list"] = json_response({"running": None})

    assert router.chat(device.model("a")).text == "ok"


@clause("POOL-26")
def test_a_name_may_hold_every_documented_character(router, take):
    device, name = take("odd"), "Org_1/sub/a b.c:d@e+f-g"

    assert router.chat(device.model(name)).text == "ok"
    assert device.changes == [f"load {name}"]


@clause("POOL-15")
def test_a_keep_alive_of_zero_is_passed_on(router, take):
    device = take("never-kept")

    assert router.chat(device.model("a:1b")).text == "ok", "the model is asked, although it is never listed"
    assert device.changes == ["unload a:1b"], "Ollama takes a load with this keep_alive for an unload"


@clause("POOL-15")
def test_what_names_no_model_in_a_list_is_passed_over(router, take):
    device = take("odd-custom")

    def listed(memory):
        device.failing["list"] = json_response({"memory": memory})
        entries = router.get("/v1/models").json["data"]
        return [each["id"] for each in entries if each["id"].startswith(device.model(""))]

    assert listed({"models": [7, {"name": 7}, {}, {"name": "a"}]}) == [device.model("a")]
    assert listed("empty") == [], "a path that leads nowhere is an empty list"


@clause("POOL-29")
def test_default_is_the_model_last_seen_if_the_list_fails(router, take):
    device = take("forgetful")
    assert router.chat(device.model("a")).text == "ok", "a model is loaded"
    device.failing["list"] = json_response({"error": "down"}, 500)

    assert router.chat(device.model("default")).text == "ok", "the request is served"
    assert device.asked == ["a", "a"], "the model that was loaded is asked"


@clause("POOL-29")
def test_default_is_the_model_that_is_being_loaded(router, provider, take):
    device = take("forgetful")
    device.loads_at_once = False
    first = router.chat(device.model("a"), wait=False)
    first.wait_until("the load", lambda: device.changes)
    second = router.chat(device.model("default"), wait=False)
    let_it_queue(device, provider, second)

    device.loads_at_once = True

    assert [first.text, second.text] == ["ok", "ok"], "both are served"
    assert device.changes == ["load a"], "no other model is loaded for `default`"


@clause("POOL-30")
def test_a_load_that_begins_in_time_may_outlast_the_queue_timeout(router, provider, take):
    device = take("patient")
    held, gate = occupy(router, provider, device.model("a"))
    device.before_a_call = lambda action, model: time.sleep(1.1 if action == "load" else 0)
    waiting = router.chat(device.model("b"), wait=False)
    let_it_queue(device, provider, waiting, 0.05)

    gate.open()

    assert [held.ending, waiting.ending] == ["stop", "stop"], "both are served"


@clause("POOL-19")
def test_default_passes_over_each_kind_of_model_that_cannot_chat(router, take):
    device = take("odd")
    kinds = ["asr", "embedding", "rerank", "reranking", "speech", "tts", "vision"]
    device.loaded, device.reported = list(kinds), {kind: [kind] for kind in kinds}

    assert router.chat(device.model("default")).text == "ok", "the request is served"
    assert device.asked == ["vision"], "the one model that may chat is asked"


@clause("POOL-19")
def test_default_is_a_model_that_the_device_reports_for_the_endpoint(router, provider, take):
    device = take("odd")
    device.reported = {"a": ["tts"], "b": ["embedding", "chat"], "c": ["tts", "Image"], "d": []}
    device.loaded = list(device.reported)
    provider.always(succeeds)

    router.chat(device.model("default"))
    router.post("/v1/images/generations", {"model": device.model("default"), "prompt": "hi"})
    device.reported |= {"a": [], "b": ["chat"], "d": ["Embedding"]}
    router.post("/v1/embeddings", {"model": device.model("default"), "input": "hi"})

    assert device.asked == ["b", "c", "d"], "each endpoint gets the first model that is reported for it"


@clause("POOL-31")
def test_only_a_failure_that_may_be_a_crash_leads_to_another_load(router, provider, take):
    device, reloaded = take("odd"), []
    assert router.chat(device.model("a")).text == "ok", "the model is loaded"

    for status in (400, 404, 429, 500, 502, 503):
        provider.always(refuses(status, "E1"))
        assert router.chat(device.model("a")).status == status, "the client gets the model's failure"
        before = len(device.changes)
        provider.always(says("ok"))
        assert router.chat(device.model("a")).text == "ok", "the next request is served"
        reloaded += [status] * (len(device.changes) > before)

    assert reloaded == [404, 500, 502, 503]


@clause("POOL-31")
def test_a_reply_that_breaks_at_any_stage_leads_to_another_load(router, provider, take):
    device, headers = take("odd"), {"content-type": "application/json"}
    stages = {
        "before the head": Response(before=[RESET]),
        "after the head": Response([CLOSE], headers=headers),
        "in the body": Response([b'{"choices": [', CLOSE], headers=headers),
    }
    assert router.chat(device.model("a")).text == "ok", "the model is loaded"
    kept = []

    for stage, answer in stages.items():
        provider.always(answer)
        assert router.chat(device.model("a")).ending == "failure"
        before = len(device.changes)
        provider.always(says("ok"))
        assert router.chat(device.model("a")).text == "ok", "the next request is served"
        kept += [stage] * (len(device.changes) == before)

    assert kept == [], "the model is loaded again after each"
