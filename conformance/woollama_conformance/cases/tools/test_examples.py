"""Cases on what a router offers before its user has written any config."""

import json
import shlex
import sys

from woollama_fixtures import call, refuses, says
from woollama_fixtures.toolbox import Tool

from ...target import Config
from .. import clause, configured
from ..mcp import spawn_on_stdio
from . import tools_of


class NoFiles(Config):
    def files(self, provider, claimed=frozenset()):
        return {}


def unconfigured(sandbox):
    for file in sandbox.config_dir.iterdir():
        file.unlink()
    # A router may run its examples with `python`, which must then have fastmcp.
    python = sandbox.bin_dir / "python"
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    return NoFiles()


pytestmark = configured(unconfigured)


@clause("EXAMPLES-1")
def test_the_bundled_recipes_are_listed(router):
    recipes = {f"woollama/{name}" for name in ("streamer", "textcounter", "cc-assistant", "cc-counter")}

    assert recipes - set(router.models()) == set(), "no recipe is missing"


@clause("EXAMPLES-3")
def test_the_example_tools_are_listed_and_give_structured_results(router, mcp):
    counted = mcp.call("hello.count_to", {"n": 2, "delay_ms": 0}).result.get("structuredContent")
    words = mcp.call("textops.word_count", {"text": "one two  three"}).result.get("structuredContent")

    assert counted == {"count": 2, "total": 2, "done": True}
    assert words == {"result": 3}
    assert mcp.tool("textops.word_count")["outputSchema"]["properties"]["result"]["type"] == "integer"
    assert tools_of(router, "hello") == ["ask_user", "count_to", "hello"]
    assert tools_of(router, "textops") == ["reverse_text", "uppercase", "word_count"]


@clause("EXAMPLES-3")
def test_textcounter_draws_on_both_servers(mcp, provider):
    for tool in ("hello.count_to", "textops.word_count"):
        mcp.tool(tool)
    words = call("textops.word_count", {"text": "a b"})
    counting = call("hello.count_to", {"n": 2, "delay_ms": 0})
    provider.script(says(words, counting), says("Two."))

    assert mcp.chat("textcounter").text == "Two."

    results = [
        json.loads(m["content"]) for m in provider.requests[-1].json["messages"] if m["role"] == "tool"
    ]
    assert results in ([count, {"count": 2, "total": 2, "done": True}] for count in (2, {"result": 2}))


@clause("MCPX-12")
def test_a_missing_model_is_explained(router, mcp, provider):
    mcp.tool("hello.count_to")
    provider.always(lambda request: refuses(404, f"model '{request.json['model']}' not found"))

    assert "ollama pull" in router.chat("woollama/streamer").error["message"]


@clause("EXAMPLES-2")
def test_the_examples_folder_can_be_named(target, toolbox):
    for name in ("hello", "textops"):
        entry = toolbox.serve(name, [Tool("elsewhere")])
        source = f"import os\nos.execv({entry['command']!r}, {[entry['command'], *entry['args']]!r})\n"
        (target.mkdir(f"my examples/mcp-{name}") / "server.py").write_text(source)

    _, mcp = spawn_on_stdio(target, WOOLLAMA_EXAMPLES_DIR=str(target.folder / "my examples"))

    assert [mcp.call(f"{name}.elsewhere").text for name in ("hello", "textops")] == ["{}", "{}"]
