"""Reads a request's body, within the limits on size and nesting."""

from contextlib import suppress
from io import BytesIO
from typing import Any

from msgspec.json import Decoder
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from ...errors import InferenceError
from ...nesting import MAX_DEPTH, is_deeper

MAX_BODY_BYTES = 64 << 20
_OBJECT = Decoder(dict[str, Any])
ANY: Decoder[Any] = Decoder()


async def read_body(receive: Receive) -> bytes:
    body, more = BytesIO(), True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body.write(message.get("body", b""))
        more = message.get("more_body", False)
        if body.tell() > MAX_BODY_BYTES:
            raise too_large()
    return body.getvalue()


def read_json(body: bytes, decoder: Decoder[Any] = _OBJECT) -> Any:
    """Decode a JSON object, unless `decoder` asks for something else."""
    try:
        return _shallow(body, decoder)
    except ValueError as error:
        raise InferenceError("invalid_request_error", f"the body must be a JSON object: {error}") from error


def check_limits(message: bytes) -> None:
    """Refuse an MCP message that is too long or too deep. Its parser reports any other fault."""
    if len(message) > MAX_BODY_BYTES:
        raise too_large()
    if message.count(b"[") + message.count(b"{") > MAX_DEPTH:
        with suppress(ValueError):
            _shallow(message, ANY)


def _shallow(text: bytes, decoder: Decoder[Any]) -> Any:
    with suppress(RecursionError):
        if not is_deeper(value := decoder.decode(text)):
            return value
    raise InferenceError("invalid_request_error", f"the body is nested more than {MAX_DEPTH} levels deep")


def too_large() -> InferenceError:
    return InferenceError("request_too_large", f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB")
