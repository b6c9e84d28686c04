"""Pooling beyond woollama's one route. These cases share their devices, whatever those have loaded."""

import signal

from woollama_fixtures import CLOSE, END, Fault, Gate, calls, refuses, says
from woollama_fixtures.provider import succeeds
from woollama_fixtures.toolbox import Toolbox

from ...routes.driver import Address
from ...target import Config, recipe
from ...target.devices import add_device
from .. import clause, configured, each, needs, whole_and_streamed
from ..routes import EACH_SIDE, on
from . import let_it_queue, occupy


def a_device_for_each_dialect(sandbox):
    providers = {}
    for dialect in "chat", "ollama", "responses", "messages":
        protocol = "ollama" if dialect == "ollama" else "device"
        name = f"{dialect}-device"
        providers[name] = add_device(sandbox, name, protocol=protocol, pool_max=1) | {"dialect": dialect}
    recipes = {name: recipe(f"{name}/b") for name in providers}
    recipes["tools"] = recipe("chat-device/a", ["box.ping"])
    if "fallbacks" in sandbox.launch.claimed:
        chains = {"a": ["hasty/a"], "b": ["fake/m"]}
        providers["hasty"] = add_device(sandbox, "hasty") | {"queue_max": 0, "fallbacks": chains}
    return Config(providers, recipes, {"box": sandbox.fake(Toolbox).serve("box")})


pytestmark = configured(a_device_for_each_dialect)


def waits_its_turn(router, provider, device, send):
    """Send a request for the model b while a is busy, and return its reply."""
    _, gate = occupy(router, provider, device.model("a"))
    provider.always(succeeds)
    reply = send()
    let_it_queue(device, provider, reply, seconds=0.04)
    meanwhile = len(device.asked)
    gate.open()

    assert reply.status == 200, "the request is served"
    assert meanwhile == 1, "it waits while the device is busy"
    assert [model.removesuffix(":latest") for model in device.loaded] == ["b"], "its model is loaded for it"
    return reply


@clause("POOL-22")
@on(EACH_SIDE)
def test_a_conversation_waits_its_turn(route, router, provider):
    device = provider.devices[f"{route.route.provider}-device"]
    route.address = Address(f"woollama/{device.name}" if route.route.recipe else device.model("b"))

    reply = waits_its_turn(router, provider, device, lambda: route.send(stream=True, wait=False))

    assert reply.result.text == "ok", "the answer arrives"


@clause("POOL-22")
@each(
    "path, fields",
    embeddings=("/v1/embeddings", {"input": "hi"}),
    images=("/v1/images/generations", {"prompt": "hi"}),
)
def test_embeddings_and_images_wait_their_turn(router, provider, path, fields):
    device = provider.devices["chat-device"]
    body = {"model": device.model("b"), **fields}

    waits_its_turn(router, provider, device, lambda: router.post(path, body, wait=False))


@clause("POOL-31")
@on(EACH_SIDE)
def test_a_stream_that_breaks_off_leads_to_another_load(route, provider):
    device, kept = provider.devices[f"{route.route.provider}-device"], []
    route.address = Address(f"woollama/{device.name}" if route.route.recipe else device.model("b"))
    provider.always(says("ok"))

    for name, ending in {"closed": CLOSE, "ended early": END, "reported": Fault("E1")}.items():
        provider.script(says("par", ending))
        assert route.send(stream=True).result.failed, "the client sees the failure"
        before = len(device.changes)
        assert route.send().result.text == "ok", "the next request is served"
        kept += [name] * (len(device.changes) == before)

    assert kept == [], "the model is loaded again after each"


@clause("POOL-22")
@needs("fallbacks")
@whole_and_streamed
def test_each_attempt_of_a_chain_takes_a_place_of_its_own(router, provider, stream):
    device = provider.devices["hasty"]
    provider.script(refuses(429, "E1"), says("again"))
    assert router.chat("hasty/a", stream=stream).text == "again", "a failed attempt has left its place"

    _, gate = occupy(router, provider, "hasty/b")
    provider.always(says("elsewhere"))
    reply = router.chat("hasty/b", stream=stream)
    gate.open()

    assert reply.text == "elsewhere", "a full queue is a reason to fall back"
    assert device.asked == ["a", "a", "b"], "the busy model is not asked"


@clause("POOL-23")
def test_another_model_is_served_while_a_tool_runs(router, provider, toolbox):
    device = provider.devices["chat-device"]
    toolbox.script("box.ping", (gate := Gate(), "pong"))
    provider.script(calls("box.ping"), says("meanwhile"), says("done"))
    slow = router.chat("woollama/tools", wait=False)
    slow.wait_until("the tool to be called", lambda: toolbox.calls)

    assert router.chat(device.model("b")).text == "meanwhile", "another model gets the device"
    gate.open()
    assert slow.text == "done", "the recipe gets its own model back"


@clause("POOL-24")
def test_a_reload_keeps_the_queue(router, sandbox, provider):
    device = provider.devices["chat-device"]
    first, gate = occupy(router, provider, device.model("a"))
    provider.always(says("ok"))
    waiting = router.chat(device.model("b"), wait=False)
    with (sandbox.config_dir / "recipes.toml").open("a") as recipes:
        recipes.write('\n[recipes.reloaded]\ninferencer = "fake/m"\n')
    router.process.send_signal(signal.SIGHUP)
    sandbox.poll("the reload", lambda: "woollama/reloaded" in router.models())
    later = router.chat(device.model("a"), wait=False)
    let_it_queue(device, provider, later)
    meanwhile = list(device.asked)

    gate.open()

    assert meanwhile == ["a"], "the place that was taken before the reload is still taken"
    assert [first.status, waiting.status, later.status] == [200] * 3, "all three are served"


@clause("POOL-25")
@each("names", bare_first=("c", "c:latest", "c"), tagged_first=("d:latest", "d", "d:latest"))
def test_a_name_without_a_tag_is_the_latest(router, provider, names):
    device = provider.devices["ollama-device"]
    provider.always(says("ok"))

    texts = [router.chat(device.model(name)).text for name in names]

    assert texts == ["ok"] * 3, "each spelling is served"
    assert sum(change.startswith("load") for change in device.changes) == 1, "the model is loaded once"


@clause("POOL-26")
@each("name", a_parent_folder="x/../a", a_query="a/stop?", a_quote='a", "b": "c', a_line_end="a\r\nb: c")
def test_a_name_cannot_change_a_management_call(router, provider, name):
    device = provider.devices["chat-device"]
    provider.always(says("ok"))
    assert router.chat(device.model("a")).text == "ok", "a plain name is served"
    before = len(device.changes)

    reply = router.chat(device.model(name))

    assert reply.status in range(400, 500), "the status blames the client"
    assert device.changes[before:] == [], "nothing is loaded or unloaded for it"
