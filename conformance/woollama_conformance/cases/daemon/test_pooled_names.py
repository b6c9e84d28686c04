"""One model under two names, in each place where a name can stand, and devices that take a second try."""

from itertools import product

import pytest

from woollama_fixtures import json_response
from woollama_fixtures.device import CUSTOM_PROTOCOL, Device
from woollama_fixtures.provider import succeeds

from ...oracle.actions import Contest
from ...oracle.configs import NEEDS, VARIABLES, Files, Happening
from ...oracle.play.stage import stage_of
from .. import clause, configured, each, needs
from .setups import reloadable
from .test_drawn_configs import holds

pytestmark = [configured(reloadable), needs(*NEEDS)]

PROTOCOLS = {"custom": CUSTOM_PROTOCOL, "warm": {"kind": "ollama", "keep_alive": "30m"}}


@pytest.fixture
def pooled(sandbox, router, provider):
    """Give a function that pools one provider for each table on a new device. They are p0, p1 and so on."""

    def pooled(protocol, *tables, device=None):
        if not device:
            url = f"{provider.url}/{stage_of(sandbox).new_device_name()}"
            device = Device(url, sandbox.journal, VARIABLES["PADDED_KEY"].strip(), protocol)
        provider.devices[device.name] = device
        usual = device.keys | {"api_key_env": "PADDED_KEY"}
        providers = {f"p{number}": usual | table for number, table in enumerate(tables)}
        stage_of(sandbox).lend(Files(providers, PROTOCOLS), router)
        provider.always(succeeds)
        return device

    return pooled


def both(name):
    return [name, f"{name}:latest"]


@clause("POOL-25")
@each("listed_as", tagged="{}:latest", bare="{}")
def test_default_is_chosen_alike_in_every_spelling(router, pooled, listed_as):
    rows = [({"virtual": {"default": name}}, "c") for name in both("c")]
    rows += [({"models": [name]}, "c") for name in both("c")]
    for own, preferred in product(both("c"), repeat=2):
        rows += [({"models": ["b", own], "virtual": {"default": preferred}}, "c")]
        rows += [({"models": [own], "virtual": {"default": preferred.replace("c", "b")}}, "c")]
        rows += [({"capabilities": {"embedding": ["a*", own]}, "virtual": {"default": preferred}}, "b")]
    # Another tag is another model, and one that is not loaded is not preferred.
    rows += [({"models": ["b", "c:1b"], "virtual": {"default": "c:1b"}}, "b")]
    rows = [row for row in rows if listed_as != "{}" or "capabilities" not in row[0]]
    device = pooled("ollama", *(table for table, _ in rows))
    device.loaded = [listed_as.format(name) for name in "abc"]

    for number in range(len(rows)):
        assert router.chat(f"p{number}/default").status == 200

    assert device.asked == [f"{name}:latest" for _, name in rows]
    assert device.changes == [], "nothing is loaded"


@clause("POOL-25")
def test_only_a_colon_in_the_last_part_of_a_name_begins_a_tag(router, pooled):
    device = pooled("ollama", {"pool_max": 1, "virtual": {"fast": "host:5000/m"}})

    for name in [*reversed(both("host:5000/m")), "fast", "host:5000/m:1b"]:
        assert router.chat(f"p0/{name}").status == 200

    changes = [change.removesuffix(":latest") for change in device.changes]
    assert changes == ["load host:5000/m", "unload host:5000/m", "load host:5000/m:1b"]


@clause("POOL-29")
def test_default_is_chosen_by_the_same_rules_when_the_list_fails(router, pooled):
    tables = [{"virtual": {"default": "b"}}, {"models": ["c"]}, {"capabilities": {"image": ["a", "c"]}}]
    device = pooled("device", *tables)
    for name in "abc":
        router.chat(f"p0/{name}")
    device.failing["list"] = json_response({"error": "down"}, 500)

    for number in range(len(tables)):
        router.chat(f"p{number}/default")

    assert device.asked[3:] == ["b", "c", "b"]


@clause("POOL-27")
@each("protocol", device="device", ollama="ollama", custom="custom")
def test_a_model_that_is_slow_to_go_is_waited_for(router, pooled, protocol):
    device, readings, left_at_the_load = pooled(protocol, {"pool_max": 1}), [], []
    assert router.chat("p0/a:1b").status == 200

    def linger(action, model):
        if action == "unload":
            readings[:] = [[], ["a:1b"], ["a:1b"]]
        elif action == "list" and readings:
            device.loaded = readings.pop()
        elif action == "load":
            left_at_the_load.append(len(readings))

    device.before_a_call = linger

    assert router.chat("p0/b:1b").status == 200
    assert device.changes[1:] == ["unload a:1b", "load b:1b"], "each call is made once"
    assert left_at_the_load == [0], "the load waits until the device no longer lists the other model"


@clause("POOL-27")
def test_ollamas_second_way_to_load_is_for_embedding_models_and_keeps_them_alive(router, pooled):
    device = pooled("ollama", {"management_protocol": "warm"})

    assert router.post("/v1/embeddings", {"model": "p0/embed", "input": "hi"}).status == 200
    assert device.last_call["load"].json.get("keep_alive") == "30m"

    device.failing["load"] = json_response({"error": "out of memory"}, 500)
    assert router.chat("p0/a").status == 502
    assert device.last_call["load"].path.endswith("/api/generate"), "another failure is final"


@clause("POOL-15")
def test_a_reload_changes_how_a_known_device_is_managed(router, pooled):
    device = pooled("device", {"api_key_env": "FIRST_KEY"})
    assert router.chat("p0/a").status == 502, "the device refuses the wrong key"

    pooled("device", {}, device=device)
    assert router.chat("p0/a").status == 200, "the new key is used"

    pooled("device", {"management_url": ""}, device=device)
    device.loaded.append("b")
    before = len(device.calls)
    assert router.chat("p0/b").status == 200
    assert device.calls[before:] == [], "a provider that is no longer pooled does not manage its device"


def ask(name, **fields):
    return Happening("ask", f"p/{name}", **fields)


FINISH, STALL_LOADS = Happening("finish"), Happening("stall")


@clause("POOL-27")
@each(
    "keys, happenings",
    one_queue_for_all_names=(
        {"queue_max": 1, "virtual": {"fast": "a", "default": "a:latest"}},
        [ask("a"), ask("a:latest"), ask("fast"), ask("default"), FINISH, ask("fast")],
    ),
    a_crash_under_another_name=({}, [ask("a", status=500), FINISH, ask("a:latest"), FINISH, ask("a")]),
    a_use_under_another_name=(
        {"pool_max": 2},
        [ask("a"), FINISH, ask("b"), FINISH, ask("a:latest"), FINISH, ask("c")],
    ),
    default_while_another_model_loads=({}, [ask("b"), FINISH, STALL_LOADS, ask("a"), ask("default")]),
    a_crashed_model_that_somebody_else_loads_again=(
        {},
        [
            ask("a", status=500),
            FINISH,
            ask("b", after_losing="a"),
            FINISH,
            Happening("outsider", "a"),
            ask("a"),
        ],
    ),
    a_second_crash=({}, [*[ask("a", status=500), FINISH] * 2, ask("a"), FINISH, ask("a")]),
    a_limit_that_rises_and_falls=(
        {},
        [
            *[ask("a")] * 4,
            *(Happening("reload", limits={"p": {"parallel": number}}) for number in (3, 1)),
            *[FINISH] * 3,
        ],
    ),
)
def test_a_model_comes_a_second_time(sandbox, router, keys, happenings):
    files = Files({"p": {"management_protocol": "ollama", **keys}})

    holds([Contest(config=files, happenings=happenings)], sandbox, router)
