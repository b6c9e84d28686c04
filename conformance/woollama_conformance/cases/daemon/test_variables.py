"""The documented environment variables, in the forms that no other case gives them."""

import re
import signal
import time

from woollama_fixtures import STALL, Fault, Gate, calls, refuses, says
from woollama_fixtures.backend import Pause
from woollama_fixtures.claude import Claude
from woollama_fixtures.proxy import RefusingProxy
from woollama_fixtures.toolbox import Toolbox

from ...client.chat import ChatReply
from ...client.mcp_transports import McpOverHttp
from ...client.responses import ResponseReply
from ...dialects.messages.replies import MessageReply
from ...target import Config, recipe
from ...wire.mcp import HANDSHAKE
from .. import clause, configured, each, needing, needs
from ..messages import HI
from .raw import post_raw
from .setups import TOKEN

FILES = ["inferencers.toml", "recipes.toml"]
REPLIES = {"/v1/chat/completions": ChatReply, "/v1/responses": ResponseReply, "/v1/messages": MessageReply}
SAID = says("Said at last")


@clause("HARD-12")
@each(
    "name, value",
    a_url_as_the_address=("WOOLLAMA_ADDRESS", "http://127.0.0.1:8080"),
    an_origin_with_a_path=("WOOLLAMA_ORIGINS", "https://a.invalid,https://b.invalid/chat"),
    every_origin=("WOOLLAMA_ORIGINS", "https://a.invalid,*"),
    every_secure_site=("WOOLLAMA_ORIGINS", "https://*"),
    every_site_on_a_port=("WOOLLAMA_ORIGINS", "http://*:8080"),
)
def test_check_config_names_an_unusable_variable(target, name, value):
    process = target.run("check-config", env={name: value})

    assert process.status != 0
    assert re.findall(f"{name}|Traceback", process.output)[:1] == [name]


@clause("CONFIG-16")
@each(
    "own, ollamas, expected",
    every_address=(None, "0.0.0.0:1234", "http://localhost:1234"),
    every_address_with_a_scheme=(None, "http://[::]", "http://localhost"),
    no_port=("", "[::1]", "http://[::1]:11434"),
    a_scheme=(None, "https://127.0.0.2/", "https://127.0.0.2"),
    another_machine=(None, "gpu.invalid:1234", "http://localhost:11434"),
    both=("http://me:secret@127.0.0.1:4321/v1/", "127.0.0.1:1234", "http://127.0.0.1:4321"),
)
def test_ollama_host_is_followed_on_this_machine(target, own, ollamas, expected):
    # No request is sent, so a router that is wrong here reaches nobody.
    said = target.run("check-config", env={"WOOLLAMA_OLLAMA_URL": own, "OLLAMA_HOST": ollamas}).output

    assert f"{expected}/v1\n" in said, "check-config shows where Ollama is asked"
    assert "secret" not in said, "it shows no password"
    assert ("OLLAMA_HOST" in said) == ("invalid" in ollamas), "it warns only if the variable is not followed"


@clause("CONFIG-15")
def test_a_misnamed_file_draws_a_warning_and_a_dead_link_is_a_fault(target):
    (target.config_dir / "recipes.toml").rename(target.config_dir / "Recipes.toml.txt")
    misnamed = target.run("check-config")
    (target.config_dir / "inferencers.toml").unlink()
    (target.config_dir / "inferencers.toml").symlink_to("moved-away")

    assert "Recipes.toml.txt" in misnamed.output, "the file that is ignored is named"
    listed = [re.search(f"(?m)^/.*/{name}(.*): (.*)", misnamed.output) for name in FILES]
    assert ["bundled" in line[1] for line in listed] == [False, True], "it says which file is not the user's"
    assert {"fake", "ollama"} <= set(listed[0][2].split(", ")), "it lists what a file defines"
    assert "streamer" in listed[1][2].split(", "), "it lists what the bundled file defines"
    assert re.search(r"(?m)/examples$", misnamed.output), "it prints the folder of examples"
    assert target.run("check-config").status != 0, "the built-in providers do not stand in for a dead link"


@clause("CONFIG-16")
def test_zero_switches_the_log_and_keep_alives_off(target, provider):
    provider.script(says(Pause(0.03), "ok"), says("ok"))
    env = {"WOOLLAMA_REQUEST_LOG": "0", "WOOLLAMA_KEEP_ALIVE_SECS": "0", "XDG_RUNTIME_DIR": None}
    # An empty variable counts as unset.
    env |= dict.fromkeys(
        ["WOOLLAMA_BACKEND_TIMEOUT_SECS", "WOOLLAMA_MCP_MAX_NESTING", "WOOLLAMA_EXAMPLES_DIR"], ""
    )
    router = target.start(env=env | {"WOOLLAMA_TOKEN": TOKEN, "WOOLLAMA_ORIGINS": "*"})

    reply = router.chat("fake/m", stream=True, headers={"x-api-key": TOKEN, "origin": "https://any.invalid"})
    unpaused = router.chat("fake/m", stream=True, headers={"x-api-key": TOKEN})
    target.poll("the address file in the temporary folder", (target.temp_dir / "woollama.addr").exists)
    router.process.stop()

    assert reply.text == "ok", "with a token, every page may be listed"
    with_a_pause, without = ((b"\n" + each.body).count(b"\n:") for each in (reply, unpaused))
    assert max(with_a_pause - without, 0) == 0, "a pause adds no keep-alive to the stream"
    assert "/v1/chat/completions" not in router.process.output, "the request is not logged"
    assert router.process.output.strip(), "the start still is"


@clause("CONFIG-16")
@needs("extras.executors")
def test_zero_lifts_the_limit_on_claude(target):
    (claude := target.fake(Claude)).always(says("ok"))
    env = {"WOOLLAMA_CLAUDE_BIN": str(claude.program), "WOOLLAMA_CLAUDE_PROCESSES": "0"}
    # The turn is stored, so this start also shows which variable chooses the state folder.
    env |= {"WOOLLAMA_STATE_DIR": "~/kept", "XDG_STATE_HOME": str(target.state_dir)}

    assert target.start(env=env).respond("claude-code/haiku", store=True).text == "ok"
    assert list(target.home.glob("kept/*")) != [], "WOOLLAMA_STATE_DIR wins, with its `~` expanded"


@clause("LIFE-12")
def test_an_open_request_may_finish_after_a_signal(target, provider):
    provider.script(says("a", gate := Gate(), "b"))
    router = target.start()
    reply = router.chat("fake/m", stream=True, wait=False)
    reply.wait_for_text("a")

    for number in (signal.SIGTERM, signal.SIGINT):
        router.process.send_signal(number)
        time.sleep(0.05)  # Nothing shows that a router has begun to stop.
    gate.open()

    assert reply.text == "ab", "the stream ends as usual"
    assert router.process.wait() == 0, "the second signal does not spoil the exit"
    assert not target.address_file.exists(), "the address file is removed"


@clause("CONFIG-17")
@each(
    "answer, words",
    an_answer=(says("ok"), ["200"]),
    a_refusal=(refuses(429, "later"), ["429"]),
    a_broken_stream=(says("a", Pause(), Fault("no")), ["200", "upstream_error"]),
    a_disconnect=(says("a", STALL), ["200", "hang-up"]),
)
def test_a_request_is_logged(router, provider, answer, words):
    provider.always(answer)
    model = f"fake/{words[-1]}-model"
    reply = router.respond(model, stream=True, store=False, wait=False)
    if "hang-up" in words:
        reply.wait_for_text("a")
        reply.disconnect()

    line = router.journal.wait_for(
        "the request's line in the log",
        lambda: re.search(f".*/v1/responses.*{model}.*\n", router.process.output),
    )

    assert [word for word in words if word not in line[0].replace(model, "")] == [], "it says how it ended"
    assert re.search(r"\bPOST\b.*\b\d{1,5} ?ms\b", line[0]), "it has the method and the time taken"


@clause("CONFIG-17")
def test_a_request_that_is_broken_off_is_logged(router):
    post_raw(router, "content-length: 2", b"{").close()

    router.journal.wait_for(
        "a line with the route and `hang-up`",
        lambda: re.search("/v1/chat/completions.*hang-up", "".join(router.process.written_in_case())),
    )


@clause("CONFIG-17")
@needs("mcp.http", "mcp.chat")
def test_a_failed_mcp_call_is_logged(sandbox, router, provider):
    provider.always(refuses(400, "no"))
    client = McpOverHttp(HANDSHAKE, router, sandbox.noticed, sandbox.launch.time_to_start)

    client.call("chat", {"recipe": "plain", "messages": HI})
    client.close()

    router.journal.wait_for(
        "a line with the tool or its recipe, and `tool-error`",
        lambda: re.search("/mcp.*(chat|plain).*tool-error", "".join(router.process.written_in_case())),
    )


QUICK = 0.1


def impatient(sandbox):
    # Where a limit has two sources, the one that counts here is 0.
    env = {"WOOLLAMA_BACKEND_TIMEOUT_SECS": str(QUICK), "WOOLLAMA_KEEP_ALIVE_SECS": "0.02"}
    env |= {"WOOLLAMA_MCP_CALL_TIMEOUT_SECS": str(QUICK), "WOOLLAMA_TOOL_TIMEOUT": "0"}
    providers = {"patient": {"timeout": 0}, "slow": {"timeout": 60, "fallbacks": {"m": ["patient/m"]}}}
    providers |= {name: {"timeout": 0, "dialect": name} for name in ("messages", "responses")}
    servers = {"box": sandbox.fake(Toolbox).serve("box", transport="http")}
    return Config(providers, {"plain": recipe("patient/m", ["box.ping"])}, servers, env=env)


@clause("CONFIG-16")
@configured(impatient)
def test_a_providers_timeout_replaces_the_variable(router, provider):
    provider.always(lambda request: time.sleep(2 * QUICK) or says("ok"))

    replies = [router.chat(model, wait=False) for model in ("patient/m", "slow/other", "fake/m")]

    assert [reply.status for reply in replies] == [200, 200, 504]


@clause("CONFIG-16")
@configured(impatient)
def test_the_tool_timeout_wins_over_its_other_name(router, provider, toolbox):
    provider.script(calls("box.ping"), says("ok"))
    toolbox.script("box.ping", (Pause(2 * QUICK), "late"))

    router.chat("woollama/plain")

    assert provider.prompts[-1].messages[-1].parts[0].parts[0].text == "late", "the tool is waited for"


def sign_of_life(path):
    return b"event: ping" if path == "/v1/messages" else b"\n:"


@clause("FIT-13")
@configured(impatient)
@each(
    "path, fields",
    messages=needing(
        ("/v1/messages", {"model": "messages/m", "messages": HI, "max_tokens": 9}), "provider.messages"
    ),
    responses=needing(("/v1/responses", {"model": "responses/m", "input": "hi"}), "provider.responses"),
    pattern=("/w1/patterns/plain/run", {"input": "hi"}),
)
def test_a_relayed_stream_and_a_patterns_run_get_keep_alives(router, provider, path, fields):
    provider.always(says("a", gate := Gate(), "b"))
    reply = router.send(REPLIES.get(path, ChatReply), "POST", path, fields | {"stream": True}, wait=False)
    reply.wait_for_text("a")
    seen = len(reply.received)

    reply.wait_until("a keep-alive", lambda: sign_of_life(path) in reply.received[seen - 1 :])
    gate.open()

    assert reply.result.text == "ab", "the keep-alives leave the answer whole"


@clause("FALL-14")
@configured(impatient)
@each("path", chat="/v1/chat/completions", responses="/v1/responses", messages="/v1/messages")
@each("last", answers=SAID, fails=refuses(500, "Failed at last"))
def test_a_keep_alive_is_no_part_of_a_reply(router, provider, path, last):
    gate = Gate()
    provider.always(
        lambda request: gate.wait(10) and (refuses(500, "no") if "slow" in request.path else last)
    )
    question = {"input": "hi"} if "responses" in path else {"messages": HI, "max_tokens": 9}
    reply = router.send(
        REPLIES[path], "POST", path, {"model": "slow/m", "stream": True, **question}, wait=False
    )

    reply.wait_until("a keep-alive", lambda: sign_of_life(path) in b"\n" + reply.received)
    gate.open()

    assert reply.result.failed == (last is not SAID), "the stream ends as the fallback does"
    said = reply.result.error if reply.result.failed else reply.result.text
    assert " at last" in said, "the fallback is still tried, and its end is in the stream"


@clause("HARD-22")
def test_each_proxy_variable_has_its_place(target, provider):
    general = RefusingProxy(target.journal, target.home)
    target.cleanup.callback(general.close)
    env = dict.fromkeys(name for name in target.env if name.lower().endswith("_proxy"))
    env |= {"HTTP_PROXY": target.outside.url.removeprefix("http://"), "ALL_PROXY": general.url}
    env |= {"NO_PROXY": "corp.invalid, port.invalid:81,0.0.0.0/31"}
    # 0.0.0.0 is not loopback, yet leads to this machine's own ports. The other hosts do not exist.
    addresses = [provider.url.replace("127.0.0.1", "0.0.0.0"), provider.url, "https://secure.invalid"]
    near_misses = ["notcorp.invalid", "corp.invalid.other.invalid", "port.invalid:8181"]
    addresses += [f"http://{host}" for host in near_misses]
    router = target.start(
        Config({f"p{at}": {"base_url": f"{url}/v1"} for at, url in enumerate(addresses)}), env
    )
    provider.always(says("ok"))

    served = [router.chat(f"p{at}/m").status == 200 for at in range(len(addresses))]

    assert served[:2] == [True, True], "a listed network and loopback are reached directly"
    assert {request.target for request in general.requests} == {"secure.invalid:443"}, (
        "ALL_PROXY is for the rest"
    )
    assert {request.headers["host"] for request in target.outside.requests} == {*near_misses}
