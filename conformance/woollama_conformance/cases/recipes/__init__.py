"""Cases on recipes and their tool loop.

They judge whether a tool ran by its server's journal, not by the model's answer.
"""

from typing import Any

from woollama_fixtures.provider import Provider
from woollama_fixtures.toolbox import STANDARD_TOOLS, Tool, Toolbox

from ...client.reply import Reply
from ...target import Config, Sandbox, recipe

FORM = {
    "type": "object",
    "properties": {"née": {"type": "string", "enum": ["a", "b"]}, "n": {"type": "integer", "minimum": 0}},
    "required": ["n"],
    "additionalProperties": False,
}
AWKWARD_TOOLS = ["a.b", "a_b", "a/b", "x" * 70 + "1", "x" * 70 + "2"]


def with_tools(sandbox: Sandbox) -> Config:
    toolbox = sandbox.fake(Toolbox)
    return Config(
        providers={"tuned": {"extra_body": {"top_k": 3, "top_p": 0.5}}},
        servers={
            "box": toolbox.serve("box"),
            "shed": toolbox.serve("shed", [*STANDARD_TOOLS, Tool("form", FORM), *map(Tool, AWKWARD_TOOLS)]),
        },
        recipes={
            "plain": recipe("fake/org/m"),
            "tuned": recipe("tuned/m", ["box.ping"], params={"top_p": 0.25, "max_tokens": 9}),
            "counter": recipe(tools=["box.count_to"]),
            "handy": recipe(tools=["box.count_to", "box.echo", "box.ping"]),
            "two-servers": recipe(tools=["box.echo", "shed.echo"]),
            "form": recipe(tools=["shed.form"]),
            "incomplete": recipe(tools=["shed.form", "shed.no_such_tool"]),
            "awkward": recipe(tools=[f"shed.{name}" for name in AWKWARD_TOOLS]),
        },
    )


def tool_results(provider: Provider) -> list[tuple[Any, str]]:
    """Return the call ids and the results in the model's latest request."""
    messages = provider.requests[-1].json["messages"] if provider.requests else []
    return [(m.get("tool_call_id"), _text(m["content"])) for m in messages if m["role"] == "tool"]


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def is_retried(status: int) -> bool:
    """Tell whether clients retry a request that got this status."""
    return status in (408, 409, 429) or status >= 500


def sdk_would(reply: Reply) -> str:
    """Apply the rule of OpenAI's SDKs. The SDK itself would wait between its tries."""
    retries = {"true": True, "false": False}.get(
        reply.headers.get("x-should-retry"), is_retried(reply.status)
    )
    return "retry" if retries else "give up"
