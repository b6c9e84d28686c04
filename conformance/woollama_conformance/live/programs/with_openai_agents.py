"""Asks each question in turn with openai-agents, and prints the answers. Arguments: MODEL QUESTION..."""

import asyncio
import sys
from pathlib import Path

from agents import Agent, OpenAIProvider, Runner, function_tool


def read_note(name: str) -> str:
    """Read the note."""
    return Path(name).read_text() if name == "note.txt" else "There is no such note."


async def main(model: str, *questions: str) -> None:
    # Given only a name, the library would take the part before a slash for one of its own providers.
    agent = Agent(name="reader", model=OpenAIProvider().get_model(model), tools=[function_tool(read_note)])
    history = []
    for question in questions:
        result = await Runner.run(agent, [*history, {"role": "user", "content": question}])
        history = result.to_input_list()
        print(result.final_output)


asyncio.run(main(*sys.argv[1:]))
