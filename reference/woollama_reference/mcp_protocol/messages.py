"""JSON-RPC messages, read only as far as a relay needs.

The members of `params` and `result` stay as the bytes that arrived (`msgspec.Raw`), and are written out
again as they are. So a tool's arguments and its result cost almost nothing, and no number is rounded.
"""

import json
import re
from functools import cache
from typing import Any, TypeAlias

from msgspec import UNSET, DecodeError, Raw, Struct, UnsetType, ValidationError
from msgspec.json import Decoder, Encoder

from ..values import Json

Fields: TypeAlias = dict[str, Any]
"""The members of `params` or `result`. Each is a plain value, or Raw if nobody has read it."""
RequestId: TypeAlias = int | float | str
UNREAD_OBJECT = dict[str, Raw]

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_REVISION = -32022
URL_ELICITATION_REQUIRED = -32042

EDGE = 200
"""The bytes at each end of an unreadable message in which its id is looked for."""

_ID = rb'"id"\s*:\s*(0|-?[1-9]\d*|"[\w.:-]*")'
_ID_AT_START = re.compile(rb"^\s*\{[^\[{]*" + _ID + rb"\s*,")
_ID_AT_END = re.compile(rb",\s*" + _ID + rb"\s*(?:,[^\]}]*)?\}\s*$")


class RpcError(Exception):
    """A JSON-RPC error, whether the router raises it or passes it on."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.message, self.data = code, message, data

    def response(self, id: RequestId | None) -> Json:
        error = {"code": self.code, "message": self.message}
        if self.data is not None:
            error["data"] = self.data
        return {"jsonrpc": "2.0", "id": id, "error": error}


class Malformed(RpcError):
    """A member of a message does not have the type that MCP gives it."""

    def __init__(self, problem: str) -> None:
        super().__init__(INVALID_PARAMS, problem)


class _Error(Struct):
    code: int
    message: str
    data: Any = None


class Message(Struct):
    """A request has a method and an id, a notification only a method, and a response only an id."""

    jsonrpc: str = ""
    id: RequestId | UnsetType | None = UNSET
    method: str = ""
    params: dict[str, Raw] | None = None
    result: dict[str, Raw] | None = None
    error: _Error | None = None

    def outcome(self) -> Fields | RpcError:
        """Return the result or the error of a response."""
        if self.error:
            return RpcError(self.error.code, self.error.message, self.error.data)
        if self.result is None:
            return RpcError(INTERNAL_ERROR, "the response has neither a result nor an error")
        return self.result


_MESSAGES: Decoder[Message | list[Message]] = Decoder(Message | list[Message])
_ENCODER = Encoder()


def parse(data: bytes) -> Message | list[Message]:
    """Read one message, or a batch of them. Raises RpcError."""
    try:
        # msgspec does not check the encoding of what it leaves unread.
        return _MESSAGES.decode(data if data.isascii() else data.decode())
    except ValidationError as error:
        raise RpcError(INVALID_REQUEST, f"the message is not JSON-RPC: {error}") from None
    except (ValueError, RecursionError) as error:
        raise RpcError(PARSE_ERROR, f"the message cannot be read as JSON: {error}") from None


def guess_id(data: bytes) -> RequestId | None:
    """Find the id of a message that cannot be parsed, so that its request can still be ended.

    Every SDK writes the id before or after all that is nested.
    """
    found = _ID_AT_START.search(data[:EDGE]) or _ID_AT_END.search(data[-EDGE:])
    return json.loads(found[1]) if found else None


def encode(message: object) -> bytes:
    """Write a message on one line. A line break in Raw JSON can only be space between its values."""
    data = _ENCODER.encode(message)
    return data.replace(b"\n", b" ").replace(b"\r", b" ")


def notification(method: str, params: Fields | None = None) -> bytes:
    message: Json = {"jsonrpc": "2.0", "method": method}
    return encode(message | {"params": params} if params else message)


def request(id: RequestId, method: str, params: Fields) -> bytes:
    return encode({"jsonrpc": "2.0", "id": id, "method": method, "params": params})


def response(id: RequestId, result: Fields) -> Json:
    return {"jsonrpc": "2.0", "id": id, "result": result}


def member(fields: Fields, name: str, kind: Any) -> Any:
    """Read one member as a `kind`. Returns None if it is absent or null. Raises Malformed."""
    value = fields.get(name)
    if type(value) is not Raw:
        return value
    try:
        return _decoder(kind).decode(value)
    except (DecodeError, RecursionError) as error:
        raise Malformed(f"`{name}` is not valid: {error}") from None


def required(fields: Fields, name: str, kind: Any = str) -> Any:
    if (value := member(fields, name, kind)) is None:
        raise Malformed(f"`{name}` is missing")
    return value


def meta_of(fields: Fields) -> Json:
    return member(fields, "_meta", dict) or {}


@cache
def _decoder(kind: Any) -> Decoder[Any]:
    return Decoder(kind | None)
