"""Keeps a client from repeating a request that has already changed something.

SDKs repeat a request that failed with 408, 409, 429 or 5xx. If a tool has run or a turn was stored before
the failure, the repeat does it again. So code calls `record()` just before anything that must not happen
twice, and every error passes through `final()` on its way to the client.
"""

from contextvars import ContextVar
from dataclasses import dataclass

from .errors import NO_RETRY, InferenceError


@dataclass(slots=True)
class _Request:
    had_effect: bool = False


# The value is shared and mutable, so an effect in a child task shows in the task that sends the reply.
_request: ContextVar[_Request | None] = ContextVar("request", default=None)


def watch() -> None:
    """Begin a client's request in this task."""
    _request.set(_Request())


def watch_unless_watched() -> None:
    """Begin a client's request in this task, if it is not part of an HTTP request."""
    if not _request.get():
        watch()


def record() -> None:
    """Note that the current request is about to do something that must not be repeated."""
    if request := _request.get():
        request.had_effect = True


def has_happened() -> bool:
    request = _request.get()
    return request is not None and request.had_effect


def final(error: InferenceError) -> InferenceError:
    """Turn an error that invites a retry into one that does not, if the request has had an effect.

    The status changes as well as the headers, because some clients go by the status alone.
    """
    if not has_happened() or error.kind == "failed_after_effect":
        return error
    if error.status not in (408, 409, 429) and error.status < 500:
        return InferenceError(
            "invalid_request_error",
            error.message,
            status=error.status,
            details=error.details,
            headers=NO_RETRY,
        )
    message = (
        f"{error.message} (status {error.status}). The request had already run a tool or stored something,"
        " and sending it again would repeat that"
    )
    return InferenceError("failed_after_effect", message, headers=NO_RETRY)
