"""The memory of signed reasoning keeps the latest turns within its size."""

import asyncio

from woollama_reference.lm import Assistant, Done, Native, Reasoning, ToolCall, User, collect
from woollama_reference.surfaces.openai import reasoning_memory

CALL = ToolCall("c1", "f", "{}")
THOUGHT = Reasoning("a" * 1000, Native("messages", {"signature": "s"}))


def test_the_least_recently_used_turn_is_forgotten_first(monkeypatch):
    monkeypatch.setattr(reasoning_memory, "MAX_CHARACTERS", 4000)
    memory = reasoning_memory.ReasoningMemory()

    async def run():
        for event in THOUGHT, CALL, Done("tool_calls", None):
            yield event

    def answer(question):
        asyncio.run(collect(memory.remembering("m", [User(question)], run())))

    def is_remembered(question):
        return memory.restored("m", [User(question), Assistant([CALL])])[-1].parts == (THOUGHT, CALL)

    answer("first")
    answer("second")
    assert is_remembered("first")
    answer("third")

    assert [is_remembered(question) for question in ("first", "second", "third")] == [True, False, True]
