"""Checks the order of a chat stream: chunks, each choice's finish reason, perhaps usage, then [DONE]."""

from collections.abc import Iterator, Sequence

from . import schema
from .sse import DONE, Event
from .violation import Violation

SHAPE, ORDER, TERMINATOR, ONE_ID, FAILURE = "CHAT-2", "CHAT-3", "CHAT-4", "CHAT-5", "ERR-17"


def is_error(event: Event) -> bool:
    return isinstance(event.json, dict) and bool(event.json.get("error"))


def check(events: Sequence[Event], aborted: bool) -> Iterator[Violation]:
    finished: dict[int, str | None] = {}
    ids = set()
    done = failed = malformed = False
    for event in events:
        if done:
            yield Violation(TERMINATOR, "an event follows [DONE]")
        if event.data == DONE:
            done = True
        elif is_error(event):
            failed = True
        elif not isinstance(event.json, dict):
            malformed = True
        elif flaws := schema.flaws("chat_chunk", event.json):
            malformed = True
            # Otherwise a relay that mends the shape would be blamed for its provider's changing ids.
            if isinstance(id := event.json.get("id"), str):
                ids.add(id)
            yield from (Violation(SHAPE, flaw) for flaw in flaws)
        else:
            ids.add(event.json["id"])
            for choice in event.json["choices"]:
                delta, finish = choice["delta"], choice.get("finish_reason")
                if finish and finished.get(choice["index"]) not in (None, finish):
                    yield Violation(ORDER, "a choice has a second finish reason")
                if finished.get(choice["index"]) and (delta.get("content") or delta.get("tool_calls")):
                    yield Violation(ORDER, "a choice goes on after its finish reason")
                if failed and finish:
                    yield Violation(FAILURE, "a finish reason follows an error event")
                finished[choice["index"]] = finished.get(choice["index"]) or finish or None
    if len(ids) > 1:
        yield Violation(ONE_ID, "the chunks of one stream have different ids")
    if failed or aborted or malformed:
        return
    if not finished or not all(finished.values()):
        yield Violation(ORDER, "the stream ends with neither a finish reason nor an error")
    elif not done:
        yield Violation(TERMINATOR, "a finished stream does not end in [DONE]")
