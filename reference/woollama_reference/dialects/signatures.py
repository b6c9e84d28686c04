"""Carries signed reasoning through a client that speaks another dialect than the provider.

Each client dialect has one opaque string that clients send back unchanged: `signature` in Messages,
`encrypted_content` in Responses, and an entry of `reasoning_details` in chat. The router packs the whole
`Reasoning` into that string, so it needs no memory. The packing hides nothing: the client may see it all.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode

from msgspec.json import Decoder, encode

from ..lm import Native, Reasoning
from ..values import Json

PREFIX = "woollama1."
_PACKED = Decoder(tuple[str, str, Json])


def pack(reasoning: Reasoning) -> str:
    signature = reasoning.signature or Native("", {})
    return PREFIX + urlsafe_b64encode(encode([reasoning.text, signature.dialect, signature.fields])).decode()


def unpack(token: object) -> Reasoning | None:
    """Return the reasoning that `pack` put in the token, or None if someone else made the token."""
    if not isinstance(token, str) or not token.startswith(PREFIX):
        return None
    try:
        text, dialect, fields = _PACKED.decode(urlsafe_b64decode(token.removeprefix(PREFIX)))
    except (ValueError, RecursionError):
        return Reasoning("")  # It was ours, and is damaged. No provider could use it.
    return Reasoning(text, Native(dialect, fields) if dialect else None)


def signed_by(reasoning: Reasoning, dialect: str) -> Json:
    """Return the signature's fields if they belong to this dialect, and no fields otherwise."""
    signature = reasoning.signature
    return dict(signature.fields) if signature and signature.dialect == dialect else {}
