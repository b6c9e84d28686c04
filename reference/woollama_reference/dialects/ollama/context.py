"""Chooses a context size for a prompt that does not fit the one that Ollama takes by default.

That default can be 4,096 tokens, which is less than a coding agent's instructions alone.
"""

from msgspec.json import encode

from ...errors import InferenceError
from ...values import Json, without

LARGEST_CONTEXT = 1 << 16
"""A context takes memory, so anything above this is for the user to choose."""
_ROOM_FOR_AN_ANSWER = 4096
_BYTES_A_TOKEN = 3
"""This is low for prose and code, so the estimate of tokens errs on the safe side."""


def with_context(body: Json, size: int | None) -> Json:
    """Return the request with this context size, unless it names its own."""
    return body | {"options": {"num_ctx": size, **body["options"]}} if size else body


def larger_context(body: Json, error: InferenceError, tried: int | None) -> int | None:
    """Return a size in which to try a refused request again, or None if that is not the router's to do.

    Sizes are powers of two, because Ollama loads the model anew for each one.
    """
    if error.details["code"] != "context_length_exceeded" or "num_ctx" in body["options"]:
        return None
    text = encode([body.get("tools"), [without(message, "images") for message in body["messages"]]])
    needed = max(len(text) // _BYTES_A_TOKEN + _ROOM_FOR_AN_ANSWER, tried or 0)
    size = 1 << needed.bit_length()
    return size if size <= LARGEST_CONTEXT else None
