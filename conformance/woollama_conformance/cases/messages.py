"""Builds the messages and tools of a client's request."""

from typing import Any

Json = dict[str, Any]

CHAT = "/v1/chat/completions"
PICTURE = "data:image/png;base64,QUJD"


def system(content: object) -> Json:
    return {"role": "system", "content": content}


def user(content: object) -> Json:
    return {"role": "user", "content": content}


def assistant(content: object, **fields: object) -> Json:
    return {"role": "assistant", "content": content, **fields}


def tool_round(name: str, arguments: str, result: str, saying: str | None = None) -> list[Json]:
    """Return the messages of an earlier tool call and of its result."""
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return [assistant(saying, tool_calls=[call]), {"role": "tool", "tool_call_id": "c1", "content": result}]


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def image_part(url: str = PICTURE, **fields: object) -> Json:
    return {"type": "image_url", "image_url": {"url": url, **fields}}


HI = [user("hi")]
