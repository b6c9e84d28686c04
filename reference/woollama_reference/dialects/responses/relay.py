"""Passes a Responses request to a provider that speaks the same dialect, and its reply back.

The router keeps the state itself even here, because some providers accept `previous_response_id` and ignore
it, and because the next turn may go to another provider. So the request goes with its whole history, and the
reply gets the router's own ids. All else passes unchanged.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.json import decode, encode

from ...errors import InferenceError
from ...values import Json, without
from .. import signatures
from ..base import BadReplyError, Fields, ReportedError, WholeReplyWatcher, decoded, peek
from ..framing import EVENT_END, events, located_events, sse
from .items import NAME, has_our_id
from .provider import ENDINGS, EVENT, RESPONSE, Event, Response
from .tools import CLIENT_KINDS
from .writer import failed


def relayed_request(fields: Json, items: Iterable[Json]) -> Json:
    """Put the whole history in a request, in place of the fields that point at it."""
    whole = [relayed for item in items if (relayed := _for_provider(item))]
    return without(fields, "conversation", "previous_response_id", "key") | {"input": whole}


def _for_provider(item: Json) -> Json | None:
    """Remove what the router made in earlier turns. A provider would look for those ids, and fail."""
    if item.get("type") != "reasoning":
        return without(item, "extra_content", *["id"] * has_our_id(item))
    if packed := signatures.unpack(item.get("encrypted_content")):
        return signatures.signed_by(packed, NAME)
    return None if has_our_id(item) else item


def has_effects(fields: Fields) -> bool:
    """Tell whether the provider may store the response, or run a hosted tool."""
    kinds = {str(tool.get("type")) for tool in peek(fields, "tools") or ()}
    return peek(fields, "store") is not False or not kinds.issubset(CLIENT_KINDS)


def runs_tools(fields: Fields) -> bool:
    """Tell whether the provider may call a remote MCP server. Its own tools only search and compute."""
    return any(tool.get("type") == "mcp" for tool in peek(fields, "tools") or ())


def _needs_reading(block: bytes) -> bool:
    """Tell whether a block may hold a response or a finished item. In a string, quotes would be escaped."""
    return b'"response"' in block or b'"response.output_item.done"' in block


def _is_notable(frame: bytes) -> bool:
    """Tell whether an event has to be read. The deltas between such events pass together, unread."""
    return _needs_reading(frame) or b"error" in frame


def _frames(block: bytes) -> list[bytes]:
    return [frame + EVENT_END for frame in block.split(EVENT_END) if frame]


class ResponsesWatcher(WholeReplyWatcher):
    def check(self, data: bytes) -> None:
        decoded(data, RESPONSE).check()

    def relay(self, block: bytes) -> Iterator[bytes]:
        for is_notable, frames in groupby(_frames(block), _is_notable):
            run = list(frames)
            yield from self._checked(run) if is_notable else [b"".join(run)]
            if self.closed:
                return

    def _checked(self, frames: Iterable[bytes]) -> Iterator[bytes]:
        for frame in frames:
            for name, data in events(frame):
                event = decoded(data, EVENT)
                if name == b"error" or event.type == "error" or event.error:
                    raise ReportedError(data)
                if event.type in ENDINGS:
                    (event.response or Response()).check()
                    self.closed = True
            yield frame
            if self.closed:
                return


class RelayedResponse:
    """Sets the router's own fields in a relayed reply, and holds its end back until it has been stored.

    It is used as a ResponseWriter is, but takes the provider's bytes, which a ResponsesWatcher has checked.
    """

    answer_start = 0

    def __init__(self, head: Json, own_fields: Json) -> None:
        self._own_fields = own_fields
        self.response: Json = head | own_fields | {"output": []}
        self._ending: Json | None = None
        self._has_begun = False
        self._last_block = b""
        self._items: list[Json] = []
        """The finished items. Some providers do not list them again in the last event."""

    def take_whole(self, data: bytes) -> None:
        self.response = decode(data) | self._own_fields

    def take_block(self, block: bytes) -> bytes:
        """Return what the client gets now of a block of whole events."""
        if _needs_reading(block):
            block = b"".join(map(self._rewrite, _frames(block)))
        if any(located_events(block, b"data")):
            self._last_block = block
        return block

    def _rewrite(self, frame: bytes) -> bytes:
        for _, data in events(frame):
            match decode(data):
                case {"type": "response.output_item.done", "item": dict(item)}:
                    self._items.append(item)
                case {"type": str(kind), "response": dict(response)} as event if kind.isprintable():
                    self.response = event["response"] = response | self._own_fields
                    if kind not in ENDINGS:
                        self._has_begun = True
                        return sse(event, kind)
                    self.response["output"] = self.response.get("output") or self._items
                    self._ending = event
                    return b""
        return frame

    def end(self) -> bytes:
        return sse(self._ending, self._ending["type"]) if self._ending else encode(self.response)

    def fail(self, error: InferenceError) -> bytes:
        """End the stream with `response.failed`, numbered after the last event that the client got."""
        sent = [data for _, data in events(self._last_block)]
        try:
            last = decoded(sent[-1], EVENT) if sent else Event(sequence_number=-1)
        except BadReplyError:
            last = Event()
        begun = self.response | {"status": "in_progress", "output": []}
        steps = {} if self._has_begun else {"response.created": begun}
        steps["response.failed"] = failed(self.response, error)
        return b"".join(
            sse({"type": kind, "sequence_number": number, "response": response}, kind)
            for number, (kind, response) in enumerate(steps.items(), (last.sequence_number or 0) + 1)
        )
