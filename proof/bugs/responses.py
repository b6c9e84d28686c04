"""Faults of the Responses API, of its state, and of what Codex needs from it."""

import uuid

from ..proxy import Exchange, Hook, Json, drop, objects, swap
from . import bug
from .requests import messages


def _leave_out(entries: list[Json], kind: str) -> None:
    entries[:] = [entry for entry in entries if entry.get("type") != kind]


@bug("RESP-1", Hook.CLIENT_EVENT)
def omits_annotations(exchange: Exchange, event: Json) -> None:
    drop(event, "annotations")


@bug("RESP-2", Hook.CLIENT_EVENT)
def sends_deltas_without_logprobs(exchange: Exchange, event: Json) -> None:
    drop(event, "logprobs")


@bug("RESP-3", Hook.CLIENT_EVENT)
def announces_no_content_part(exchange: Exchange, event: Json) -> list[Json]:
    return [] if event.get("type") == "response.content_part.added" else [event]


@bug("RESP-3", Hook.CLIENT_EVENT)
def creates_a_response_that_already_has_an_item(exchange: Exchange, event: Json) -> None:
    if event.get("type") == "response.created":
        content = [{"type": "output_text", "text": "", "annotations": []}]
        item = {"id": "msg_0", "type": "message", "role": "assistant", "status": "completed"}
        event["response"]["output"] = [item | {"content": content}]


@bug("RESP-4", Hook.CLIENT_EVENT)
def numbers_deltas_by_a_counter_of_their_own(exchange: Exchange, event: Json) -> None:
    if "delta" in event:
        event["sequence_number"] = exchange.notes["deltas"] = exchange.notes.get("deltas", 0) + 1


@bug("RESP-5", Hook.CLIENT_EVENT)
def mints_new_item_ids_for_the_last_event(exchange: Exchange, event: Json) -> None:
    for item in event.get("response", {}).get("output", []):
        item["id"] = f"msg_{uuid.uuid4().hex}"


@bug("RESP-6", Hook.CLIENT_EVENT)
def completes_a_failed_stream(exchange: Exchange, event: Json) -> list[Json]:
    if event.get("type") != "response.failed":
        return [event]
    last = {"type": "response.completed", "sequence_number": event["sequence_number"] + 1}
    return [event, last | {"response": event["response"] | {"status": "completed"}}]


@bug("RESP-6", Hook.CLIENT_EVENT)
def ends_a_cut_answer_in_completed(exchange: Exchange, event: Json) -> None:
    swap(event, "type", "response.incomplete", "response.completed")


@bug("RESP-7", Hook.CLIENT_EVENT)
def strips_the_finished_text(exchange: Exchange, event: Json) -> None:
    for part in objects(event, "type", "text"):
        if isinstance(part["text"], str):
            part["text"] = part["text"].strip()


@bug("RESP-8", Hook.CLIENT_REQUEST)
def takes_developer_messages_for_the_users(exchange: Exchange) -> None:
    swap(exchange.request, "role", "developer", "user")


@bug("RESP-11", Hook.CLIENT_REQUEST)
def drops_instructions(exchange: Exchange) -> None:
    drop(exchange.request, "instructions")


@bug("RESP-12", Hook.CLIENT_REQUEST)
def skips_item_references(exchange: Exchange) -> None:
    _leave_out(messages(exchange), "item_reference")


@bug("RESP-12", Hook.CLIENT_REQUEST)
def ignores_a_stored_prompt(exchange: Exchange) -> None:
    drop(exchange.request, "prompt")


@bug("RESP-20", Hook.CLIENT_REQUEST)
def skips_input_items_that_are_no_objects(exchange: Exchange) -> None:
    if items := messages(exchange):
        exchange.request["input"] = [item for item in items if isinstance(item, dict)] or " "


@bug("RESP-23", Hook.CLIENT_EVENT)
def counts_output_items_from_one(exchange: Exchange, event: Json) -> None:
    if "output_index" in event and "item_id" in event:
        event["output_index"] += 1


@bug("RESP-24", Hook.UPSTREAM_REQUEST)
def passes_a_text_format_on_unwrapped(exchange: Exchange) -> None:
    for format in objects(exchange.request.get("response_format"), "json_schema"):
        format.update(format.pop("json_schema"))


@bug("RESP-25", Hook.UPSTREAM_REQUEST)
def sends_parallel_calls_as_separate_turns(exchange: Exchange) -> None:
    def turns(message: Json) -> list[Json]:
        return [message | {"tool_calls": [call]} for call in message.get("tool_calls", [])] or [message]

    messages(exchange)[:] = [turn for message in messages(exchange) for turn in turns(message)]


@bug("RESP-27", Hook.CLIENT_REQUEST)
def runs_a_background_response_in_the_foreground(exchange: Exchange) -> None:
    drop(exchange.request, "background")


@bug("RESP-28", Hook.CLIENT_EVENT)
def fails_a_response_without_its_cause(exchange: Exchange, event: Json) -> None:
    if event.get("type") == "response.failed":
        event["response"]["error"]["message"] = "the response failed"


@bug("RESP-33", Hook.UPSTREAM_REQUEST)
def marks_an_earlier_answer_as_completed(exchange: Exchange) -> None:
    for message in messages(exchange):
        if message.get("role") == "assistant":
            message["status"] = "completed"


@bug("STATE-1", Hook.CLIENT_REQUEST)
def ignores_the_previous_response(exchange: Exchange) -> None:
    drop(exchange.request, "previous_response_id")


@bug("STATE-3", Hook.CLIENT_REQUEST)
def shows_the_model_no_referenced_item(exchange: Exchange) -> None:
    _leave_out(messages(exchange), "item_reference")


@bug("STATE-4", Hook.CLIENT_EVENT)
def returns_a_stored_response_without_its_usage(exchange: Exchange, event: Json) -> None:
    if exchange.method == "GET":
        drop(event, "usage")


@bug("STATE-5", Hook.CLIENT_EVENT)
def lists_input_items_in_the_other_order(exchange: Exchange, event: Json) -> None:
    if exchange.path.endswith("/input_items"):
        event.get("data", []).reverse()


@bug("STATE-7", Hook.CLIENT_REQUEST)
def keeps_a_response_despite_store_false(exchange: Exchange) -> None:
    swap(exchange.request, "store", False, None)


@bug("STATE-9", Hook.UPSTREAM_REQUEST)
def sends_a_stored_call_back_without_its_reasoning(exchange: Exchange) -> None:
    drop(messages(exchange), "reasoning", "reasoning_content", "reasoning_details", "extra_content")


@bug("CONV-32", Hook.UPSTREAM_REQUEST)
def loses_the_reasoning_of_a_call_in_a_store(exchange: Exchange) -> None:
    drop(messages(exchange), "reasoning", "reasoning_content", "reasoning_details", "extra_content")


@bug("STATE-12", Hook.CLIENT_EVENT)
def lists_every_item_under_a_new_id(exchange: Exchange, event: Json) -> None:
    for item in event.get("data", []) if exchange.path.endswith("/items") else ():
        item["id"] += "_listed"


@bug("STATE-13", Hook.CLIENT_EVENT)
def returns_an_item_without_its_content(exchange: Exchange, event: Json) -> None:
    if "/items/" in exchange.path and "content" in event:
        event["content"] = []


@bug("STATE-16", Hook.CLIENT_REQUEST)
def stores_every_response_on_disk(exchange: Exchange) -> None:
    if exchange.dialect == "responses":
        exchange.request.setdefault("store", True)


@bug("STATE-19", Hook.UPSTREAM_REQUEST)
def loses_the_history_on_another_dialect(exchange: Exchange) -> None:
    if exchange.dialect != "chat":
        del messages(exchange)[:-1]


@bug("CODEX-1", Hook.CLIENT_EVENT)
def returns_a_call_without_its_namespace(exchange: Exchange, event: Json) -> None:
    drop(event, "namespace")


@bug("CODEX-2", Hook.CLIENT_EVENT)
def leaves_a_custom_calls_text_in_its_json(exchange: Exchange, event: Json) -> None:
    for call in objects(event, "call_id", "input"):
        call["input"] = f'{{"input": "{call["input"]}"}}'


@bug("CODEX-3", Hook.CLIENT_REQUEST)
def skips_additional_tools(exchange: Exchange) -> None:
    _leave_out(messages(exchange), "additional_tools")


@bug("CODEX-4", Hook.CLIENT_REQUEST)
def takes_an_offered_hosted_tool_for_a_forced_one(exchange: Exchange) -> None:
    for tool in exchange.request.get("tools", []):
        if tool["type"].startswith("web_search"):
            exchange.request["tool_choice"] = {"type": tool["type"]}


@bug("CODEX-5", Hook.CLIENT_REQUEST)
def ignores_a_forced_hosted_tool(exchange: Exchange) -> None:
    drop(exchange.request, "tool_choice")


@bug("CODEX-6", Hook.CLIENT_REQUEST)
def keeps_only_the_mode_of_allowed_tools(exchange: Exchange) -> None:
    if isinstance(choice := exchange.request.get("tool_choice"), dict) and "mode" in choice:
        exchange.request["tool_choice"] = choice["mode"]


@bug("CODEX-7", Hook.CLIENT_REQUEST)
def skips_an_input_file(exchange: Exchange) -> None:
    for message in messages(exchange):
        if isinstance(message.get("content"), list):
            _leave_out(message["content"], "input_file")


@bug("CODEX-8", Hook.CLIENT_REQUEST)
def keeps_only_the_text_of_a_calls_output(exchange: Exchange) -> None:
    for item in messages(exchange):
        if isinstance(item.get("output"), list):
            _leave_out(item["output"], "input_image")


@bug("CODEX-9", Hook.CLIENT_EVENT)
def sends_no_encrypted_reasoning(exchange: Exchange, event: Json) -> None:
    drop(event, "encrypted_content")


@bug("CODEX-13", Hook.CLIENT_REQUEST)
def ignores_truncation(exchange: Exchange) -> None:
    drop(exchange.request, "truncation")


@bug("CONV-1", Hook.CLIENT_EVENT)
def lists_without_has_more(exchange: Exchange, event: Json) -> None:
    drop(event, "has_more")


@bug("CONV-2", Hook.CLIENT_REQUEST)
def loses_the_title(exchange: Exchange) -> None:
    drop(exchange.request, "title")


@bug("CONV-6", Hook.CLIENT_REQUEST)
def ignores_a_conversation_given_as_an_object(exchange: Exchange) -> None:
    if isinstance(exchange.request.get("conversation"), dict):
        del exchange.request["conversation"]


@bug("CONV-9", Hook.CLIENT_EVENT)
def lists_system_items_as_the_users(exchange: Exchange, event: Json) -> None:
    swap(event, "role", "system", "user")


@bug("CONV-10", Hook.CLIENT_EVENT)
def mints_item_ids_on_each_read(exchange: Exchange, event: Json) -> None:
    for item in event.get("data", []) if exchange.path.endswith("/items") else ():
        item["id"] = f"msg_{uuid.uuid4().hex}"


@bug("CONV-11", Hook.CLIENT_REQUEST)
def stores_despite_store_false(exchange: Exchange) -> None:
    swap(exchange.request, "store", False, True)


@bug("CONV-11", Hook.CLIENT_REQUEST)
def drops_the_items_of_a_new_conversation(exchange: Exchange) -> None:
    if exchange.path == "/v1/conversations":
        drop(exchange.request, "items")


@bug("CONV-24", Hook.CLIENT_EVENT)
def never_shows_busy(exchange: Exchange, event: Json) -> None:
    swap(event, "status", "busy", "idle")


@bug("CONV-30", Hook.CLIENT_EVENT)
def lists_a_cut_answer_as_completed(exchange: Exchange, event: Json) -> None:
    swap(event.get("data"), "status", "incomplete", "completed")
