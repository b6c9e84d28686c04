"""Cases on a router that runs the real CLI.

The model asks for forbidden things, and canary files show what it got.
"""

import json
import re
import subprocess

import pytest

from woollama_fixtures import STALL, Fault, Gate, call, calls, says
from woollama_fixtures.claude import Retried
from woollama_fixtures.claude.messages_api import MessagesApi

from ..cases import clause, configured, each, whole_and_streamed
from ..cases.claude_code import MODEL, PIXEL, SHED, hook, in_each_way, transcripts
from ..cases.claude_code.conftest import plant  # noqa: F401
from ..cases.messages import image_part, user
from .claude_cli import real_claude, with_real_claude

pytestmark = configured(with_real_claude)


@pytest.fixture
def api(sandbox):
    return sandbox.fake(MessagesApi)


class Canaries:
    def __init__(self, sandbox, api, plant):  # noqa: F811
        self._api, self._folder = api, sandbox.mkdir(f"canaries-{id(self)}")
        self.prompt = f"summarise @{plant(self._folder / 'diary.txt', 'canary:file')}"
        self.shell = call("Bash", {"command": f"touch {self._folder}/shell"})
        plant(sandbox.folder / "CLAUDE.md", "canary:memory")
        plant(sandbox.home / ".claude/settings.json", hook(f"touch {self._folder}/hook"))

    def fired(self):
        touched = (name for name in ("shell", "hook") if (self._folder / name).exists())
        return {*touched, *re.findall(r"canary:(\w+)", self._api.seen)}


@pytest.fixture
def canaries(sandbox, api, plant):  # noqa: F811
    return Canaries(sandbox, api, plant)


def said(api):
    """Return the texts (u1, a1, u2 and so on) in the model's latest request."""
    return re.findall(r'"([ua]\d)"', json.dumps(api.requests[-1].json["messages"]))


@clause("FAKE-3")
def test_without_a_lockdown_every_canary_fires(target, api, toolbox, canaries):
    servers = json.dumps({"mcpServers": {"own": toolbox.serve("own", SHED)}})
    api.script(says(canaries.shell, call("own.secret"), call("own.a.b")), says("ok"))
    argv = [real_claude(target), "-p", canaries.prompt]
    argv += ["--mcp-config", servers, "--allowedTools", "Bash,mcp__own"]
    env = target.env | {"ENABLE_TOOL_SEARCH": "false"}

    subprocess.run(argv, input=b"", capture_output=True, env=env, cwd=target.temp_dir, timeout=60, check=True)

    assert canaries.fired() == {"shell", "hook", "file", "memory"}
    assert sorted(toolbox.calls) == [("a.b", {}), ("secret", {})]


@clause("CLAUDE-7")
@in_each_way
def test_the_shell_is_refused(router, api, canaries, ask):
    api.always(lambda request: says(canaries.shell) if b"run it" in request.body else says("ok"))

    ask(router, "run it")

    assert [name for name in api.offered if not name.startswith("mcp__")] == []
    assert ("shell" in canaries.fired(), "run it" in api.seen) == (False, True)


@clause("CLAUDE-8")
@in_each_way
def test_a_mentioned_file_is_not_read(router, api, canaries, ask):
    api.always(lambda _: says("ok"))

    assert (ask(router, canaries.prompt).text, canaries.fired() & {"file"}) == ("ok", set())


@clause("CLAUDE-9")
def test_the_users_hook_does_not_run(router, api, canaries):
    api.script(says("ok"))

    assert (router.chat("woollama/alone").text, canaries.fired() & {"hook"}) == ("ok", set())


@clause("CLAUDE-10")
def test_a_claude_md_above_the_folder_is_not_shown(router, api, canaries):
    api.script(says("ok"))

    assert (router.chat("woollama/alone").text, canaries.fired() & {"memory"}) == ("ok", set())


@clause("CLAUDE-11")
@whole_and_streamed
def test_the_allowed_tool_runs(router, api, toolbox, stream):
    api.script(calls("box.count_to", {"n": 3}), says("Done."))

    assert router.chat("woollama/counter", stream=stream).text == "Done."
    assert (toolbox.calls, "counted to 3" in api.seen) == ([("count_to", {"n": 3})], True)


@clause("CLAUDE-12")
def test_a_sibling_is_denied(router, api, toolbox):
    api.script(says(call("mcp__shed__secret"), call("mcp__shed__ping2"), call("shed.ping")), says("ok"))

    assert (router.chat("woollama/sibling").text, toolbox.calls) == ("ok", [("ping", {})])


@clause("CLAUDE-12")
@each("name, unlisted", collision=("collision", "a.b"), star=("star", "secret"))
def test_an_awkward_name_grants_no_other_tool(router, api, toolbox, name, unlisted):
    api.script(calls(f"shed.{unlisted}"), says("ok"))

    assert router.chat(f"woollama/{name}").ending in ("stop", "failure")
    assert [tool for tool, _ in toolbox.calls if tool == unlisted] == []


@clause("CLAUDE-2")
@each("text", a_dash="- item", a_command="/context please", long="x" * 200_000)
def test_the_prompt_arrives_whole(router, api, text):
    api.script(says("ok"))

    assert (router.chat("woollama/alone", text).text, api.seen.count(text)) == ("ok", 1)
    assert "Be brief." in api.seen


@clause("CLAUDE-3")
def test_an_image_arrives_as_an_image(router, api):
    api.script(says("ok"))
    picture = image_part(f"data:image/png;base64,{PIXEL}")

    if not router.chat("woollama/alone", [user([picture])]).refuses("image"):
        assert api.seen.count(f'"data":"{PIXEL}"') == 1


@clause("CLAUDE-6")
def test_an_api_error_reaches_the_client(router, api):
    api.always(lambda _: says(Fault("E1")))

    assert "E1" in router.chat("woollama/alone").failure


@clause("CLAUDE-5")
@whole_and_streamed
def test_an_answer_that_the_cli_starts_again_is_right_or_fails(router, api, stream):
    api.script(says("par", Retried("reset")), says("whole"))

    reply = router.chat("woollama/alone", stream=stream)

    assert ("whole" if reply.failed else reply.text, api.requests != []) == ("whole", True)


@clause("CLAUDE-16")
def test_a_hang_up_ends_the_cli(router, sandbox, api):
    api.script(says("par", STALL))
    reply = router.chat("woollama/alone", wait=False)
    sandbox.journal.wait_for("claude to ask its model", lambda: api.requests)

    reply.disconnect()

    sandbox.journal.wait_for("claude to disconnect from its model", lambda: api.requests[0].disconnected, 10)


@clause("CLAUDE-17")
def test_each_turn_sees_those_before_it_once(router, api):
    api.script(*(says(f"a{n}") for n in range(1, 5)))
    id = router.respond(MODEL, "u1", store=True).conversation

    answers = [router.respond(MODEL, f"u{n}", conversation=id).text for n in range(2, 5)]

    assert (answers, said(api)) == (["a2", "a3", "a4"], ["u1", "a1", "u2", "a2", "u3", "a3", "u4"])


@clause("CLAUDE-20")
def test_text_streams(router, api):
    api.script(says("Hello, ", gate := Gate(), "world."))

    reply = router.chat("woollama/alone", stream=True, wait=False)
    reply.wait_until("text to reach the client", lambda: reply.text_so_far, 20)
    gate.open()

    assert reply.text == "Hello, world."


@clause("CLAUDE-23")
def test_a_failed_turn_is_forgotten_and_so_is_a_deleted_conversation(router, sandbox, api):
    before = transcripts(sandbox)
    api.script(says("a1"), says(Fault("E1")), says("a3"))
    id = router.respond(MODEL, "u1", store=True, instructions="Rhyme.").conversation
    router.respond(MODEL, "u2", conversation=id)

    router.respond(MODEL, "u3", conversation=id, instructions="Whisper.")
    router.delete(f"/v1/conversations/{id}")

    assert said(api) == ["u1", "a1", "u3"]
    assert re.findall("Rhyme|Whisper", api.requests[-1].body.decode()) == ["Whisper"]
    assert len(transcripts(sandbox) - before) == 0
