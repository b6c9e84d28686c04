"""The types of the official SDKs as JSON Schemas, from which the oracle takes fields and their values.

Importing the SDKs takes seconds, so the schemas are kept in sdk_types.json. After an upgrade of an SDK,
`python -m woollama_conformance.oracle.sdk` writes that file again. One of our own tests says when.
"""

import json
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from ..wire import schema
from .data import Json

FILE = Path(__file__).with_name("sdk_types.json")
TYPES = {
    "chat request": "openai.types.chat.completion_create_params:CompletionCreateParamsBase",
    "chat reply": "openai.types.chat:ChatCompletion",
    "chat chunk": "openai.types.chat:ChatCompletionChunk",
    "responses request": "openai.types.responses.response_create_params:ResponseCreateParamsBase",
    "responses reply": "openai.types.responses:Response",
    "messages request": "anthropic.types.message_create_params:MessageCreateParamsBase",
    "messages request in beta": "anthropic.types.beta.message_create_params:MessageCreateParamsBase",
    "messages reply": "anthropic.types:Message",
    "embeddings request": "openai.types:EmbeddingCreateParams",
    "embeddings reply": "openai.types:CreateEmbeddingResponse",
    "images request": "openai.types.image_generate_params:ImageGenerateParamsBase",
    "images reply": "openai.types:ImagesResponse",
}
"""A dialect that is not listed here is still played, with the fields of the neutral model alone."""
_KEPT = {"type", "properties", "required", "items", "anyOf", "enum", "const", "$ref", "$defs"}
_KEPT |= {"additionalProperties"}


@cache
def schemas() -> dict[str, Json]:
    loaded: dict[str, Json] = json.loads(FILE.read_bytes())
    return loaded


@cache
def documented_names() -> frozenset[str]:
    """Return the name of every field in the SDKs' types and in the suite's own schemas."""
    own = [file.read_text("utf-8") for file in schema.FOLDER.iterdir() if file.name.endswith(".json")]
    return frozenset(re.findall(r'"(\w+)": ?[{t]', "".join([FILE.read_text("utf-8"), *own])))


def from_the_sdks() -> str:
    """Return what the file should hold, with a line for each type."""
    from pydantic import TypeAdapter

    lines = []
    for name, place in TYPES.items():
        module, _, kind = place.partition(":")
        described = _essentials(TypeAdapter(getattr(import_module(module), kind)).json_schema())
        lines.append(f'"{name}":{json.dumps(described, separators=(",", ":"))}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _essentials(value: Any) -> Any:
    """Leave out titles, descriptions and defaults."""
    if not isinstance(value, dict):
        return value
    kept = {key: member for key, member in value.items() if key in _KEPT}
    for key in kept.keys() & {"properties", "$defs"}:
        kept[key] = {name: _essentials(member) for name, member in kept[key].items()}
    for key in kept.keys() & {"items", "additionalProperties"}:
        kept[key] = _essentials(kept[key])
    if alternatives := value.get("anyOf") or value.get("oneOf"):
        kept["anyOf"] = [_essentials(each) for each in alternatives]
    return kept


if __name__ == "__main__":
    FILE.write_text(from_the_sdks(), encoding="utf-8")
