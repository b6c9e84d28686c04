"""Asks each question in turn with LangGraph, and prints the answers. Arguments: MODEL QUESTION..."""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver


def read_note(name: str) -> str:
    """Read the note."""
    return Path(name).read_text() if name == "note.txt" else "There is no such note."


model, *questions = sys.argv[1:]
graph = create_agent(f"openai:{model}", [read_note], checkpointer=InMemorySaver())
for question in questions:
    state = graph.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": "1"}})
    print(state["messages"][-1].text)
