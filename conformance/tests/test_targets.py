"""Gateways that are described in a file or named by a URL, and what a run leaves behind."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
import tomllib
from contextlib import ExitStack, closing
from pathlib import Path
from runpy import run_path

import psutil
import pytest
import tomlkit
from click.testing import CliRunner

from woollama_conformance.cli import main
from woollama_conformance.commands.targets import read_gateway
from woollama_conformance.target import NeverStarted, Target, launching, plain, ports
from woollama_conformance.target.pool import Pool
from woollama_fixtures import says
from woollama_fixtures.journal import Journal
from woollama_fixtures.provider import Provider, refuses, succeeds

SCRIPT = Path(__file__).with_name("small_gateway.py")
SmallGateway = run_path(str(SCRIPT))["SmallGateway"]
COMMAND = f"{shlex.join([sys.executable, '-I', str(SCRIPT)])} {{{{ config }}}} {{{{ address }}}}"
SUITE = [sys.executable, "-m", "woollama_conformance"]
SCENARIOS = Path(__file__).parents[1] / "woollama_conformance/cases/scenarios"
ONE_CLAUSE = ["--clause", "CHAT-1"]


def config_template(**quirks):
    return json.dumps(quirks | {"provider": 0, "models": 0}).replace(
        '"provider": 0, "models": 0', '"provider": {{ provider | tojson }}, "models": {{ models | tojson }} '
    )


@pytest.fixture
def described(tmp_path):
    """Write the file of a small gateway with these quirks, in a folder whose name has a space."""

    def described(quirks=None, **keys):
        (path := tmp_path / "my gateways/small.toml").parent.mkdir(exist_ok=True)
        usual = {"command": COMMAND, "routes": ["chat>chat"], "models": {"chat": "alias"}}
        files = {"config.json": config_template(**quirks or {})}
        path.write_text(tomlkit.dumps(usual | {"files": files} | keys))
        return path

    return described


@pytest.fixture
def start():
    """Start the gateway of a file, and return its pool, its sandbox and a client."""
    with ExitStack() as stack:

        def start(path, timeout=10):
            launch = stack.enter_context(launching(Target.of(read_gateway(path)), timeout))
            pool = stack.enter_context(closing(Pool(launch)))
            sandbox = pool.sandbox(plain)
            return pool, sandbox, pool.router(sandbox)

        yield start


@pytest.fixture
def fakes():
    with ports.reserve() as reserved:
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def running(fakes):
    """Run a gateway that the suite did not start, and give the options that name it."""
    provider = {"base_url": f"http://{fakes}/v1", "key": "its-own"}
    with SmallGateway({"provider": provider, "models": [{"id": "alias", "name": "m"}]}) as gateway:
        threading.Thread(target=gateway.serve_forever, args=[0.01], daemon=True).start()
        gateway.url = f"http://127.0.0.1:{gateway.server_port}/v1"
        gateway.options = ["--url", gateway.url, "--model", "alias", "--fakes", fakes]
        yield gateway
        gateway.shutdown()


def suite(*arguments, **env):
    argv = [*SUITE, *map(str, arguments)]
    return subprocess.run(argv, env=os.environ | env, capture_output=True, text=True)


def answers(sandbox, router):
    sandbox.reset()
    sandbox.provider.script(says("ok"))
    return router.chat(router.model()).text == "ok"


@pytest.mark.parametrize(
    ("quirks", "keys"),
    [
        ({"base_path": "/openai/v1"}, {"base_path": "/openai/v1"}),
        ({"base_path": "/x"}, {"paths": {"/v1/chat/completions": "/x/chat/completions"}}),
        ({"key": "sk-client"}, {"api_key": "sk-client"}),
        ({"key": "sk-client"}, {"headers": {"authorization": "Bearer sk-client"}}),
        ({"picks_its_port": True}, {"address_pattern": r"listening on (\S+)\n"}),
        ({"loading_seconds": 0.3}, {}),
    ],
)
def test_a_gateway_is_reached_as_its_file_says(described, start, quirks, keys):
    _, sandbox, router = start(described(quirks, **keys))

    assert answers(sandbox, router)


def test_a_launched_gateway_that_never_calls_the_fake_is_shown_with_its_answer(described, start):
    with pytest.raises(NeverStarted, match=r"for the model 'alias'.*401.*wrong key"):
        start(described({"key": "sk-client"}), timeout=1)


def test_a_gateway_is_not_ready_until_its_ready_path_succeeds(described):
    target = Target.of(read_gateway(described(ready_path="/health")))

    with (
        launching(target, time_to_start=1.5) as launch,
        closing(Pool(launch)) as pool,
        pytest.raises(NeverStarted, match="GET /health with success"),
    ):
        pool.router(pool.sandbox(plain))


def test_health_probes_take_no_scripted_answer(described, start):
    _, sandbox, router = start(described({"probes": True}))
    sandbox.reset()
    sandbox.provider.script(says("for the case"))

    sandbox.journal.wait_for("a probe", lambda: any("Anybody" in e.text for e in sandbox.journal.entries))

    assert router.chat(router.model()).text == "for the case"
    assert len(sandbox.provider.requests) == 1


def test_a_launched_gateway_with_an_open_breaker_is_not_used_again(described, start):
    pool, sandbox, router = start(described({"breaker_seconds": 600}))
    assert answers(sandbox, router)
    assert pool.is_fit_for_another_case(sandbox)

    sandbox.provider.always(refuses(500, "down"))
    router.chat(router.model())

    assert not pool.is_fit_for_another_case(sandbox)


def test_the_breaker_of_a_running_gateway_is_waited_out(tmp_path, running, fakes, start):
    keys = {"url": running.url, "fakes": fakes, "routes": ["chat>chat"], "models": {"chat": "alias"}}
    (path := tmp_path / "running.toml").write_text(tomlkit.dumps(keys))
    running.config["breaker_seconds"] = 0.5
    pool, sandbox, router = start(path)

    sandbox.provider.always(refuses(500, "down"))
    router.chat(router.model())

    assert pool.is_fit_for_another_case(sandbox)
    assert answers(sandbox, router)


def test_a_running_gateway_whose_breaker_stays_open_is_told_so(running):
    running.config["breaker_seconds"] = 600

    done = suite("run", *running.options, "--profile", "errors", "--start-timeout", "1")

    assert (done.returncode, "Turn off its cooldown" in done.stdout) == (2, True), done.stdout


def test_a_file_gives_a_report_that_names_the_gateway_and_a_rerun_command_that_works(described, tmp_path):
    path = described(
        {"key": "sk-9f2", "loses_replies": True},
        name="Small",
        version_command="echo small v1.2.3",
        api_key_env="KEY",
    )

    done = suite(
        "run", "--gateway", path, "--clause", "CHAT-1", "-x", "--json", tmp_path / "r.json", KEY="sk-9f2"
    )

    text = (tmp_path / "r.json").read_text()
    report = json.loads(text)
    assert done.returncode == 1, done.stdout
    assert {"name": report["gateway"], "version": report["gateway_version"]} == {
        "name": "Small",
        "version": "1.2.3",
    }
    assert "sk-9f2" not in text
    rerun = next(case["failure"]["rerun"] for case in report["cases"] if "failure" in case)
    assert suite(*shlex.split(rerun)[1:], KEY="sk-9f2").returncode == 1


ONE_MODEL = '{"provider": {{ provider | tojson }}, "models": [{"id": "alias", "name": "m"}]}'


def failures_and_passes(tmp_path, *options):
    suite("run", *options, "--json", tmp_path / "r.json")
    cases = json.loads((tmp_path / "r.json").read_text())["cases"]
    failures = {case["id"]: case["failure"]["reason"] for case in cases if "failure" in case}
    return failures, sum(case["outcome"] == "passed" for case in cases)


@pytest.mark.parametrize(("config", "passes"), [(ONE_MODEL, 1), (config_template(), 3)])
def test_a_gateway_is_asked_only_for_the_models_that_its_config_can_hold(described, tmp_path, config, passes):
    path = described(files={"config.json": config})

    assert failures_and_passes(tmp_path, "--gateway", path, "--clause", "CHAT-6") == ({}, passes)


def test_init_says_that_a_config_holds_one_model(described):
    path = described(files={"config.json": ONE_MODEL})

    assert "no   more than one model" in CliRunner().invoke(main, ["init", str(path)]).output


@pytest.mark.parametrize(("field", "clause"), [("object", "CHAT-1"), ("usage", "CHAT-11")])
def test_a_missing_field_is_blamed_on_its_own_clause_alone(running, tmp_path, field, clause):
    running.config["drops"] = field
    selection = (
        "(CHAT-1/a-completion or CHAT-11/the-providers or CHAT-12/) and not stream and not interleaved"
    )

    failures, _ = failures_and_passes(tmp_path, *running.options, "-k", selection)

    assert {id.partition("/")[0] for id in failures} == {clause}
    assert not any("transcript" in reason for reason in failures.values())


@pytest.mark.parametrize("status", [401, 500])
def test_a_running_gateway_that_wants_a_key_is_told_how_to_get_one(running, status):
    running.config |= {"key": "sk-client", "status_without_key": status}

    done = suite("run", *running.options, *ONE_CLAUSE)

    assert done.returncode == 2
    assert "--api-key-env NAME" in done.stdout
    assert len(running.posts) == 1


def test_a_running_gateway_that_passes_its_own_name_for_the_model_on_is_told_so(running):
    for model in running.config["models"]:
        model["name"] = model["id"]

    done = suite("run", *running.options, *ONE_CLAUSE)

    assert done.returncode == 2
    assert "--model m" in " ".join(done.stdout.split())


def test_a_running_gateway_is_judged(running):
    done = suite("run", *running.options, "--clause", "CHAT-1", "-k", "not stream")

    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("is_running", [False, True])
def test_replay_takes_a_gateway_file_or_a_url(described, running, is_running):
    target = running.options if is_running else ["--gateway", described()]

    done = suite("replay", *target, SCENARIOS / "an-answer-keeps-the-details-of-its-usage.json")

    assert done.returncode == 0, done.stdout + done.stderr
    assert bool(running.posts) == is_running


@pytest.mark.parametrize("isolated", [False, True])
def test_a_running_gateway_is_asked_for_an_unknown_model_only_if_it_is_isolated(running, isolated):
    claim = ["--feature", "provider.isolated"] if isolated else []

    done = suite("run", *running.options, *claim, "-k", "ERR-3/ or WIRE-1/", "-n", "0")

    assert done.returncode != 2, done.stdout
    assert ("nowhere/m" in str(running.posts)) == isolated


def test_a_running_gateway_that_calls_another_provider_gets_one_request_and_no_verdict(running, tmp_path):
    with closing(Provider(Journal(), tmp_path)) as paid:
        paid.always(succeeds)
        running.config["provider"]["base_url"] = paid.base_url("paid")

        done = suite("run", *running.options, "--profile", "gateway")

    assert done.returncode == 2
    assert "Nothing more was sent" in done.stdout
    assert len(running.posts) == 1


def test_a_fake_that_cannot_listen_gives_no_verdict(running):
    taken = f"127.0.0.1:{running.server_port}"

    result = CliRunner().invoke(main, ["init", "unwritten.toml", *running.options[:-1], taken])

    assert result.exit_code == 2
    assert f"nothing can listen at {taken}" in result.output
    assert running.posts == []


def test_init_writes_what_a_running_gateway_offers(running, tmp_path):
    result = CliRunner().invoke(main, ["init", str(tmp_path / "g.toml"), *running.options])

    assert result.exit_code == 0, result.output
    assert read_gateway(tmp_path / "g.toml").offered == {"client.chat", "provider.chat"}
    assert "no   responses>chat: 404" in result.output


def test_init_keeps_a_template_and_never_overwrites_a_file(tmp_path):
    (template := tmp_path / "config.json.j2").write_text(config_template())
    words = ["init", str(path := tmp_path / "g.toml"), "--cmd", COMMAND, "--template", str(template)]

    assert CliRunner().invoke(main, words).exit_code == 0
    written = path.read_text()

    assert tomllib.loads(written)["files"] == {"config.json": config_template()}
    assert read_gateway(path).routes == ["chat>chat"]
    assert CliRunner().invoke(main, words).exit_code == 2
    assert path.read_text() == written


def test_init_corrects_the_claims_of_a_file_and_keeps_its_comments(described):
    path = described(routes=["chat>chat", "responses>chat"], features=["client.images", "fallbacks"])
    path.write_text("# Mine.\n" + path.read_text())

    assert CliRunner().invoke(main, ["init", str(path)]).exit_code == 0

    assert path.read_text().startswith("# Mine.\n")
    assert read_gateway(path).routes == ["chat>chat"]
    assert tomllib.loads(path.read_text())["features"] == ["fallbacks"]


def test_fakes_serves_while_a_command_runs_and_gives_its_status(fakes):
    host, port = fakes.split(":")
    check = (
        f"import http.client as h; c = h.HTTPConnection({host!r}, {port}); c.request('GET', '/v1/models');"
        "raise SystemExit(7 if b'\"m\"' in c.getresponse().read() else 0)"
    )

    assert CliRunner().invoke(main, ["fakes", fakes, "--", sys.executable, "-c", check]).exit_code == 7


@pytest.mark.parametrize(
    ("signals", "status"),
    [([signal.SIGINT], 2), ([signal.SIGINT, signal.SIGTERM], 2), ([signal.SIGKILL], -9)],
)
def test_a_run_that_is_ended_has_no_verdict_and_leaves_nothing(tmp_path, signals, status):
    router = (
        f"sh -c 'trap \"\" TERM; echo $$ > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid; exec sleep 600'"
    )
    argv = [*SUITE, "run", "--cmd", router, *ONE_CLAUSE]
    with subprocess.Popen(argv, start_new_session=True, stdout=subprocess.DEVNULL) as run:
        wait_until((tmp_path / "pid").exists)
        process = psutil.Process(int((tmp_path / "pid").read_text()))
        home = Path(process.environ()["HOME"])

        for number in signals:
            os.killpg(run.pid, number)

    assert run.returncode == status
    wait_until(lambda: not home.parents[1].exists())
    wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
