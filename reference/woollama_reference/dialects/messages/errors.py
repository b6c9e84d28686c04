"""Anthropic's envelope for errors."""

from ...errors import InferenceError
from ...values import Json
from ..framing import sse

STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "conflict_error": 409,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}
_TYPES = {status: name for name, status in STATUS.items()} | {503: "overloaded_error"}


def envelope(error: InferenceError) -> Json:
    """Build the body of an error. Claude Code recovers by the provider's words, so they stay as they are."""
    name = _TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "api_error")
    request_id = error.headers.get("request-id")
    return {"type": "error", "error": {"type": name, "message": error.message}, "request_id": request_id}


def error_event(error: InferenceError) -> bytes:
    return sse(envelope(error), "error")
