"""POST /v1/responses. Most cases ask `ollama/m`, the one provider that needs no config to be found."""

from typing import Any

from woollama_fixtures.http import Request

from ..messages import PICTURE, user

MODEL = "ollama/m"
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOL = {"type": "function", "name": "count", "description": "Counts.", "parameters": SCHEMA}
CALL = {"type": "function_call", "call_id": "c1", "name": "count", "arguments": '{"n": 3}'}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "1 2 3"}
LOOK = user([{"type": "input_text", "text": "look"}, {"type": "input_image", "image_url": PICTURE}])


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def heard(request: Request) -> list[tuple[str, str]]:
    """The role and the text of each message. To a model, a developer is the system."""
    return [(m["role"].replace("developer", "system"), text_of(m)) for m in request.json["messages"]]
