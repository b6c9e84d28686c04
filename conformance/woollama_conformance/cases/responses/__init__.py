"""POST /v1/responses. Most cases ask `ollama/m`, the one provider that needs no config to be found."""

from typing import Any

from woollama_fixtures.http import Request

MODEL = "ollama/m"
PICTURE = "data:image/png;base64,QUJD"
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOL = {"type": "function", "name": "count", "description": "Counts.", "parameters": SCHEMA}
CALL = {"type": "function_call", "call_id": "c1", "name": "count", "arguments": '{"n": 3}'}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "1 2 3"}
LOOK = {
    "role": "user",
    "content": [{"type": "input_text", "text": "look"}, {"type": "input_image", "image_url": PICTURE}],
}


def user(text: object) -> dict[str, Any]:
    return {"role": "user", "content": text}


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def heard(request: Request) -> list[tuple[str, str]]:
    """The role and the text of each message. To a model, a developer is the system."""
    return [(m["role"].replace("developer", "system"), text_of(m)) for m in request.json["messages"]]
