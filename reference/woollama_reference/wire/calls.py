"""Joins the fragments of tool calls. Many backends omit, repeat or reuse the index and the id."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from ..errors import InferenceError
from ..lm import ToolCall
from ..values import Json, new_id
from .chat import call_extra


class Called(Struct):
    name: str | None = None
    arguments: Any = None


class Fragment(Struct):
    index: int | None = None
    id: str | None = None
    function: Called | None = None


@dataclass(slots=True)
class _Draft:
    index: int
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)

    def is_whole(self) -> bool:
        if not self.pieces or not self.pieces[-1].rstrip().endswith("}"):
            return False
        try:
            msgspec.json.decode("".join(self.pieces), type=msgspec.Raw)
        except (ValueError, RecursionError):
            return False
        return True


class CallAssembler:
    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._open: dict[int | str | None, _Draft] = {}
        """The latest draft for each index and each id. Under None, the latest of all."""

    def add(self, fragments: list[dict[str, Any]]) -> None:
        try:
            for fields in fragments:
                self._add(msgspec.convert(fields, Fragment), call_extra(fields))
        except msgspec.ValidationError as error:
            raise InferenceError(
                "upstream_error", f"the model sent a malformed tool call: {error}"
            ) from error

    def _add(self, fragment: Fragment, extra: dict[str, Any]) -> None:
        function = fragment.function or Called()
        piece = _text(function.arguments)
        draft = self._open.get(fragment.index)
        if fragment.id and (fragment.index is None or (draft and draft.id != fragment.id)):
            named = self._open.get(fragment.id)
            draft = named if named and fragment.index in (None, named.index) else draft
        if draft is None or (
            function.name and draft.name and _starts_anew(draft, fragment, function.name, piece)
        ):
            self._drafts.append(draft := _Draft(fragment.index or 0))
        if function.name:
            # A name is either repeated whole or, rarely, sent in pieces.
            draft.name = function.name if function.name.startswith(draft.name) else draft.name + function.name
        if piece:
            draft.pieces.append(piece)
        draft.id = draft.id or fragment.id or ""
        draft.extra |= {name: value for name, value in extra.items() if value is not None}
        self._open[None] = self._open[fragment.index] = self._open[draft.id] = draft

    def calls(self, cut_short: bool = False) -> list[ToolCall]:
        """If the reply was `cut_short`, an unfinished call is left out."""
        ids: set[str] = set()
        return [
            whole_call(ids, draft.id, draft.name, "".join(draft.pieces), draft.extra)
            for draft in sorted(self._drafts, key=lambda draft: draft.index)
            if not cut_short or draft.is_whole()
        ]


def whole_call(taken: set[str], id: str | None, name: str, arguments: object, extra: Json) -> ToolCall:
    """With an id that is not `taken`, until now."""
    if not name:
        raise InferenceError("upstream_error", "the model sent a tool call with no name")
    taken.add(call_id := id if id and id not in taken else new_id("call_"))
    text = _text(arguments)
    return ToolCall(call_id, name, text if text.strip() else "{}", extra)


def _text(arguments: object) -> str:
    if isinstance(arguments, str):
        return arguments
    return "" if arguments is None else msgspec.json.encode(arguments).decode()


def _starts_anew(draft: _Draft, fragment: Fragment, name: str, piece: str) -> bool:
    if fragment.id and draft.id and fragment.id != draft.id:
        return True
    if fragment.index is None and name != draft.name:
        return True
    bare_name = not piece and not fragment.id and fragment.index is None
    return (bare_name or piece.startswith("{")) and draft.is_whole()
