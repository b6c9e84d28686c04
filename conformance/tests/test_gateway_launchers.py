"""The launchers in examples/gateways, each run with a stand-in for its gateway."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from woollama_conformance.runner import launching
from woollama_conformance.target import KEY, Config, Sandbox

LAUNCHERS = Path(__file__).parents[2] / "examples/gateways"
CONFIG = Config({"open": {"models": ["org/model:7b"]}})
TELLS_ALL = f"""#!{sys.executable}
import json, os, sys
json.dump({{"pid": os.getpid(), "arguments": sys.argv[1:], "env": dict(os.environ)}}, sys.stdout)
"""
# Listens as Portkey does, with no host, and answers with what it sees.
LIKE_PORTKEY = """
const server = require("node:http").createServer((request, response) => {
  const config = JSON.parse(request.headers["x-portkey-config"]);
  response.end(JSON.stringify({ pid: process.pid, host: server.address().address, config }));
});
server.listen(Number(process.argv[2].split("=")[1]), undefined, () => {});
"""


@pytest.fixture
def sandbox(request):
    command = shlex.join([sys.executable, "-B", str(LAUNCHERS / f"{request.param}.py")])
    with launching(command) as launch:
        sandbox = Sandbox(launch)
        sandbox.configure(CONFIG)
        yield sandbox
        sandbox.close()


def launcher(*names):
    return pytest.mark.parametrize("sandbox", names, indirect=True)


def install(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


@launcher("litellm")
def test_litellm_gets_each_listed_model_and_takes_the_launchers_place(sandbox):
    install(sandbox.bin_dir / "litellm", TELLS_ALL)

    process = sandbox.spawn(env={"WOOLLAMA_ADDRESS": "127.0.0.1:4321"})

    assert process.wait() == 0
    seen = json.loads(process.stdout)
    options = dict(zip(seen["arguments"][::2], seen["arguments"][1::2], strict=True))
    text = Path(options["--config"]).read_text()
    config = json.loads(text)
    models = {
        entry["model_name"]: (
            p["model"],
            p["api_base"],
            seen["env"][p["api_key"].removeprefix("os.environ/")],
        )
        for entry in config["model_list"]
        for p in [entry["litellm_params"]]
    }
    assert models == {
        "fake/m": ("openai/m", sandbox.provider.base_url("fake"), KEY),
        "open/org/model:7b": ("openai/org/model:7b", sandbox.provider.base_url("open"), "unused"),
    }
    assert config["router_settings"] == {"num_retries": 0, "disable_cooldowns": True}
    assert (options["--host"], options["--port"], seen["pid"]) == ("127.0.0.1", "4321", process.popen.pid)
    assert KEY not in text


@launcher("portkey")
def test_portkey_gets_a_route_for_each_listed_model(sandbox):
    install(sandbox.bin_dir / "node", TELLS_ALL)
    gateway = install(sandbox.home / "a gateway", "")

    process = sandbox.spawn(gateway, env={"WOOLLAMA_ADDRESS": "127.0.0.1:4321"})

    assert process.wait() == 0
    seen = json.loads(process.stdout)
    config = json.loads(seen["env"]["LAUNCHER_CONFIG"])
    targets = {t["name"]: (t["override_params"], t["custom_host"], t["api_key"]) for t in config["targets"]}
    routes = {c["query"]["params.model"]["$eq"]: targets[c["then"]] for c in config["strategy"]["conditions"]}
    assert routes == {
        "fake/m": ({"model": "m"}, sandbox.provider.base_url("fake"), KEY),
        "open/org/model:7b": ({"model": "org/model:7b"}, sandbox.provider.base_url("open"), "unused"),
    }
    assert seen["arguments"][2:4] == [gateway, "--port=4321"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@launcher("portkey")
def test_portkey_listens_on_loopback_and_sees_its_config_in_each_request(sandbox):
    install(sandbox.bin_dir / "gateway", LIKE_PORTKEY)

    router = sandbox.start()

    seen = router.get("/").json
    assert (seen["host"], seen["pid"]) == ("127.0.0.1", router.process.popen.pid)
    assert [target["name"] for target in seen["config"]["targets"]] == ["fake/m", "open/org/model:7b"]


@launcher("litellm", "portkey")
@pytest.mark.parametrize(
    ("program", "env", "cause"),
    [
        ("no-such-gateway", {}, "cannot find no-such-gateway"),
        ("true", {"WOOLLAMA_ADDRESS": "0.0.0.0:4321"}, "must be 127.0.0.1"),
        ("true", {"FAKE_API_KEY": None}, "FAKE_API_KEY is not set"),
    ],
)
def test_a_launcher_that_cannot_go_on_says_why(sandbox, program, env, cause):
    process = sandbox.spawn(program, env=env)

    assert (process.wait(), "Traceback" in process.stderr) == (1, False)
    assert cause in process.stderr
