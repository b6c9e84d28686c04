"""What is particular to Anthropic's Messages API, for its clients and for its providers."""

import json

from woollama_fixtures.http import SSE, Response
from woollama_fixtures.provider import Answer

from ...client import ModelReply
from ...routes import RouteDriver
from ..routes import DIRECT

FROM_MESSAGES = [route for route in DIRECT if route.client == "messages"]
TO_OTHERS = [route for route in FROM_MESSAGES if not route.may_relay]
TO_CHAT = [route for route in FROM_MESSAGES if route.provider == "chat"]
RELAYED = [route for route in FROM_MESSAGES if route.may_relay]
TO_MESSAGES = [route for route in DIRECT if route.provider == "messages"]
FROM_OTHERS = [route for route in TO_MESSAGES if not route.may_relay]


def post(route: RouteDriver, **fields: object) -> ModelReply:
    """Send the route's plain request with these fields, as its client's dialect spells them."""
    return route.post(route.body() | fields)


def event(kind: str, **fields: object) -> bytes:
    """Write out one event of a stream."""
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def written_out(
    *blocks: dict[str, object],
    reason: str = "end_turn",
    usage: dict[str, int] | None = None,
    late_usage: dict[str, int] | None = None,
    between: bytes = b"",
) -> Answer:
    """Answer in bytes that owe nothing to the fake's own writer. A stream has `between` after each event."""
    counts = usage or {"input_tokens": 7, "output_tokens": 1}
    late = late_usage or {"output_tokens": 3}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "stop_sequence": None}
    events = [event("message_start", message={**head, "content": [], "stop_reason": None, "usage": counts})]
    for index, block in enumerate(blocks):
        opened = block | {"text": ""} if "text" in block else block
        events.append(event("content_block_start", index=index, content_block=opened))
        if "text" in block:
            delta = {"type": "text_delta", "text": block["text"]}
            events.append(event("content_block_delta", index=index, delta=delta))
        events.append(event("content_block_stop", index=index))
    events.append(event("message_delta", delta={"stop_reason": reason, "stop_sequence": None}, usage=late))
    stream = Response([between.join([*events, event("message_stop")])], headers=SSE)
    whole = json.dumps({**head, "content": blocks, "stop_reason": reason, "usage": counts | late})
    return lambda request: stream if request.json.get("stream") else Response(whole.encode())
