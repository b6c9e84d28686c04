"""Cases on the Claude Code executor.

The fake CLI works out what a router's flags allow, and the cases judge that.
"""

import json
from pathlib import Path

from woollama_fixtures.claude import Claude
from woollama_fixtures.toolbox import STANDARD_TOOLS, Tool, Toolbox

from ...client import Client
from ...client.responses import ResponseReply
from ...target import Config, Sandbox, recipe
from .. import each

MODEL = "claude-code/haiku"
SECRET = "box-canary-81d4f0"
"""A secret that is set in the `env` of the server `box`."""
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SPLICED = "ping,mcp__shed__secret"
SHED = [*STANDARD_TOOLS, Tool("ping2"), Tool("a.b"), Tool("a_b"), Tool(SPLICED)]


def without_servers(sandbox: Sandbox) -> Config:
    program = str(sandbox.fake(Claude).program)
    return Config(recipes={"alone": recipe(MODEL)}, env={"WOOLLAMA_CLAUDE_BIN": program})


def with_claude(sandbox: Sandbox) -> Config:
    toolbox, basic = sandbox.fake(Toolbox), without_servers(sandbox)
    tools = {
        "counter": ["box.count_to"],
        "two-servers": ["box.echo", "shed.echo"],
        "sibling": ["shed.ping"],
        "collision": ["shed.a_b"],
        "comma": [f"shed.{SPLICED}"],
        "star": ["shed.*"],
        "nowhere": ["nowhere.ping"],
    }
    return Config(
        servers={
            "box": toolbox.serve("box") | {"env": {"BOX_TOKEN": SECRET}},
            "shed": toolbox.serve("shed", SHED),
        },
        recipes={**basic.recipes, **{name: recipe(MODEL, listed) for name, listed in tools.items()}},
        env=basic.env,
    )


def hook(command: str) -> str:
    """Return a settings file that makes the CLI run this command when it starts."""
    return json.dumps({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}})


def transcripts(sandbox: Sandbox) -> set[Path]:
    return set(sandbox.home.glob(".claude/projects/*/*.jsonl"))


def _resumed(router: Client, text: str) -> ResponseReply:
    return router.respond(MODEL, text, conversation=router.respond(MODEL, store=True).conversation)


in_each_way = each(
    "ask",
    alone=lambda router, text: router.chat("woollama/alone", text),
    delegated=lambda router, text: router.chat("woollama/counter", text),
    resumed=_resumed,
)
