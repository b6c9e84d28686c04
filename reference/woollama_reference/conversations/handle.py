"""Defines the handle: the router's own record of a conversation, without its transcript."""

from typing import Any

from msgspec import Struct


class Handle(Struct, kw_only=True):
    """A record of conversations.json. Add no field: woollama does not start on one that it does not know."""

    id: str
    backend: str
    model: str
    """This and `backend` are empty until the first turn, if the conversation was made without a model."""
    native_id: str | None = None
    """The backend's own name for the transcript, once there is one."""
    key: str | None = None
    workdir: str | None = None
    """Whatever the file says. Check that it is ours before running in it or removing it."""
    response_ids: tuple[str, ...] = ()
    status: str = "idle"
    title: str | None = None
    metadata: dict[str, Any] | None = {}
    created_at: int
    updated_at: int
    required_action: dict[str, Any] | None = None
    """Set during a pause, as the client sees it: `{"type": "ask_user", "question": ...}`."""
    pending_tool_use_id: str | None = None
