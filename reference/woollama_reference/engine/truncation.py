"""Shortens a conversation that does not fit, for a client that has asked for that."""

import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from ..errors import InferenceError
from ..lm import Conversation, RunEvent, System, User

# How OpenAI, vLLM, llama.cpp and Anthropic say it.
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)


async def dropping_the_oldest(
    run: Callable[[Conversation], AsyncGenerator[RunEvent]], conversation: Conversation
) -> AsyncGenerator[RunEvent]:
    """Run a conversation. While the provider says that it is too long, try again without its oldest part.

    The router cannot count a provider's tokens, so each try drops a quarter of the user's turns. It cuts just
    before a user's message, which never parts a call from its result. System messages always stay.
    """
    while True:
        has_begun = False
        try:
            async with aclosing(run(conversation)) as events:
                async for event in events:
                    has_begun = True
                    yield event
            return
        except InferenceError as error:
            starts = [at for at, message in enumerate(conversation) if isinstance(message, User)]
            is_too_long = error.status in (400, 413) and _TOO_LONG.search(f"{error.details} {error.message}")
            if has_begun or not is_too_long or len(starts) < 2:
                raise
        cut = starts[max(len(starts) // 4, 1)]
        conversation = [each for at, each in enumerate(conversation) if at >= cut or isinstance(each, System)]
