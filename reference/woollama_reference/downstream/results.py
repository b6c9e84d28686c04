"""What a server lists and returns, checked against the SDK's types."""

import logging
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types.methods import serialize_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION
from pydantic import ValidationError

from ..values import Json

log = logging.getLogger(__name__)


def checked_tool(tool: Any) -> Json | None:
    """The listing in a form that clients of every revision accept."""
    try:
        # `execution` offers tasks, which the router does not relay.
        listing = {
            **tool,
            "execution": None,
            "inputSchema": {"type": "object", **(tool.get("inputSchema") or {})},
        }
        if {**(tool.get("outputSchema") or {})}.get("type") != "object":
            listing["outputSchema"] = None
        page = serialize_server_result("tools/list", LATEST_HANDSHAKE_VERSION, {"tools": [listing]})
    except (TypeError, ValidationError) as error:
        log.warning("left out the tool %.80r: %s", tool, explain(error))
        return None
    return dict(page["tools"][0])


def checked_result(result: Json) -> Json:
    if result.get("resultType", "complete") != "complete":
        raise ValueError("it asks for input, which the router does not relay")
    if not isinstance(value := result.get("structuredContent"), dict | None):
        result["structuredContent"] = {"result": value}  # The handshake revisions allow only an object.
    if "structuredContent" in result:
        result.setdefault("content", [])
    checked = serialize_server_result("tools/call", LATEST_HANDSHAKE_VERSION, result)
    checked.get("_meta", {}).pop(types.SERVER_INFO_META_KEY, None)
    return checked


def explain(error: BaseException) -> str:
    match error:
        case BaseExceptionGroup():
            return explain(error.exceptions[0])
        case ConnectionClosedError(__cause__=Exception() as cause):
            return explain(cause)
        case ValidationError():
            first = error.errors()[0]
            return f"malformed {'.'.join(map(str, first['loc']))}: {first['msg']}"
    return str(error) or type(error).__name__
