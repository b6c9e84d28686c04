"""A first MCP server to put behind a router: a greeting, a slow count with progress, and a question."""

import asyncio
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

READ_ONLY = ToolAnnotations(read_only_hint=True)

server = MCPServer("hello", log_level="WARNING")


class Count(BaseModel):
    count: int
    total: int
    done: bool


class Answer(BaseModel):
    value: str


@server.tool(annotations=READ_ONLY)
def hello(name: str = "world") -> str:
    """Greet someone by name."""
    return f"Hello, {name}!"


@server.tool(annotations=READ_ONLY)
async def count_to(
    context: Context,
    n: Annotated[int, Field(ge=1, le=100, description="The last number to count.")] = 5,
    delay_ms: Annotated[int, Field(ge=0, le=10_000, description="The pause before each number.")] = 200,
) -> Count:
    """Count from 1 to n, reporting progress at each number."""
    for number in range(1, n + 1):
        await asyncio.sleep(delay_ms / 1000)
        await context.report_progress(number, n)
    return Count(count=n, total=n, done=True)


@server.tool()
async def ask_user(question: str, context: Context) -> dict[str, str | None]:
    """Put a question to the user, if the client is able to."""
    try:
        reply = await context.elicit(question, Answer)
    except Exception as error:
        return {"asked": question, "error": str(error), "note": "This client cannot pass questions on."}
    answer = reply.data.value if reply.action == "accept" else None
    return {"asked": question, "answer": answer, "action": reply.action}


if __name__ == "__main__":
    server.run()
