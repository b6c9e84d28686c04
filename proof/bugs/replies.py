"""Faults in what the client gets of a model's answer, on any route."""

import asyncio
import re
import uuid

from ..proxy import DONE, Exchange, Hook, Json, drop, objects, swap
from . import bug

TEXT_KEYS = ("content", "text", "delta")
FRAMING = "* !responses>messages"
"""One side alone decides the framing, so it is tried once for each side. That route has another case."""
EVENT_FRAMING = f"{FRAMING} !*ollama"


def texts(event: Json) -> list[tuple[Json, str]]:
    """List the places that hold a piece of the answer, in any dialect."""
    return [(each, key) for each in objects(event) for key in TEXT_KEYS if isinstance(each.get(key), str)]


@bug("WIRE-1", Hook.CLIENT_HEAD)
def labels_json_as_text(exchange: Exchange) -> None:
    if exchange.dialect and not exchange.streamed:
        exchange.headers["content-type"] = "text/plain"


@bug("WIRE-2", Hook.CLIENT_HEAD)
def labels_a_stream_as_json(exchange: Exchange) -> None:
    if exchange.streamed:
        exchange.headers["content-type"] = "application/json"


@bug("WIRE-2", Hook.CLIENT_FRAME)
def leaves_the_last_event_unfinished(exchange: Exchange, frame: str) -> str:
    return frame.replace("[DONE]\n\n", "[DONE]\n")


@bug("CHAT-1", Hook.CLIENT_EVENT)
def drops_created(exchange: Exchange, event: Json) -> None:
    if exchange.dialect == "chat":
        drop(event, "created")


@bug("CHAT-2", Hook.CLIENT_EVENT)
def calls_a_chunk_a_completion(exchange: Exchange, event: Json) -> None:
    swap(event, "object", "chat.completion.chunk", "chat.completion")


@bug("CHAT-3", Hook.CLIENT_EVENT)
def adds_a_finish_chunk_of_its_own(exchange: Exchange, event: Json) -> list[Json]:
    first = exchange.notes.setdefault("first", event)
    finish = first | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    return [finish, event] if event == DONE else [event]


@bug("CHAT-4", Hook.CLIENT_EVENT)
def forgets_done(exchange: Exchange, event: Json) -> list[Json]:
    return [] if event == DONE else [event]


@bug("CHAT-4", Hook.CLIENT_EVENT)
def sends_done_twice(exchange: Exchange, event: Json) -> list[Json]:
    return [DONE, DONE] if event == DONE else [event]


@bug("CHAT-5", Hook.CLIENT_EVENT)
def mints_an_id_for_each_chunk(exchange: Exchange, event: Json) -> None:
    if "choices" in event:
        event["id"] = f"chatcmpl-{uuid.uuid4().hex}"


@bug("CHAT-9", Hook.UPSTREAM_FRAME, "*")
def takes_done_inside_text_for_the_end(exchange: Exchange, frame: str) -> str:
    has_ended = exchange.notes.get("ended")
    exchange.notes["ended"] = has_ended or "[DONE]" in frame
    return "" if has_ended else frame


@bug("CHAT-9", Hook.CLIENT_EVENT, "*")
def splits_lines_as_unicode_does(exchange: Exchange, event: Json) -> None:
    for holder, key in texts(event):
        holder[key] = re.sub("[\x85\u2028\u2029]", "\n", holder[key])


@bug("CHAT-9", Hook.CLIENT_EVENT, "*")
def strips_the_text(exchange: Exchange, event: Json) -> None:
    for holder, key in texts(event):
        holder[key] = holder[key].strip()


@bug("OLLAMA-7", Hook.UPSTREAM_EVENT)
def loses_text_on_the_done_line(exchange: Exchange, event: Json) -> None:
    if exchange.streamed and event.get("done"):
        event["message"]["content"] = ""


@bug("CHAT-10", Hook.UPSTREAM_EVENT, "*")
def always_says_stop(exchange: Exchange, event: Json) -> None:
    swap(event, "finish_reason", "length", "stop")
    swap(event, "done_reason", "length", "stop")
    swap(event, "stop_reason", "max_tokens", "end_turn")
    _complete(event, "max_output_tokens")


@bug("CHAT-10", Hook.UPSTREAM_EVENT, "* !*ollama !*messages*")
def completes_a_filtered_answer(exchange: Exchange, event: Json) -> None:
    swap(event, "finish_reason", "content_filter", "stop")
    _complete(event, "content_filter")


def _complete(event: Json, reason: str) -> None:
    """Make a response that is incomplete for this reason look complete."""
    if event.get("response", event).get("incomplete_details") == {"reason": reason}:
        swap(event, "type", "response.incomplete", "response.completed")
        swap(event, "status", "incomplete", "completed")
        swap(event, "incomplete_details", {"reason": reason}, None)


@bug("CHAT-11", Hook.UPSTREAM_REQUEST, "*>chat")
def drops_stream_options(exchange: Exchange) -> None:
    drop(exchange.request, "stream_options")


@bug("CHAT-11", Hook.UPSTREAM_EVENT, "*>chat")
def stops_reading_at_the_finish_reason(exchange: Exchange, event: Json) -> list[Json]:
    return [] if event.get("choices") == [] else [event]


@bug("CHAT-11", Hook.CLIENT_EVENT, "*")
def swaps_the_token_counts(exchange: Exchange, event: Json) -> None:
    for read, written in ("prompt_tokens", "completion_tokens"), ("input_tokens", "output_tokens"):
        for usage in objects(event, read, written):
            usage[read], usage[written] = usage[written], usage[read]


@bug("CHAT-11", Hook.CLIENT_EVENT, "chat>* responses>*")
def leaves_input_out_of_the_total(exchange: Exchange, event: Json) -> None:
    for usage in objects(event, "total_tokens"):
        usage["total_tokens"] = usage.get("output_tokens") or usage.get("completion_tokens", 0)


@bug("CHAT-12", Hook.CLIENT_EVENT, "chat>*")
def gives_every_call_index_zero(exchange: Exchange, event: Json) -> None:
    for call in objects(event, "index", "function"):
        call["index"] = 0


@bug("CHAT-12", Hook.CLIENT_EVENT, "chat>* messages>*")
def says_stop_after_a_call(exchange: Exchange, event: Json) -> None:
    swap(event, "finish_reason", "tool_calls", "stop")
    swap(event, "stop_reason", "tool_use", "end_turn")


@bug("CHAT-13", Hook.UPSTREAM_EVENT, "*>chat *>ollama")
def filters_out_reasoning_chunks(exchange: Exchange, event: Json) -> None:
    if exchange.streamed:
        drop(event, "reasoning", "reasoning_content", "thinking")


def _move_into_the_answer(event: Json, *keys: str) -> None:
    for key in keys:
        for message in objects(event, key):
            if isinstance(message[key], str):
                message["content"] = message.pop(key) + (message.get("content") or "")


@bug("CHAT-13", Hook.UPSTREAM_EVENT, "*>chat *>ollama")
def mixes_reasoning_into_the_answer(exchange: Exchange, event: Json) -> None:
    _move_into_the_answer(event, "reasoning", "reasoning_content", "thinking")


@bug("CHAT-23", Hook.UPSTREAM_EVENT, "*>chat")
def takes_a_refusal_for_an_answer(exchange: Exchange, event: Json) -> None:
    _move_into_the_answer(event, "refusal")


@bug("CHAT-24", Hook.CLIENT_EVENT)
def drops_log_probabilities(exchange: Exchange, event: Json) -> None:
    drop(event, "logprobs")


@bug("CHAT-20", Hook.CLIENT_EVENT)
def keeps_only_the_first_choice(exchange: Exchange, event: Json) -> None:
    del event.get("choices", [])[1:]


@bug("CHAT-14", Hook.CLIENT_WRITE, "*")
def buffers_the_stream(exchange: Exchange, data: bytes) -> list[bytes]:
    held: list[bytes] = exchange.notes.setdefault("held", [])
    held.append(data)
    return held if exchange.ended else []


@bug("CHAT-15", Hook.CLIENT_DISCONNECT, "*")
async def misses_disconnects(exchange: Exchange) -> None:
    await asyncio.Event().wait()


@bug("CHAT-15", Hook.CLIENT_DISCONNECT, "*")
async def lets_a_whole_reply_run_on(exchange: Exchange) -> None:
    if not exchange.request.get("stream"):
        await asyncio.Event().wait()


@bug("CHAT-16", Hook.UPSTREAM_WRITE, EVENT_FRAMING)
def knows_only_lf(exchange: Exchange, data: bytes) -> list[bytes]:
    return [data.replace(b"\r", b" ")]


@bug("CHAT-16", Hook.UPSTREAM_WRITE, FRAMING)
def decodes_each_read_alone(exchange: Exchange, data: bytes) -> list[bytes]:
    return [data.decode(errors="replace").encode()]


@bug("CHAT-16", Hook.UPSTREAM_WRITE, "*ollama")
def takes_one_read_for_one_line(exchange: Exchange, data: bytes) -> list[bytes]:
    return [data.replace(b"\n", b" "), b"\n"]


@bug("CHAT-16", Hook.UPSTREAM_FRAME, EVENT_FRAMING)
def needs_a_space_after_data(exchange: Exchange, frame: str) -> str:
    return re.sub(r"(?m)^data:(?! ).*\n", "", frame)


@bug("CHAT-16", Hook.UPSTREAM_FRAME, EVENT_FRAMING)
def takes_a_comment_for_data(exchange: Exchange, frame: str) -> str:
    return re.sub(r"(?m)^:", "data:", frame)


@bug("CHAT-16", Hook.UPSTREAM_FRAME, EVENT_FRAMING)
def reads_only_an_events_first_data_line(exchange: Exchange, frame: str) -> str:
    return re.sub(r"(data:.*\n)(?:data:.*\n)+", r"\1", frame)


@bug("CHAT-21", Hook.UPSTREAM_EVENT, "*>chat")
def ends_at_a_chunk_without_choices(exchange: Exchange, event: Json) -> list[Json]:
    return [DONE] if event.get("choices") == [] else [event]


@bug("CHAT-21", Hook.UPSTREAM_WRITE, "*>chat")
def demands_done(exchange: Exchange, data: bytes) -> list[bytes]:
    seen = exchange.notes["seen"] = exchange.notes.get("seen", b"") + data
    is_missing = exchange.streamed and exchange.ended and b"[DONE]" not in seen
    return [data, b'data: {"error": {"message": "no [DONE]"}}\n\n' * is_missing]


@bug("REPLAY-1", Hook.CLIENT_EVENT, "chat>chat")
def drops_chunks_whose_content_is_empty(exchange: Exchange, event: Json) -> list[Json]:
    match event:
        case {"choices": [{"delta": {"content": ""}} as choice]} if not choice.get("finish_reason"):
            return []
    return [event]


@bug("REPLAY-1", Hook.UPSTREAM_EVENT, "*>chat")
def knows_only_max_tokens_for_a_cut_answer(exchange: Exchange, event: Json) -> None:
    swap(event, "finish_reason", "length", "stop")


@bug("REPLAY-1", Hook.UPSTREAM_EVENT, "*>chat !*recipe*")
def misses_usage_in_a_chunk_without_choices(exchange: Exchange, event: Json) -> None:
    if not event.get("choices"):
        drop(event, "usage")


@bug("REPLAY-4", Hook.UPSTREAM_EVENT, "*>chat")
def wants_a_calls_arguments_in_later_chunks(exchange: Exchange, event: Json) -> None:
    for function in objects(event, "name", "arguments") if exchange.streamed else ():
        function["arguments"] = ""


@bug("LOOP-7", Hook.UPSTREAM_EVENT)
def ignores_the_index(exchange: Exchange, event: Json) -> None:
    for fragment in objects(event, "index", "function"):
        del fragment["index"]


@bug("LOOP-9", Hook.UPSTREAM_EVENT)
def runs_only_the_first_call(exchange: Exchange, event: Json) -> None:
    for message in objects(event, "tool_calls"):
        message["tool_calls"] = [call for call in message["tool_calls"][:1] if not call.get("index")]


@bug("LOOP-25", Hook.UPSTREAM_EVENT)
def trusts_the_finish_reason(exchange: Exchange, event: Json) -> None:
    for choice in objects(event, "finish_reason"):
        if choice["finish_reason"] == "stop":
            drop(choice, "tool_calls")


@bug("MODELS-1", Hook.CLIENT_EVENT)
def lists_models_without_created(exchange: Exchange, event: Json) -> None:
    drop(event.get("data"), "created")


@bug("MODELS-2", Hook.CLIENT_EVENT)
def lists_bare_model_names(exchange: Exchange, event: Json) -> None:
    for model in objects(event, "id", "owned_by"):
        model["id"] = model["id"].partition("/")[2]


@bug("ROUTE-3", Hook.CLIENT_EVENT)
def lists_no_recipes(exchange: Exchange, event: Json) -> None:
    if exchange.path == "/v1/models" and "data" in event:
        event["data"] = [model for model in event["data"] if not model["id"].startswith("woollama/")]


@bug("EMBED-1", Hook.CLIENT_EVENT)
def rounds_vectors(exchange: Exchange, event: Json) -> None:
    for entry in objects(event, "embedding"):
        if isinstance(entry["embedding"], list):
            entry["embedding"] = [round(number, 6) for number in entry["embedding"]]


@bug("IMAGE-1", Hook.CLIENT_EVENT)
def keeps_only_the_first_image(exchange: Exchange, event: Json) -> None:
    if exchange.dialect == "images":
        del event.get("data", [])[1:]
