"""The very words of the Responses API. What they mean is tested on every route."""

from typing import Any

from woollama_fixtures.http import Request

from ..messages import PICTURE, user

MODEL = "ollama/m"
"""A model that woollama serves on Responses with no config."""
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOL = {"type": "function", "name": "count", "description": "Counts.", "parameters": SCHEMA}
CALL = {"type": "function_call", "call_id": "c1", "name": "count", "arguments": '{"n": 3}'}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "1 2 3"}
LOOK = user([{"type": "input_text", "text": "look"}, {"type": "input_image", "image_url": PICTURE}])


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def heard(request: Request) -> list[tuple[str, str]]:
    """Return the role and the text of each message that the model was given."""
    if request.prompt is None:
        raise AssertionError(f"expected a request that the provider accepts, received {request.body[:200]!r}")
    return request.prompt.texts
