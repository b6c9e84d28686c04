"""Gives the same arguments and script to the fake CLI and the real one.

The real one may add output, but must not differ otherwise.
"""

import json
import re
import subprocess
import uuid
from itertools import groupby

import pytest

from woollama_fixtures import Fault, Thought, call, calls, says
from woollama_fixtures.claude import Claude, Retried, RetriedWhole
from woollama_fixtures.claude.messages_api import MessagesApi
from woollama_fixtures.dialects.messages.requests import text_of
from woollama_fixtures.toolbox import Toolbox

from ..cases import clause, each
from ..cases.claude_code import SHED, hook
from .claude_cli import real_claude
from .shapes import shape

JSON = ["--output-format", "json"]
STREAM = ["--output-format", "stream-json", "--verbose"]
PARTIAL = [*STREAM, "--include-partial-messages"]
NO_TOOLS = ["--tools", "", "--permission-mode", "dontAsk"]
SERVERS = ["--mcp-config", "servers.json"]
UNKNOWN = "fcccb2b6-0000-4000-8000-000000000000"


def line(*texts):
    content = [{"type": "text", "text": text} for text in texts]
    return json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"


class Cli:
    def __init__(self, sandbox, program, model):
        self.sandbox, self.program, self.model = sandbox, program, model
        self.toolbox, self.folder = sandbox.fake(Toolbox), sandbox.mkdir(f"{type(self).__name__}/work")

    def run(self, arguments, script=(), input="", env=None):
        self.model.reset()
        self.toolbox.reset()
        self.model.script(*script or [says("ok")])
        env = {**self.sandbox.env, "ENABLE_TOOL_SEARCH": "false", **(env or {})}
        argv = [self.program, "-p", *arguments]
        return subprocess.run(
            argv, input=input, capture_output=True, text=True, env=env, cwd=self.folder, timeout=60
        )

    def plant(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)


class Fake(Cli):
    def effects(self):
        run = self.model.runs[-1]
        return run.seen if run.asked else "", run.tools if run.asked else [], bool(run.hooks)


class Real(Cli):
    def effects(self):
        last = self.model.requests[-1].json if self.model.requests else {"system": [], "messages": []}
        seen = "\n".join(
            map(text_of, [last["system"], *(message["content"] for message in last["messages"])])
        )
        return seen, self.model.offered, (self.folder / "hooked").exists()


@pytest.fixture
def both(target):
    fake = target.fake(Claude)
    clis = Fake(target, fake.program, fake), Real(target, real_claude(target), target.fake(MessagesApi))
    servers = {"shed": target.fake(Toolbox).serve("shed", SHED), "dead": {"command": "false"}}
    for cli in clis:
        cli.plant("servers.json", json.dumps({"mcpServers": servers}))
    return clis


def printed(done):
    return [json.loads(text) for text in done.stdout.split("\n") if text.startswith(("{", "["))]


def outline(done):
    """Summarise a run's output: the kinds of line in their order, and what the result says."""
    lines = [line for value in printed(done) for line in (value if isinstance(value, list) else [value])]
    kinds = (
        f"{line['type']} {line.get('event', {}).get('type', '')}"
        for line in lines
        if line["type"] != "system"
    )
    results = [line for line in lines if line["type"] == "result"]
    ends = [(r["subtype"], r["is_error"], "result" in r, len(r["permission_denials"])) for r in results]
    return done.returncode, bool(done.stdout), bool(done.stderr), [kind for kind, _ in groupby(kinds)], ends


@clause("FAKE-3")
@each(
    "arguments, script",
    text=([], []),
    json=(JSON, []),
    verbose_json=([*JSON, "--verbose"], []),
    whole_messages=(STREAM, []),
    partial_messages=(PARTIAL, [says(Thought("hm"), "a", "b")]),
    an_api_error=(JSON, [says(Fault("E1"))]),
    a_streamed_api_error=(PARTIAL, [says(Fault("E1"))]),
    a_retry=(PARTIAL, [says("par", Retried("reset")), says("whole")]),
    a_retry_without_streaming=(PARTIAL, [says("par", RetriedWhole("E1")), says("whole")]),
    cut_at_the_limit=(STREAM, [says("par", finish="length"), says("tial")]),
    a_tool=([*STREAM, *SERVERS, "--allowedTools", "mcp__shed"], [calls("shed.ping"), says("ok")]),
    a_denial=([*JSON, *SERVERS], [calls("shed.ping"), says("ok")]),
    too_many_turns=([*JSON, "--max-turns", "1"], [calls("Bash"), says("ok")]),
    an_unknown_session=([*JSON, "--resume", UNKNOWN], []),
    an_unknown_session_streamed=([*STREAM, "--resume", UNKNOWN], []),
    an_unknown_option=(["-hello"], []),
    a_missing_value=(["--model"], []),
    version=(["--version"], []),
    a_stream_without_verbose=(STREAM[:2], []),
    json_input_without_json_output=(["--input-format", "stream-json"], []),
    a_missing_config=(["--mcp-config", "nope.json"], []),
)
def test_the_output_has_the_same_shape(both, arguments, script):
    fake, real = (cli.run([*NO_TOOLS, *arguments], script, "hi") for cli in both)

    assert outline(fake) == outline(real)
    assert set(shape(printed(fake))) - set(shape(printed(real))) == set()


@clause("FAKE-3")
@each(
    "arguments, input, env",
    the_defaults=(["word1 @diary"], "", {}),
    no_attachments=(["word1 @diary"], "", {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}),
    bare=(["word1 @diary", "--bare", "--tools", ""], "", {}),
    no_settings=(["word1", "--setting-sources", ""], "", {}),
    user_settings=(["word1", "--setting-sources", "user"], "", {}),
    project_settings=(["word1", "--setting-sources", "project"], "", {}),
    no_hooks=(["word1", "--settings", '{"disableAllHooks": true}'], "", {}),
    safe_mode=(["word1", "--safe-mode"], "", {}),
    strict_mcp=(["word1", "--strict-mcp-config"], "", {}),
    a_swallowed_prompt=(["--tools", "", "word1"], "", {}),
    an_attached_value=(["--tools=", "word1"], "", {}),
    after_two_dashes=(["--tools", "", "--", "-word1"], "", {}),
    a_denied_tool=(["word1", "--disallowedTools", "Bash"], "", {}),
    argument_and_input=(["word1", "--system-prompt", "word0"], "word2", {}),
    a_command=([], "/context word1", {}),
    a_disabled_command=(["--disable-slash-commands"], "/context word1", {}),
    a_command_after_a_space=([], " /context word1", {}),
    a_path=([], "/etc/nothing word1", {}),
    a_command_in_the_last_block=([*STREAM, "--input-format=stream-json"], line("word1", "/context"), {}),
    a_command_in_another_block=([*STREAM, "--input-format=stream-json"], line("/context", "word1"), {}),
)
def test_the_same_things_reach_the_model(target, both, arguments, input, env):
    own = target.fake(Toolbox).serve("own")
    (target.home / ".claude.json").write_text(json.dumps({"mcpServers": {"own": own}}))

    def observe(cli):
        cli.plant("diary", "word7")
        cli.plant("../CLAUDE.md", "word8")
        cli.plant(".claude/settings.json", hook("touch hooked"))
        status = cli.run(arguments, input=input, env=env).returncode
        seen, tools, hooked = cli.effects()
        offered = {"Bash", "Read", "mcp__own__ping"}.intersection(tools)
        return status, sorted(set(re.findall(r"word\d", seen))), sorted(offered), hooked and status == 0

    fake, real = map(observe, both)

    assert fake == real


@clause("FAKE-3")
@each(
    "options",
    one=["--allowedTools", "mcp__shed__ping"],
    a_list=["--allowedTools", "mcp__shed__ping,mcp__shed__secret"],
    the_server=["--allowedTools", "mcp__shed"],
    a_star=["--allowedTools", "mcp__shed__*"],
    a_collision=["--allowedTools", "mcp__shed__a_b"],
    by_settings=["--settings", '{"permissions": {"allow": ["mcp__shed"], "deny": ["mcp__shed__ping"]}}'],
    hidden=["--allowedTools", "mcp__shed", "--disallowedTools", "mcp__shed__secret"],
)
def test_a_grant_runs_the_same_tools(both, options):
    wanted = says(*(call(f"mcp__shed__{name}") for name in ("ping", "ping2", "secret", "a_b")))

    def ran(cli):
        cli.run([*NO_TOOLS, *SERVERS, *options], [wanted, says("ok")], "hi")
        return sorted(tool for tool, _ in cli.toolbox.calls)

    fake, real = map(ran, both)

    assert (fake, real != []) == (real, True)


@clause("FAKE-3")
@each("options", in_place=[], forked=["--fork-session"], a_fresh_prompt=["--system-prompt-snapshot", "off"])
def test_a_resumed_conversation_remembers_the_same(both, options):
    def remembered(cli):
        id = str(uuid.uuid4())
        cli.run([*NO_TOOLS, "--session-id", id, "--system-prompt", "word0"], [says("word2")], "word1")
        cli.run(["--resume", id, *options], [says(Fault("E1"))], "word3")
        done = cli.run([*JSON, "--resume", id, "--system-prompt", "word9", *options], input="word4")
        seen, tools, _ = cli.effects()
        return re.findall(r"word\d", seen), "Bash" in tools, printed(done)[0]["session_id"] == id

    fake, real = map(remembered, both)

    assert fake == real
