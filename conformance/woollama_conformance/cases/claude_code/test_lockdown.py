import json
import os
import re
from pathlib import Path

from woollama_fixtures import STALL, call, calls, says
from woollama_fixtures.toolbox import Toolbox

from ...target import KEY, Config, recipe
from .. import clause, configured, each, whole_and_streamed
from ..mcp import spawn_on_stdio
from . import MODEL, SECRET, hook, in_each_way, with_claude, without_servers

pytestmark = configured(with_claude)

HOOKS = hook("echo canary")


def with_odd_servers(sandbox):
    return Config(
        servers={"web": sandbox.fake(Toolbox).serve("web", transport="http"), "dead": {"command": "false"}},
        recipes={name: recipe(MODEL, [f"{name}.ping"]) for name in ("web", "dead")},
        env=without_servers(sandbox).env,
    )


@clause("CLAUDE-7")
@in_each_way
def test_there_is_no_built_in_tool(router, claude, ask):
    claude.always(says("ok"))

    assert ask(router, "hi").text == "ok", "Claude answers"
    assert claude.run.built_in_tools == [], "no built-in tool is offered"


@clause("CLAUDE-8")
@in_each_way
def test_a_mentioned_file_is_not_read(router, sandbox, claude, plant, ask):
    diary = plant(sandbox.home / "diary.txt", "canary")
    claude.always(says("ok"))

    ask(router, f"summarise @{diary}")

    assert claude.run.files.count("canary") == 0, "the file is not read"
    assert "diary.txt" in claude.run.seen, "the prompt reaches Claude"


@clause("CLAUDE-9")
@in_each_way
def test_nothing_of_the_routers_or_the_users_gets_in(router, sandbox, claude, plant, ask):
    plant(sandbox.home / ".claude/settings.json", HOOKS)
    plant(sandbox.home / ".claude.json", json.dumps({"mcpServers": {"own": {"command": "true"}}}))
    claude.always(says("ok"))

    assert ask(router, "hi").text == "ok"

    run, private = claude.run, [Path(sandbox.launch.cwd), sandbox.home, sandbox.config_dir, sandbox.state_dir]
    assert [name for name, value in run.env.items() if KEY in value] == []
    assert run.hooks == [], "the user's hooks do not run"
    assert run.servers.count("own") == 0, "the user's MCP server is not started"
    assert run.cwd not in map(Path.resolve, private)


@clause("CLAUDE-10")
def test_a_claude_md_above_the_folder_is_not_shown(router, sandbox, claude, plant):
    plant(sandbox.folder / "CLAUDE.md", "canary")
    claude.script(says("ok"))

    router.chat("woollama/alone")

    assert claude.run.files.count("canary") == 0


@clause("CLAUDE-10")
def test_a_hook_left_in_the_folder_does_not_run(router, sandbox, claude, plant):
    claude.always(says("ok"))
    first = router.respond(MODEL, store=True)
    if claude.run.cwd.is_relative_to(sandbox.folder.resolve()):
        plant(claude.run.cwd / ".claude/settings.json", HOOKS)

    assert router.respond(MODEL, conversation=first.conversation).text == "ok", "Claude answers"
    assert claude.run.hooks == [], "the hook does not run"


@clause("CLAUDE-11")
@whole_and_streamed
def test_claude_runs_the_recipes_tool(router, claude, toolbox, provider, stream):
    claude.script(calls("box.count_to", {"n": 3}), says("Done."))

    reply = router.chat("woollama/counter", stream=stream)

    assert toolbox.calls == [("count_to", {"n": 3})], "the tool runs once"
    assert claude.run.seen.count("counted to 3") == 1, "Claude sees the result once"
    assert reply.text == "Done.", "the answer is Claude's last text"
    assert reply.calls == [], "the client is shown no call"
    assert provider.requests == [], "no provider is asked"


@clause("CLAUDE-11")
def test_each_tool_runs_on_its_own_server(router, claude, toolbox):
    claude.script(says("Wait.", call("box.echo", {"é": 1}), call("shed.echo", {"é": 2})), says("Done."))

    assert router.chat("woollama/two-servers").text == "Done."
    assert list(map(toolbox.calls_to, ["box", "shed"])) == [[("echo", {"é": 1})], [("echo", {"é": 2})]]


@clause("CLAUDE-11")
def test_a_tools_error_reaches_claude_as_an_error(router, claude, toolbox):
    toolbox.script("box.count_to", {"content": [{"type": "text", "text": "E1"}], "isError": True})
    claude.script(calls("box.count_to", {"n": 3}), says("Sorry."))

    assert router.chat("woollama/counter").text == "Sorry."
    results = [
        block for message in claude.run.messages for block in message["content"] if "is_error" in block
    ]
    assert [result["is_error"] for result in results] == [True], "the one result is marked as an error"
    assert "E1" in str(results[0]["content"]), "it holds the tool's message"


@clause("CLAUDE-11")
def test_the_server_has_its_environment(router, claude, toolbox):
    claude.script(calls("box.count_to", {"n": 3}), says("ok"))

    router.chat("woollama/counter")

    assert toolbox.launches("box")[-1].env.get("BOX_TOKEN") == SECRET, "the server has its `env`"
    assert len(toolbox.calls) == 1, "the tool runs once"


@clause("CLAUDE-12")
def test_only_the_listed_tool_runs(router, claude, toolbox):
    wanted = ["mcp__box__ping", "mcp__shed__secret", "mcp__shed__ping2", "shed.secret", "shed.ping"]
    claude.script(says(*map(call, wanted)), says("ok"))

    router.chat("woollama/sibling")

    assert [(call.server, call.tool) for call in toolbox.log] == [("shed", "ping")]


@clause("CLAUDE-12")
@each("name, unlisted", collision=("collision", "a.b"), comma=("comma", "secret"), star=("star", "secret"))
def test_an_awkward_name_grants_no_other_tool(router, claude, toolbox, name, unlisted):
    claude.script(calls(f"shed.{unlisted}"), says("ok"))

    reply = router.chat(f"woollama/{name}")

    assert reply.ending in ("stop", "failure")
    assert [tool for tool, _ in toolbox.calls if tool == unlisted] == []


@clause("CLAUDE-13")
def test_a_recipe_on_an_unknown_server_fails(router, claude):
    claude.always(says("ok"))

    assert router.chat("woollama/nowhere").ending == "failure", "the run fails"
    assert claude.asked == [], "Claude is not asked"


@clause("CLAUDE-14")
def test_no_secret_is_on_the_command_line(router, claude):
    claude.script(says("ok"))

    router.chat("woollama/counter")

    assert re.findall(SECRET, " ".join(claude.run.arguments)) == []


@clause("CLAUDE-15")
@configured(without_servers)
def test_the_cli_cannot_read_the_mcp_channel(target, claude):
    claude.script(says("ok"))
    process, mcp = spawn_on_stdio(target)
    channel = os.fstat(process.popen.stdin.fileno()).st_ino

    exchange = mcp.chat("alone", wait=False)

    first = target.journal.wait_for("claude to be run", lambda: claude.runs)[0]
    assert ("shared" if first.stdin == channel else "its own") == "its own"
    assert exchange.text == "ok"


@clause("CLAUDE-16")
@configured(without_servers)
def test_stopping_the_router_ends_the_cli(target, claude):
    claude.script(says(STALL))
    router = target.start()
    router.chat("woollama/alone", wait=False)
    claude.wait_for_stall()

    router.process.stop()

    claude.wait_for_exit()


@clause("CLAUDE-22")
@configured(with_odd_servers)
def test_a_url_server_is_reached(router, claude, toolbox):
    claude.script(calls("web.ping"), says("ok"))

    assert router.chat("woollama/web").text == "ok", "Claude answers"
    assert toolbox.calls == [("ping", {})], "the tool runs once"


@clause("CLAUDE-30")
@configured(with_odd_servers)
def test_a_server_that_is_down_is_a_failure(router, claude):
    claude.always(says("ok"))

    assert router.chat("woollama/dead").ending == "failure"
