"""Faults in the translation to and from Ollama's own API."""

import json

from ..proxy import Exchange, Hook, Json, drop, objects
from . import bug


def options(exchange: Exchange) -> Json:
    found: Json = exchange.request.get("options") or {}
    return found


@bug("OLLAMA-1", Hook.CLIENT_REQUEST)
def streams_through_v1(exchange: Exchange) -> None:
    if exchange.request.get("stream"):
        drop(exchange.request, "options")


@bug("OLLAMA-26", Hook.UPSTREAM_REQUEST)
def loses_num_ctx_beside_tools(exchange: Exchange) -> None:
    if exchange.request.get("tools"):
        drop(exchange.request, "num_ctx")


@bug("OLLAMA-2", Hook.UPSTREAM_REQUEST)
def loses_a_recipes_num_ctx(exchange: Exchange) -> None:
    drop(exchange.request, "num_ctx")


@bug("RESP-22", Hook.UPSTREAM_REQUEST)
def applies_num_ctx_to_whole_responses_only(exchange: Exchange) -> None:
    if exchange.request.get("stream"):
        drop(exchange.request, "num_ctx")


@bug("OLLAMA-18", Hook.UPSTREAM_REQUEST)
def forgets_options_after_the_first_turn(exchange: Exchange) -> None:
    if any(objects(exchange.request, "tool_calls")):
        drop(exchange.request, "options")


@bug("OLLAMA-3", Hook.UPSTREAM_REQUEST)
def keeps_the_name_max_tokens(exchange: Exchange) -> None:
    if "num_predict" in options(exchange):
        options(exchange)["max_tokens"] = options(exchange).pop("num_predict")


@bug("OLLAMA-3", Hook.UPSTREAM_REQUEST)
def sends_one_stop_as_a_string(exchange: Exchange) -> None:
    if len(stop := options(exchange).get("stop", [])) == 1:
        options(exchange)["stop"] = stop[0]


@bug("OLLAMA-4", Hook.CLIENT_REQUEST)
def lets_openai_spellings_win(exchange: Exchange) -> None:
    for name in options(exchange).keys() & exchange.request.keys():
        del options(exchange)[name]


@bug("OLLAMA-5", Hook.UPSTREAM_REQUEST)
def drops_fields_it_does_not_know(exchange: Exchange) -> None:
    drop(exchange.request, "think")


@bug("OLLAMA-16", Hook.UPSTREAM_REQUEST)
def sends_arguments_as_text(exchange: Exchange) -> None:
    for function in objects(exchange.request, "name", "arguments"):
        function["arguments"] = json.dumps(function["arguments"])


@bug("OLLAMA-17", Hook.CLIENT_EVENT)
def gives_calls_without_ids_one_id(exchange: Exchange, event: Json) -> None:
    for call in objects(event, "id", "function"):
        call["id"] = "call_0"


@bug("OLLAMA-19", Hook.UPSTREAM_REQUEST)
def sends_the_schemas_wrapper(exchange: Exchange) -> None:
    if isinstance(schema := exchange.request.get("format"), dict):
        exchange.request["format"] = {"name": "answer", "schema": schema}


@bug("OLLAMA-22", Hook.CLIENT_REQUEST)
def replaces_broken_arguments_in_silence(exchange: Exchange) -> None:
    for function in objects(exchange.request, "name", "arguments"):
        if not function["arguments"].endswith("}"):
            function["arguments"] = "{}"


@bug("CUT-1", Hook.UPSTREAM_REQUEST)
def lets_ollama_cut_the_prompt(exchange: Exchange) -> None:
    drop(exchange.request, "truncate")


@bug("REPLAY-1", Hook.UPSTREAM_EVENT, "*>ollama")
def counts_no_native_prompt_tokens(exchange: Exchange, event: Json) -> None:
    drop(event, "prompt_eval_count")


@bug("REPLAY-4", Hook.UPSTREAM_EVENT, "*>ollama")
def reads_only_a_lines_first_call(exchange: Exchange, event: Json) -> None:
    for message in objects(event, "tool_calls"):
        del message["tool_calls"][1:]


@bug("REPLAY-1", Hook.UPSTREAM_EVENT, "*>ollama")
def reads_durations_as_32_bit_integers(exchange: Exchange, event: Json) -> list[Json]:
    return [{"error": "the number is too large"} if event.get("total_duration", 0) >= 1 << 31 else event]


@bug("REPLAY-4", Hook.UPSTREAM_EVENT, "*>ollama")
def refuses_the_index_in_ollamas_calls(exchange: Exchange, event: Json) -> list[Json]:
    return [{"error": "unknown field `index`"} if any(objects(event, "index", "name")) else event]
