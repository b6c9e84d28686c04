"""A first MCP server to put behind a router: a greeting, a slow count with progress, and a question."""

import asyncio
from typing import Annotated

from fastmcp import Context, FastMCP
from pydantic import BaseModel, Field

server = FastMCP("hello")


class Count(BaseModel):
    count: int
    total: int
    done: bool


@server.tool(annotations={"readOnlyHint": True})
def hello(name: str = "world") -> str:
    """Greet someone by name."""
    return f"Hello, {name}!"


@server.tool(annotations={"readOnlyHint": True})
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


@server.tool
async def ask_user(question: str, context: Context) -> dict[str, str | None]:
    """Put a question to the user, if the client is able to."""
    try:
        reply = await context.elicit(question, str)
    except Exception as error:
        return {"asked": question, "error": str(error), "note": "This client cannot pass questions on."}
    return {"asked": question, "answer": getattr(reply, "data", None), "action": reply.action}


if __name__ == "__main__":
    server.run(show_banner=False, log_level="WARNING")
