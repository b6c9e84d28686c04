"""A user talks over the assistant. Runs offline: python examples/barge_in.py

For a real model, pass `ModelRegistry().model("ollama/qwen3:8b")` to the stage instead.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from woollama_reference.lm import (
    Conversation,
    Interrupt,
    LanguageModel,
    LmStage,
    ModelStream,
    Text,
    Transcript,
)

REPLIES = {
    "Tell me a story.": "Once upon a time there was a llama who never stopped talking.",
    "Shorter, please.": "Llama talked. The end.",
}


class Storyteller(LanguageModel):
    @asynccontextmanager
    async def generate(
        self, conversation: Conversation, params: object, tools: object = ()
    ) -> AsyncIterator[ModelStream]:
        async def words() -> AsyncIterator[Text]:
            for word in REPLIES[str(conversation[-1].content)].split():
                await asyncio.sleep(0.01)
                yield Text(f"{word} ")

        yield ModelStream(words())

    def cancel(self) -> None:
        print("  (the model is told to stop)")


async def main() -> None:
    stage = LmStage(Storyteller())
    heard_enough = asyncio.Event()

    async def speaker(frame: object) -> None:
        print(frame)
        if isinstance(frame, Transcript) and "time" in frame.text:
            heard_enough.set()

    story = asyncio.create_task(stage.process(Transcript("user", "Tell me a story."), speaker))
    await heard_enough.wait()
    await stage.process(Interrupt(), speaker)
    await story
    await stage.process(Transcript("user", "Shorter, please."), speaker)

    print("\nThe interrupted reply is not in the history:")
    for message in stage.history:
        print(f"  {type(message).__name__}: {message.content}")


asyncio.run(main())
