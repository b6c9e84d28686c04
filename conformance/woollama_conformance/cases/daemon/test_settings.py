"""A setting is never ignored: it takes effect, at the start or on SIGHUP, or the router says why not."""

import json
import signal
from contextlib import contextmanager

from woollama_fixtures import Gate, says

from ...target import Config, NeverStarted, recipe
from ...verdict.refusals import refused_by_name
from .. import clause, each


@contextmanager
def unless_refused(setting):
    """Pass if the router refuses to start and names the setting. Otherwise the block decides."""
    try:
        yield
    except NeverStarted as refusal:
        if setting not in refusal.output:
            raise
        refused_by_name(setting)


def recorder(target, script):
    """Return a tool server that only runs a shell command, and a function that waits for its output."""
    draft, done = target.home / "draft", target.home / "recorded"
    server = {"command": "/bin/sh", "args": ["-c", f'{script} >"$0" && mv "$0" "$1"', str(draft), str(done)]}
    return server, lambda: target.poll("the tool server to run", done.exists) and done.read_text().strip()


def wait_for_tool(target, router, name):
    target.poll(f"{name} to be listed", lambda: name in router.get("/v1/tools").json["tools"])


@clause("HARD-34")
def test_another_programs_key_for_an_address_is_not_ignored(target, provider):
    provider.always(says("ok"))
    text = f'[inferencers.ollama]\napi_base = "{provider.base_url("meant")}"\n'

    with unless_refused("api_base"):
        target.start(Config(verbatim={"inferencers.toml": text})).chat("ollama/m")

        assert provider.request.path.split("/")[1] == "meant", "the prompt goes to the address in the file"


@clause("HARD-34")
def test_another_programs_key_for_forbidden_tools_is_not_ignored(target, toolbox):
    servers = {"box": toolbox.serve("box") | {"blockedTools": ["echo"]}}

    with unless_refused("blockedTools"):
        router = target.start(Config(servers=servers))
        wait_for_tool(target, router, "box.ping")

        assert "box.echo" not in router.get("/v1/tools").json["tools"], "the blocked tool is not offered"


@clause("HARD-35")
@each("name", of_the_environment="env:HOME", of_an_editor="command:pickFolder")
def test_a_reference_is_not_passed_on_as_text(target, name):
    server, recorded = recorder(target, 'echo "$VALUE"')

    with unless_refused(name):
        target.start(Config(servers={"s": server | {"env": {"VALUE": "${" + name + "}"}}}))

        assert "${" not in recorded(), "the server gets a value, and not the reference"


@clause("HARD-36")
def test_mcp_json_may_have_comments_and_trailing_commas(target, toolbox):
    entry = json.dumps(toolbox.serve("box"))
    text = f'{{ // My "own" servers\n "mcpServers": {{ /* "old": {{}}, */ "box": {entry}, }},\n}}'

    wait_for_tool(target, target.start(Config(verbatim={"mcp.json": text})), "box.echo")


@clause("HARD-37")
def test_a_tool_server_inherits_the_certificate_authority(target):
    env = {"SSL_CERT_DIR": "/certs", "NODE_EXTRA_CA_CERTS": "/node.pem", "REQUESTS_CA_BUNDLE": "/python.pem"}
    env |= {"CURL_CA_BUNDLE": "/curl.pem", "SSL_CERT_FILE": target.env["SSL_CERT_FILE"]}
    server, recorded = recorder(target, "echo " + " ".join(f"${name}" for name in env))

    target.start(Config(servers={"s": server}, env=env))

    assert recorded().split() == list(env.values())


@clause("HARD-42")
def test_sighup_applies_new_files_and_disturbs_nothing(target, provider, toolbox):
    kept = {"kept": toolbox.serve("kept")}
    router = target.start(Config(servers=kept, recipes={"old": recipe(tools=["kept.echo"])}))
    provider.script(says("a", gate := Gate(), "b"), says("ok"))
    stream = router.chat("woollama/old", stream=True, wait=False)
    stream.wait_for_text("a")
    servers = kept | {"added": toolbox.serve("added")}
    target.configure(Config({"added": {}}, {"new": recipe("added/m")}, servers))

    router.process.send_signal(signal.SIGHUP)
    wait_for_tool(target, router, "added.echo")
    gate.open()

    assert stream.text == "ab", "the open stream goes on"
    assert router.chat("woollama/new").text == "ok", "the new recipe runs on the new provider"
    assert "woollama/old" not in router.models(), "the removed recipe is gone"
    assert len(toolbox.launches("kept")) == 1, "the unchanged server is not started again"


@clause("HARD-43")
def test_sighup_with_a_faulty_file_keeps_the_old_config(target):
    router = target.start()
    target.configure(
        Config(recipes={"new": recipe()}, verbatim={"mcp.json": '{"mcpServers": {"aimless": {}}}'})
    )

    router.process.send_signal(signal.SIGHUP)
    target.poll("the log to name the faulty entry", lambda: "aimless" in router.process.output)

    assert [id for id in router.models() if id.startswith("woollama/")] == ["woollama/plain"]
