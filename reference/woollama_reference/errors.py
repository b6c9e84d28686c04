"""The router's one error type, and the one table from its kinds to HTTP."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec

from .lm import LmError

T = TypeVar("T")

Kind: TypeAlias = Literal[
    "invalid_request_error",
    "authentication_error",
    "permission_error",
    "not_found",
    "method_not_allowed",
    "conflict",
    "request_too_large",
    "failed_after_effect",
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
    "failed_after_effect": 424,
    "server_error": 500,
    "not_implemented": 501,
    "upstream_error": 502,
    "timeout": 504,
}

NO_RETRY: Mapping[str, str] = {"x-should-retry": "false"}
"""OpenAI's SDKs repeat a request that got a 5xx, unless told that it cannot help."""


class InferenceError(LmError):
    """Says why a request failed, in no dialect's form. A provider's own error keeps its status.

    `details` are further fields of the error, such as the provider's `type` and `code`. `payload` is the
    error in OpenAI's envelope, and other dialects build their own from the same attributes.
    """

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
        self.headers = headers or (NO_RETRY if kind == "not_implemented" else {})
        self.details = {"type": kind, "param": param, "code": None, **(details or {})}

    @property
    def payload(self) -> dict[str, Any]:
        return {"error": {**self.details, "message": self.message}}


class NoAnswerError(InferenceError):
    """Says that a service may or may not have done what it was asked, so nobody else is asked to do it."""


def busy(cause: str, retry_after: int) -> InferenceError:
    """Refuse work that is past a limit, and say in how many seconds to try again."""
    return InferenceError("server_error", cause, status=503, headers={"retry-after": str(retry_after)})


def kind_for(status: int) -> Kind:
    """Name the kind of an error that came from a service with this status."""
    ours = (kind for kind, known in STATUS.items() if known == status < 500 and kind != "failed_after_effect")
    return next(ours, "upstream_error")


def invalid(param: str, problem: str) -> InferenceError:
    """Refuse one field of a request, by name."""
    return InferenceError("invalid_request_error", f"`{param}` {problem}", param=param)


def checked(value: object, kind: type[T], param: str = "") -> T:
    """Convert `value` to `kind`, or raise a 400 that names the field at fault."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        field = (param + path.rstrip("`")).lstrip(".")
        raise invalid(field or "body", f"is not valid: {problem}") from error
