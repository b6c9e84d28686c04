"""Managed Agents, against a fake that follows the types of Anthropic's SDK."""

from woollama_fixtures.agents import ManagedAgents

from ...target import Config, Sandbox, recipe

MODEL = "claude-agent/claude-haiku-4-5"
ANTHROPIC_KEY = "sk-ant-canary-3c9a71"


def with_agents(sandbox: Sandbox) -> Config:
    env = {"ANTHROPIC_BASE_URL": sandbox.fake(ManagedAgents).url, "ANTHROPIC_API_KEY": ANTHROPIC_KEY}
    return Config(recipes={"cloud": recipe("anthropic/claude-haiku-4-5")}, env=env)
