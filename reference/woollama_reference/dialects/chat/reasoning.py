"""Reasoning in a chat message. The dialect has no standard for it, so each provider has its own.

A signature of this dialect records how the provider wants its reasoning back:

- `field`: where the text goes. DeepSeek uses `reasoning_content`, and Mistral a part of `content`.
- `details`: OpenRouter's `reasoning_details`, which hold the signatures of the model behind it.
- `calls`: the other fields of each call, by its id. Gemini puts a signature there.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from ...errors import checked
from ...lm import Assistant, Native, Reasoning
from ...values import Json
from ..signatures import pack, signed_by, unpack

NAME = "chat"
FIELDS = ("reasoning", "reasoning_content", "reasoning_details")
_TEXT_OF = {"reasoning.text": "text", "reasoning.summary": "summary"}


class Signature(Struct):
    field: str = "reasoning"
    details: list[Any] = []
    calls: dict[str, Json] = {}


def signed(text: str, field: str, details: list[Any], calls: dict[str, Json] | None = None) -> Reasoning:
    """Build reasoning, with a signature only if the provider needs more than the plain text back."""
    fields = {"field": field if field != "reasoning" else None, "details": details, "calls": calls}
    needed = {name: value for name, value in fields.items() if value}
    return Reasoning(text, Native(NAME, needed) if needed else None)


def is_only_text(part: Reasoning) -> bool:
    """Say whether reasoning holds nothing but its text, and perhaps the name of the field that it came in."""
    return not part.signature or (
        part.signature.dialect == NAME and part.signature.fields.keys() == {"field"}
    )


def decode_reasoning(plain: str | None, deepseeks: str | None, details: list[Any]) -> list[Reasoning]:
    """Read the reasoning that a client sends back in an assistant's message."""
    if packed := [
        part for entry in details if isinstance(entry, dict) and (part := unpack(entry.get("data")))
    ]:
        return packed
    if deepseeks is not None:
        return [signed(deepseeks, "reasoning_content", details)]
    return [signed(plain or "", "reasoning", details)] if plain or details else []


def packed_detail(reasoning: Reasoning, index: int) -> Json:
    """Build the entry of `reasoning_details` that carries signed reasoning through a client."""
    return {"type": "reasoning.encrypted", "data": pack(reasoning), "index": index}


def for_client(message: Assistant) -> Json:
    """Build the reasoning fields of a message that may come back later, to any provider."""
    parts = [part for part in message.parts if isinstance(part, Reasoning) and part.signature]
    details = [packed_detail(part, at) for at, part in enumerate(parts)]
    fields = {"reasoning": message.reasoning, "reasoning_details": details}
    return {name: value for name, value in fields.items() if value}


def for_provider(message: Assistant) -> tuple[Json, dict[str, Json]]:
    """Return the message's reasoning fields, and the fields of its calls, as their provider gave them."""
    fields: Json = {}
    details: list[Any] = []
    calls: dict[str, Json] = {}
    for part in message.parts:
        if isinstance(part, Reasoning) and (part.signature is None or part.signature.dialect == NAME):
            # The signature has been through a client's hands.
            signature = checked(signed_by(part, NAME), Signature, "reasoning")
            field = signature.field if signature.field in ("content", "reasoning_content") else "reasoning"
            if part.text or field == "reasoning_content":
                fields[field] = fields.get(field, "") + part.text
            details += signature.details
            calls |= signature.calls
    return fields | ({"reasoning_details": _joined(details)} if details else {}), calls


def _joined(details: Iterable[Any]) -> list[Any]:
    """Join the fragments in which OpenRouter streams an entry. Its signature is valid only for the whole."""
    entries: list[Any] = []
    texts: list[list[str]] = []
    for entry in details:
        field = _TEXT_OF.get(str(entry.get("type"))) if isinstance(entry, dict) else None
        piece = str(entry.get(field) or "") if field else ""
        if field and entries and _continues(entries[-1], entry):
            entries[-1] = entries[-1] | {name: value for name, value in entry.items() if value}
            texts[-1].append(piece)
        else:
            entries.append(entry)
            texts.append([piece])
    return [
        entry | {_TEXT_OF[entry["type"]]: "".join(pieces)} if len(pieces) > 1 else entry
        for entry, pieces in zip(entries, texts, strict=True)
    ]


def _continues(last: Any, entry: Json) -> bool:
    """Tell whether `entry` is more of `last`. New text after a signature starts another block."""
    if not isinstance(last, dict) or (last.get("signature") and entry.get("text")):
        return False
    return all(last.get(name) == entry.get(name) for name in ("type", "index"))
