"""Cases on Managed Agents. The fake follows the types of Anthropic's SDK."""

from woollama_fixtures import says
from woollama_fixtures.agents import ManagedAgents
from woollama_fixtures.turns import Turn

from ...client import Client
from ...client.responses import ResponseReply
from ...target import Config, Sandbox, recipe

MODEL = "claude-agent/claude-haiku-4-5"
ANTHROPIC_KEY = "sk-ant-canary-3c9a71"


def with_agents(sandbox: Sandbox) -> Config:
    env = {"ANTHROPIC_BASE_URL": sandbox.fake(ManagedAgents).url, "ANTHROPIC_API_KEY": ANTHROPIC_KEY}
    return Config(recipes={"cloud": recipe("anthropic/claude-haiku-4-5")}, env=env)


def begin(router: Client, agents: ManagedAgents, turn: Turn | None = None, text: str = "u1") -> ResponseReply:
    """Take the first turn of a new conversation."""
    agents.script(turn or says("a1"))
    return router.respond(MODEL, text, store=True)
