"""Stdio servers that all start as they should."""

import shlex

from woollama_fixtures import STALL, Gate, calls, says
from woollama_fixtures.toolbox import DIE, Sends, Stderr, Tool, Toolbox

from ...target import KEY, Config, recipe
from .. import clause, configured, each
from . import health_of, tool_timeout, tools_of

ARGUMENTS = ["a b", "", "$HOME", "*", 'it\'s "é"; true']
QUESTION = {"message": "?", "requestedSchema": {"type": "object", "properties": {}}}
MORTALS = ("dies", "dies-again", "dies-idle")


def sound(sandbox):
    toolbox = sandbox.fake(Toolbox)
    entry = toolbox.serve("spaced", [Tool("t"), Tool("secret")])
    launcher = sandbox.mkdir("my dir (x)") / "run it"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([entry["command"], *entry["args"]])} "$@"\n')
    launcher.chmod(0o755)
    return Config(
        servers={
            "box": toolbox.serve("box") | {"env": {"OWN": "a b=é", "LANG": "C"}},
            "spaced": {"command": str(launcher), "args": ARGUMENTS},
            "paged": toolbox.serve("paged", [Tool("t1"), Tool("t2"), Tool("t3")], page_size=1),
            "old": toolbox.serve("old", [Tool("t")], revision="2024-11-05"),
            **{name: toolbox.serve(name, [Tool("t")], expendable=True) for name in MORTALS},
        },
        recipes={"counter": recipe(tools=["box.count_to"])},
        env={"UNRELATED": "private", "OPENAI_API_KEY": KEY},
    )


pytestmark = configured(sound)


def launch_of(mcp, toolbox, tool):
    mcp.tool(tool)
    return toolbox.launches(tool.partition(".")[0])[0]


@clause("TOOLS-1")
def test_each_tool_is_listed_once(router, mcp):
    mcp.tool("box.ping")

    assert tools_of(router, "box") == ["count_to", "echo", "ping", "secret"]


@clause("TOOLS-1")
def test_a_name_that_two_servers_use_is_listed_for_both(router, mcp):
    mcp.tool("spaced.t")
    mcp.tool("box.ping")

    assert [tools_of(router, server).count("secret") for server in ("box", "spaced")] == [1, 1]


@clause("TOOLS-2")
def test_a_command_and_its_arguments_pass_through_no_shell(mcp, toolbox):
    assert launch_of(mcp, toolbox, "spaced.t").arguments == ARGUMENTS


@clause("TOOLS-2")
def test_a_server_gets_its_own_env_and_no_other_servers(mcp, toolbox):
    own, other = (launch_of(mcp, toolbox, tool).env for tool in ("box.ping", "old.t"))

    assert (own.get("OWN"), own.get("LANG"), other.get("OWN")) == ("a b=é", "C", None)


@clause("TOOLS-3")
def test_a_server_inherits_home_and_path_but_no_secret(mcp, toolbox, sandbox):
    env = launch_of(mcp, toolbox, "box.ping").env

    assert [name for name, value in env.items() if value in (KEY, "private")] == []
    assert [name for name in ("HOME", "PATH") if env.get(name) != sandbox.env[name]] == []


@clause("TOOLS-4")
def test_the_handshake_comes_first(mcp, toolbox):
    mcp.tool("box.ping")

    sent = [m for m in toolbox.servers["box"].received if m.get("method") not in ("server/discover", "ping")]

    assert [message.get("method") for message in sent[:2]] == ["initialize", "notifications/initialized"]
    assert {"protocolVersion", "capabilities", "clientInfo"} <= set(sent[0]["params"])


@clause("TOOLS-4")
def test_no_request_id_is_used_twice(connect, toolbox):
    for _ in range(2):
        connect().call("box.ping", id=1)

    ids = [str(m["id"]) for m in toolbox.servers["box"].received if {"id", "method"} <= set(m)]
    assert (len(toolbox.calls), len(ids) - len(set(ids))) == (2, 0)


@clause("TOOLS-5")
def test_tools_on_later_pages_are_listed_and_run(router, mcp, toolbox):
    mcp.tool("paged.t1")

    assert tools_of(router, "paged") == ["t1", "t2", "t3"]
    assert (mcp.call("paged.t3").ending, toolbox.calls) == ("success", [("t3", {})])


@clause("TOOLS-6")
def test_one_process_serves_every_request(router, connect, provider, toolbox):
    provider.script(*[calls("box.count_to", {"n": 1}), says("ok")] * 2)

    for _ in range(2):
        connect().call("box.ping")
        router.chat("woollama/counter")

    assert (len(toolbox.calls), len(toolbox.launches("box"))) == (4, 1)


@clause("TOOLS-7")
@each("other", on_the_same_server="box.echo", on_another="old.t")
def test_a_slow_call_holds_up_no_other(mcp, connect, toolbox, other):
    toolbox.script("box.ping", gate := Gate())
    slow = mcp.call("box.ping", wait=False)
    toolbox.wait_for_calls(1)

    quick = connect().call(other, {"x": 1})
    gate.open()

    assert (quick.text, slow.text) == ('{"x": 1}', "pong")


@clause("TOOLS-8")
def test_a_call_fails_when_its_server_dies(mcp, toolbox):
    toolbox.script("dies.t", DIE)

    assert mcp.call("dies.t").ending == "failure"
    assert (mcp.call("box.ping").text, toolbox.calls) == ("pong", [("t", {}), ("ping", {})])


@clause("TOOLS-9")
def test_a_server_that_dies_in_a_call_is_started_again(mcp, toolbox):
    toolbox.script("dies-again.t", DIE)
    mcp.call("dies-again.t")

    mcp.until("the server to answer again", lambda: not mcp.call("dies-again.t").failed)


@clause("TOOLS-9")
def test_a_server_that_dies_while_idle_is_started_again(mcp, toolbox):
    mcp.tool("dies-idle.t")

    toolbox.kill("dies-idle")

    mcp.until("the server to answer again", lambda: not mcp.call("dies-idle.t").failed)


@clause("TOOLS-11")
def test_a_sound_server_is_connected(router, mcp):
    mcp.tool("box.ping")

    health = health_of(router, "box")

    assert [health.get(key) for key in ("transport", "health", "tools")] == ["stdio", "connected", 4]


@clause("TOOLS-12")
@each(
    "asked, answer",
    ping=(Sends("ping", id="s1"), {"result"}),
    elicitation=(Sends("elicitation/create", QUESTION, "s2"), {"result", "error"}),
)
def test_a_servers_request_is_answered(mcp, toolbox, sandbox, asked, answer):
    toolbox.script("box.ping", (asked, gate := Gate()))
    received = toolbox.servers["box"].received
    reply = mcp.call("box.ping", wait=False)

    [response] = sandbox.journal.wait_for(
        "a response", lambda: [m for m in received if m.get("id") == asked.id]
    )
    gate.open()

    assert (bool(answer & set(response)), reply.text) == (True, "pong")


@clause("TOOLS-12")
@each(
    "noise",
    log_message=Sends("notifications/message", {"level": "error", "data": "E1"}),
    more_stderr_than_a_pipe_holds=Stderr(b"x" * 1_000_000),
)
def test_a_servers_noise_disturbs_no_call(mcp, toolbox, noise):
    toolbox.script("box.ping", noise)

    reply = mcp.call("box.ping")

    assert (reply.text, reply.ending) == ("pong", "success")


@clause("TOOLS-18")
def test_a_server_of_the_first_revision_is_used(mcp):
    assert mcp.call("old.t", {"x": 1}).text == '{"x": 1}'


def impatient(sandbox):
    # One call must finish within the limit, on a busy machine too.
    return Config(servers={"box": sandbox.fake(Toolbox).serve("box")}, env=tool_timeout(2))


def impatient_with_a_url(sandbox):
    """Apart from the other, since a router that has no `url` servers may refuse to start."""
    far = sandbox.fake(Toolbox).serve("far", [Tool("t")], "http", expendable=True)
    return Config(servers={"far": far}, env=tool_timeout(1))


@clause("TOOLS-15")
@configured(impatient_with_a_url)
def test_a_call_to_a_url_server_times_out_too(mcp, toolbox):
    toolbox.script("far.t", (late := Gate(), "late"))

    assert mcp.call("far.t").ending == "failure"
    late.open()


@clause("TOOLS-15")
@configured(impatient)
def test_a_late_result_goes_to_no_other_call(mcp, toolbox, sandbox):
    late, own = Gate(), Gate()
    toolbox.script("box.ping", (late, "late"), (own, "own"))
    assert mcp.call("box.ping").ending == "failure"

    second = mcp.call("box.ping", wait=False)
    first, _ = toolbox.wait_for_calls(2)
    late.open()
    sandbox.journal.wait_for("the late result", lambda: first.finished)
    own.open()

    assert second.text == "own"


@clause("TOOLS-16")
@configured(impatient)
def test_a_call_that_times_out_is_cancelled(mcp, toolbox):
    toolbox.script("box.ping", STALL)

    mcp.call("box.ping")

    toolbox.wait_for_cancellation(*toolbox.wait_for_calls(1))
