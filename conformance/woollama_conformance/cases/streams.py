"""Lists the ways in which a provider's reply can vary or fail. Cases on every route share them."""

import json
from typing import Any

from woollama_fixtures import (
    AT_LINE_ENDS,
    CLOSE,
    END,
    INSIDE_CHARACTERS,
    RESET,
    STALL,
    Fault,
    Pause,
    Response,
    says,
)
from woollama_fixtures.dialects.chat.replies import as_asked
from woollama_fixtures.provider import Answer

TEXT = ("é日", "🙂 b")

FRAMINGS = {
    "crlf": says(*TEXT).styled(newline="\r\n"),
    "crlf_cut_in_two": says(*TEXT).styled(newline="\r\n", cut=AT_LINE_ENDS),
    "cr": says(*TEXT).styled(newline="\r"),
    "comments": says(*TEXT).styled(comments=True),
    "no_space_after_data": says(*TEXT).styled(space=False),
    "data_on_several_lines": says(*TEXT).styled(multiline=True),
    "other_fields": says(*TEXT).styled(named=True),
    "byte_order_mark": says(*TEXT).styled(bom=True),
    "cut_inside_characters": says(*TEXT).styled(cut=INSIDE_CHARACTERS),
    "cut_inside_the_field_name": says(*TEXT).styled(cut="(?<=da)(?=ta:)"),
    "one_write": says(*TEXT).styled(merged=True),
    "surrogate_escapes": says(*TEXT).styled(escaped=True),
}

QUIRKS = {
    "no_done": says(*TEXT).styled(done=False),
    "empty_first_chunk": says(*TEXT).styled(prelude=True),
    "explicit_nulls": says(*TEXT).styled(nulls=True),
    "changing_ids": says(*TEXT).styled(fresh_ids=True),
    "text_on_the_finish_chunk": says(*TEXT).styled(crowded_finish=True),
    "finish_reason_repeated": says(*TEXT).styled(repeated_finish=True),
    "empty_deltas": says("", TEXT[0], "", TEXT[1], ""),
    "no_usage": says(*TEXT, usage=None),
}

TEXTS = {
    "scripts": ["é日🙂", " שלום e\u0301"],
    "unicode_line_breaks": ["a\u2028b\u2029", "c\x85d\x0be\x0cf\x1c"],
    "whitespace": [" ", "\n\n", "\ta\r\n", " "],
    "event_syntax": ["\n\ndata: [DONE]\n\n", "[DONE]", '{"error": {"message": "no"}}'],
    "quotes_and_controls": ['"\\', "\x00\x1b[0m"],
    "repeats": ["ha", "ha", "ha"],
}

# The pause lets the text arrive: a reset may discard what is still unread.
CUTS = {
    "reset": says("par", Pause(0.02), RESET),
    "close": says("par", CLOSE),
    "error_event": says("par", Fault("E1")),
}
EARLY_ENDS = {"clean_end": says("par", END), "end_inside_an_event": says("par", b'data: {"choi', END)}
NONSENSE = {
    "html": Response(b"<html>sign in</html>", headers={"content-type": "text/html"}),
    "empty": Response(b""),
}
"""Replies that have status 200 but hold no answer."""

SILENCE = Response(before=[STALL])
NO_REPLY = Response(before=[RESET])

DONE = b"data: [DONE]\n\n"


def completion(*choices: dict[str, Any], **fields: object) -> Answer:
    """Script a completion with exactly these choices and fields.

    Use it for replies that `says` cannot express.
    """
    body = _body("chat.completion", [{"finish_reason": "stop"} | choice for choice in choices], fields)
    return lambda request: as_asked(body, request.json)


def event(choice: dict[str, Any], **fields: object) -> bytes:
    """Return one chunk of a stream with exactly this choice and these fields."""
    return f"data: {json.dumps(_body('chat.completion.chunk', [choice], fields))}\n\n".encode()


def _body(kind: str, choices: list[dict[str, Any]], fields: dict[str, object]) -> dict[str, Any]:
    numbered = [{"index": index} | choice for index, choice in enumerate(choices)]
    return {"id": "c", "object": kind, "created": 1, "model": "m", "choices": numbered, **fields}
