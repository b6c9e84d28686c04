"""Claude Code counts tokens while its own turn runs, so a count must not wait for the device."""

from woollama_fixtures import json_response

from .. import clause, configured
from . import occupy
from .test_every_route import a_device_for_each_dialect


@clause("POOL-28")
@configured(a_device_for_each_dialect)
def test_a_count_of_tokens_takes_no_place_on_a_device(router, provider):
    device = provider.devices["messages-device"]
    _, gate = occupy(router, provider, device.model("a"))
    provider.always(json_response({"input_tokens": 9}))
    before = len(device.changes)

    body = {"model": device.model("b"), "messages": [{"role": "user", "content": "hi"}]}
    reply = router.post("/v1/messages/count_tokens", body, headers={"anthropic-version": "2023-06-01"})
    gate.open()

    assert reply.status == 200, "the count is answered while the device is busy"
    assert device.changes[before:] == [], "nothing is loaded or unloaded for it"
