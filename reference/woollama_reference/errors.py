"""The router's one error type, and the one table from its kinds to HTTP."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from .lm import LmError

Kind: TypeAlias = Literal[
    "invalid_request_error",
    "authentication_error",
    "permission_error",
    "not_found",
    "method_not_allowed",
    "conflict",
    "request_too_large",
    "server_error",
    "not_implemented",
    "upstream_error",
    "timeout",
]

STATUS: Mapping[Kind, int] = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "conflict": 409,
    "request_too_large": 413,
    "server_error": 500,
    "not_implemented": 501,
    "upstream_error": 502,
    "timeout": 504,
}


class InferenceError(LmError):
    """`status`, `payload` and `headers` are what an HTTP client gets. A backend's refusal keeps its own."""

    def __init__(
        self,
        kind: Kind,
        message: str,
        *,
        param: str | None = None,
        status: int | None = None,
        details: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(kind, message)
        self.status = status or STATUS[kind]
        self.headers = headers or {}
        error = {"type": kind, "param": param, "code": None, **(details or {}), "message": message}
        self.payload = {"error": error}
