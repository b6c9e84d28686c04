"""What a device may answer, and what a model of it may be called."""

from woollama_fixtures import Response, json_response

from .. import clause, configured, each, needs
from . import pooled

pytestmark = [configured(pooled), needs("extras.pooling")]


@clause("POOL-11")
@each(
    "listing",
    not_json=Response(b"<html>sign in</html>"),
    no_array=json_response({"running": {"a": True}}),
    a_redirect=Response(b'{"running": ["a"]}', 302, {"location": "/elsewhere"}),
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
