"""Tries the next model when one fails, but only while the client has had nothing."""

import logging
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import TypeVar

from .. import effects
from ..errors import InferenceError, NoAnswerError

T = TypeVar("T")

log = logging.getLogger(__name__)


def first_to_answer(model_ids: Sequence[str], ask: Callable[[str], AsyncGenerator[T]]) -> AsyncGenerator[T]:
    """Yield what `ask` yields for the first model that answers. Each entry of the list is tried once."""
    return ask(model_ids[0]) if len(model_ids) == 1 else _in_turn(model_ids, ask)


async def _in_turn(model_ids: Sequence[str], ask: Callable[[str], AsyncGenerator[T]]) -> AsyncGenerator[T]:
    failures: list[tuple[str, InferenceError]] = []
    for model_id in model_ids:
        has_begun = False
        try:
            async with aclosing(ask(model_id)) as items:
                async for item in items:
                    # This is content, or the start of a tool. Another model would splice or repeat it.
                    has_begun = True
                    yield item
            return
        except InferenceError as error:
            # Claude Code and a provider's remote tools can have an effect before anything is yielded.
            if has_begun or effects.has_happened() or isinstance(error, NoAnswerError):
                raise
            # Only the model that the client chose can show that the mistake is the client's.
            if not failures and error.status < 500 and error.status not in (408, 429):
                raise
            log.warning("%r failed with %d: %r", model_id, error.status, error.message[:200])
            failures.append((model_id, error))
    first = failures[0][1]
    causes = "; ".join(f"{id} ({error.status}): {error.message[:2000]}" for id, error in failures)
    message = f"every model failed. {causes}"
    raise InferenceError(
        "upstream_error", message, status=first.status, details=first.details, headers=first.headers
    )
