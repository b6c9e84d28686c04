"""Joins the fragments in which a chat stream sends tool calls.

In OpenAI's streams, a call's first fragment has its index, id and name, and later ones have the index and
more of the arguments. Other providers omit, repeat or reuse the index and the id. Some also send a call's
arguments twice: `{}` and then the real ones, or in pieces and then whole. Such a call must still run only
once.

Each call is collected in a draft. `add` decides which draft a fragment continues, or that it starts a new
one. Clients want calls one after another, and cannot take back what they have received. So `ready` streams
only the first unfinished draft, and only the pieces that no later fragment can change. Everything else waits
for `finish`. If a provider changes something that was already streamed, the reply fails.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from ...lm import CallDelta, ToolCall
from ...values import Json, new_id, present
from ..base import BadReplyError
from .messages import call_extra


class Called(Struct):
    name: str | None = None
    arguments: Any = None


class Fragment(Struct):
    index: int | None = None
    id: str | None = None
    function: Called | None = None


@dataclass(slots=True)
class _Draft:
    """Holds what has arrived of one call."""

    index: int
    id: str = ""
    name: str = ""
    extra: Json = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)
    earlier: list[str] = field(default_factory=list)
    """Whole arguments that the provider sent before it began them again."""
    told: list[CallDelta] = field(default_factory=list)
    """The deltas of this call that `ready` has yielded. They cover the first `pieces_told` pieces."""
    pieces_told: int = 0
    call: ToolCall | None = None
    """The whole call, once it has been yielded."""

    def is_whole(self) -> bool:
        """Say whether the pieces so far are complete JSON."""
        return self.may_be_whole() and _value("".join(self.pieces)) is not None

    def may_be_whole(self) -> bool:
        """Say whether the pieces end in a brace. This is cheap, and spares parsing after each piece."""
        for piece in reversed(self.pieces):
            if text := piece.rstrip():
                return text[-1] == "}"
        return False

    def arguments(self) -> str:
        """Return the arguments once. Versions that disagree are joined, which no tool will accept."""
        versions = [text for text in (*self.earlier, "".join(self.pieces)) if text.strip() not in ("", "{}")]
        if len(versions) > 1 and all(_value(text) == _value(versions[0]) for text in versions[1:]):
            return versions[0]
        return "".join(versions) or "{}"


class CallAssembler:
    """Takes fragments through `add`. `ready` yields what is certain so far, and `finish` the rest."""

    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._by_index: dict[int, _Draft] = {}
        self._by_id: dict[str, _Draft] = {}
        self._latest: _Draft | None = None
        self._taken_ids: set[str] = set()
        self._finished = 0
        """How many drafts, from the first on, `ready` has yielded whole."""
        self._has_new_draft = False

    @property
    def is_mid_call(self) -> bool:
        """Tell whether pieces of a call have been yielded, and the whole call has not."""
        return self._finished < len(self._drafts) and bool(self._drafts[self._finished].told)

    def add(self, fragments: list[Json]) -> None:
        try:
            for fields in fragments:
                self._add(msgspec.convert(fields, Fragment), call_extra(fields))
        except msgspec.ValidationError as error:
            raise BadReplyError(f"sent a malformed tool call: {error}") from error

    def _add(self, fragment: Fragment, extra: Json) -> None:
        function = fragment.function or Called()
        name, piece = function.name or "", _text(function.arguments)
        draft = self._find(fragment)
        if draft is None or (name and draft.name and _is_another_call(draft, fragment, name, piece)):
            self._drafts.append(draft := _Draft(fragment.index or 0))
            self._has_new_draft = True
        elif piece.lstrip().startswith("{") and draft.is_whole():
            draft.earlier.append("".join(draft.pieces))
            draft.pieces = []
        if name:
            # A name is either repeated whole or, rarely, sent in pieces.
            draft.name = name if name.startswith(draft.name) else draft.name + name
        if piece:
            draft.pieces.append(piece)
        draft.id = draft.id or fragment.id or ""
        if extra:
            draft.extra |= present(extra)
        self._latest = self._by_id[draft.id] = draft
        if fragment.index is not None:
            self._by_index[fragment.index] = draft

    def _find(self, fragment: Fragment) -> _Draft | None:
        """Return the draft that a fragment may continue, or None.

        A known id decides, unless the fragment's index contradicts it. Otherwise the index decides. A
        fragment with neither continues the latest draft.
        """
        draft = self._latest if fragment.index is None else self._by_index.get(fragment.index)
        if fragment.id and (fragment.index is None or (draft and draft.id != fragment.id)):
            named = self._by_id.get(fragment.id)
            return named if named and fragment.index in (None, named.index) else draft
        return draft

    def ready(self) -> Iterator[CallDelta | ToolCall]:
        """Yield what no later fragment can change, one call after the other.

        A draft waits while it has no name, while a call with a lower index may still come, once its arguments
        have started again, or if its id was used before. It is whole once its JSON is complete and a later
        call has begun.
        """
        has_new_draft, self._has_new_draft = self._has_new_draft, False
        while self._finished < len(self._drafts):
            draft = self._drafts[self._finished]
            is_duplicate = not draft.told and draft.id in self._taken_ids
            if not draft.name or draft.index > self._finished or draft.earlier or is_duplicate:
                return
            if (
                has_new_draft
                and draft is not self._drafts[-1]
                and draft.is_whole()
                and draft.arguments() != "{}"
            ):
                self._finished += 1
                yield self._whole(draft)
                continue
            # A piece that may end the arguments waits, because the provider may still send them again.
            if not draft.may_be_whole() and (text := "".join(draft.pieces[draft.pieces_told :])).strip():
                draft.told.append(CallDelta(self._id_of(draft), draft.name, text))
                draft.pieces_told = len(draft.pieces)
                yield draft.told[-1]
            return

    def finish(self, cut_short: bool = False) -> list[ToolCall]:
        """Return the calls that `ready` has not yielded. If the reply was `cut_short`, only whole ones."""
        calls: list[ToolCall] = []
        seen: set[tuple[str, str, str]] = set()
        for draft in sorted(self._drafts, key=lambda draft: (not draft.told, draft.index)):
            arguments = draft.arguments()
            is_repeat = bool(draft.id) and (draft.id, draft.name, arguments) in seen
            seen.add((draft.id, draft.name, arguments))
            if draft.call:
                if (draft.name, arguments.strip()) != (draft.call.name, draft.call.arguments.strip()):
                    raise BadReplyError("changed a tool call after it had sent it")
            elif not is_repeat and (not cut_short or draft.is_whole()):
                calls.append(self._whole(draft))
        return calls

    def _id_of(self, draft: _Draft) -> str:
        return draft.told[0].id if draft.told else unique_id(draft.id, self._taken_ids)

    def _whole(self, draft: _Draft) -> ToolCall:
        draft.call = call = whole_call(self._id_of(draft), draft.name, draft.arguments(), dict(draft.extra))
        told = "".join(delta.arguments for delta in draft.told)
        if draft.told and (call.name != draft.told[0].name or not call.arguments.startswith(told)):
            raise BadReplyError("changed a tool call while it was sending it")
        return call

    def late_extras(self) -> dict[str, Json]:
        """Return the extra fields, by id, of each call that got more of them after it was yielded whole."""
        return {
            each.call.id: each.extra for each in self._drafts if each.call and each.extra != each.call.extra
        }

    def extra_of(self, delta: CallDelta | ToolCall) -> Json:
        """Return the extra fields, so far, of the call that `ready` or `finish` has just yielded."""
        return dict(delta.extra if isinstance(delta, ToolCall) else self._drafts[self._finished].extra)


def unique_id(id: str | None, taken: set[str]) -> str:
    """Return the id, or a new one if it is missing or already in `taken`. Add the result to `taken`."""
    taken.add(unique := id if id and id not in taken else new_id("call_"))
    return unique


def whole_call(id: str, name: str | None, arguments: object, extra: Json) -> ToolCall:
    """Build a call from what a provider sent. The arguments may be text, an object or nothing."""
    if not name:
        raise BadReplyError("sent a tool call with no name")
    text = _text(arguments)
    return ToolCall(id, name, text if text.strip() else "{}", extra)


def _text(arguments: object) -> str:
    if isinstance(arguments, str):
        return arguments
    return "" if arguments is None else msgspec.json.encode(arguments).decode()


def _value(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None


def _is_another_call(draft: _Draft, fragment: Fragment, name: str, piece: str) -> bool:
    """Tell whether a fragment with a name starts a new call, although its index or id points at `draft`."""
    if fragment.id and draft.id and fragment.id != draft.id:
        return True
    if fragment.index is None and name != draft.name:
        return True
    if draft.id and name == draft.name and (fragment.id or fragment.index is not None):
        return False
    bare_name = not piece and not fragment.id and fragment.index is None
    return (bare_name or piece.startswith("{")) and draft.is_whole()
