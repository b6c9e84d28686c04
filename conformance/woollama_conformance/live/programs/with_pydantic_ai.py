"""Asks each question in turn with pydantic-ai, and prints the answers. Arguments: MODEL QUESTION..."""

import sys
from pathlib import Path

from pydantic_ai import Agent


def read_note(name: str) -> str:
    """Read the note."""
    return Path(name).read_text() if name == "note.txt" else "There is no such note."


model, *questions = sys.argv[1:]
agent, history = Agent(f"openai:{model}", tools=[read_note]), []
for question in questions:
    result = agent.run_sync(question, message_history=history)
    history = result.all_messages()
    print(result.output)
