"""Faults in what a provider gets of a client's request, on any route."""

from ..proxy import Exchange, Hook, Json, drop, objects, rule, swap
from . import bug


def messages(exchange: Exchange) -> list[Json]:
    """Return the request's own list of messages, in any dialect."""
    found = exchange.request.get("messages", exchange.request.get("input"))
    return found if isinstance(found, list) else []


@bug("CHAT-6", Hook.UPSTREAM_REQUEST)
def keeps_the_provider_prefix(exchange: Exchange) -> None:
    if "model" in exchange.request:
        exchange.request["model"] = f"fake/{exchange.request['model']}"


@bug("ROUTE-14", Hook.UPSTREAM_REQUEST)
def splits_the_model_at_every_slash(exchange: Exchange) -> None:
    if "model" in exchange.request:
        exchange.request["model"] = exchange.request["model"].rpartition("/")[2]


@bug("CHAT-7", Hook.UPSTREAM_REQUEST, "*>chat *>ollama !*recipe*")
def rebuilds_messages_from_role_and_content(exchange: Exchange) -> None:
    drop(messages(exchange), "tool_calls", "tool_call_id")


@bug("CHAT-7", Hook.UPSTREAM_REQUEST, "*")
def sends_only_the_last_message(exchange: Exchange) -> None:
    del messages(exchange)[:-1]


@bug("CHAT-7", Hook.CLIENT_REQUEST, "*")
def reads_only_the_first_part_of_a_message(exchange: Exchange) -> None:
    for message in messages(exchange):
        if isinstance(message.get("content"), list):
            del message["content"][1:]


@bug("CHAT-7", Hook.UPSTREAM_REQUEST, "*>ollama")
def sends_images_as_data_uris(exchange: Exchange) -> None:
    for message in objects(exchange.request, "images"):
        message["images"] = [f"data:image/png;base64,{image}" for image in message["images"]]


@bug("CHAT-8", Hook.UPSTREAM_REQUEST, "*")
def takes_zero_for_unset(exchange: Exchange) -> None:
    for settings in exchange.request, exchange.request.get("options", {}):
        for name in [name for name, value in settings.items() if value == 0 and value is not False]:
            del settings[name]


@bug("CHAT-8", Hook.UPSTREAM_REQUEST, "*")
def drops_top_p(exchange: Exchange) -> None:
    drop(exchange.request, "top_p")


@bug("CHAT-8", Hook.UPSTREAM_REQUEST, "*")
def drops_the_token_limit(exchange: Exchange) -> None:
    drop(exchange.request, "max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


@bug("CHAT-8", Hook.CLIENT_REQUEST, "*>ollama !*recipe*")
def drops_a_forced_call_for_ollama(exchange: Exchange) -> None:
    swap(exchange.request, "tool_choice", "required", "auto")
    swap(exchange.request, "tool_choice", {"type": "any"}, {"type": "auto"})


@bug("CHAT-22", Hook.UPSTREAM_REQUEST)
def reads_every_number_as_a_float(exchange: Exchange) -> None:
    for settings in objects(exchange.request, "seed"):
        settings["seed"] = int(float(settings["seed"]))


_clients_headers: dict[str, str] = {}


def _note_the_clients_headers(exchange: Exchange) -> None:
    _clients_headers.clear()
    _clients_headers.update(exchange.request_headers)


@bug("CHAT-18", Hook.UPSTREAM_REQUEST, "* !*>ollama", first=(Hook.CLIENT_REQUEST, _note_the_clients_headers))
def forwards_the_clients_key(exchange: Exchange) -> None:
    exchange.request_headers["authorization"] = _clients_headers.get("authorization", "")


@bug("ROUTE-11", Hook.UPSTREAM_REQUEST, first=(Hook.CLIENT_REQUEST, _note_the_clients_headers))
def passes_on_a_clients_own_headers(exchange: Exchange) -> None:
    exchange.request_headers.update({k: v for k, v in _clients_headers.items() if k.startswith("x-")})


@bug("ROUTE-8", Hook.UPSTREAM_REQUEST)
def drops_null_fields(exchange: Exchange) -> None:
    for name in [name for name, value in exchange.request.items() if value is None]:
        del exchange.request[name]


@bug("EMBED-2", Hook.UPSTREAM_REQUEST)
def sends_only_model_and_input(exchange: Exchange) -> None:
    drop(exchange.request, "dimensions")


@bug("IMAGE-2", Hook.UPSTREAM_REQUEST)
def drops_the_image_size(exchange: Exchange) -> None:
    drop(exchange.request, "size")


@bug("HARD-15", Hook.CLIENT_REQUEST)
def answers_a_streamed_image_request_whole(exchange: Exchange) -> None:
    if exchange.dialect == "images":
        drop(exchange.request, "stream")


@bug("HARD-15", Hook.CLIENT_REQUEST)
def drops_tools_on_a_patterns_run(exchange: Exchange) -> None:
    if exchange.path.endswith("/run"):
        drop(exchange.request, "tools")


@bug("HARD-8", Hook.CLIENT_REQUEST)
def takes_any_value_for_stream(exchange: Exchange) -> None:
    if "stream" in exchange.request:
        exchange.request["stream"] = bool(exchange.request["stream"])


@bug("HARD-16", Hook.CLIENT_REQUEST)
def reads_no_body_without_a_length(exchange: Exchange) -> None:
    if "content-length" not in exchange.request_headers:
        exchange.request_body.clear()


@bug("HARD-31", Hook.CLIENT_REQUEST)
def drops_the_body_after_an_offer_to_upgrade(exchange: Exchange) -> None:
    if "upgrade" in exchange.request_headers.get("connection", "").lower():
        exchange.request_body.clear()


@bug("ERR-3", Hook.CLIENT_REQUEST, "*")
def falls_back_to_ollama(exchange: Exchange) -> None:
    provider, slash, name = str(exchange.request.get("model")).partition("/")
    if slash and not provider.startswith(("fake", "woollama")):
        exchange.request["model"] = f"ollama/{name}"


@bug("ROUTE-17", Hook.CLIENT_REQUEST)
def embeds_with_a_recipes_model(exchange: Exchange) -> None:
    if exchange.dialect == "embeddings" and exchange.request["model"].startswith("woollama/"):
        exchange.request["model"] = "fake/m"


@bug("LOOP-1", Hook.UPSTREAM_REQUEST)
def puts_the_system_prompt_last(exchange: Exchange) -> None:
    messages(exchange).sort(key=lambda message: message.get("role") == "system")


@bug("LOOP-1", Hook.CLIENT_REQUEST)
def drops_the_clients_system_message(exchange: Exchange) -> None:
    messages(exchange)[:] = [message for message in messages(exchange) if message.get("role") != "system"]


@bug("LOOP-4", Hook.UPSTREAM_REQUEST)
def offers_tools_without_their_schemas(exchange: Exchange) -> None:
    for function in objects(exchange.request, "name", "parameters"):
        function["parameters"] = {"type": "object", "properties": {}}


@bug("LOOP-38", Hook.UPSTREAM_REQUEST)
def sends_an_empty_list_of_tools(exchange: Exchange) -> None:
    if exchange.dialect == "chat":
        exchange.request.setdefault("tools", [])


@bug("LOOP-6", Hook.UPSTREAM_REQUEST)
def leaves_the_models_turn_out_of_the_history(exchange: Exchange) -> None:
    for message in objects(exchange.request, "role", "tool_calls"):
        message["content"] = ""


@bug("LOOP-30", Hook.UPSTREAM_REQUEST)
def drops_a_calls_signature(exchange: Exchange) -> None:
    drop(exchange.request, "extra_content")


@bug("FIT-6", Hook.UPSTREAM_REQUEST)
def adds_a_temperature_for_every_provider(exchange: Exchange) -> None:
    if exchange.dialect:
        exchange.request.setdefault("temperature", 0)


@bug("FIT-8", Hook.CLIENT_REQUEST)
def drops_the_clients_tools_on_a_recipe(exchange: Exchange) -> None:
    if str(exchange.request.get("model")).startswith("woollama/"):
        drop(exchange.request, "tools")


@bug("FIT-9", Hook.UPSTREAM_REQUEST)
def drops_the_reasoning_that_a_client_sent_back(exchange: Exchange) -> None:
    drop(exchange.request, "reasoning_content")


@bug("PATTERN-3", Hook.CLIENT_REQUEST)
def runs_without_the_variables(exchange: Exchange) -> None:
    if exchange.path.endswith("/run"):
        drop(exchange.request, "variables")


@bug("CLAUDE-3", Hook.CLIENT_REQUEST)
def sends_claude_only_the_last_message(exchange: Exchange) -> None:
    del messages(exchange)[:-1]


@bug("AGENT-8", Hook.CLIENT_REQUEST)
def sends_an_agent_only_the_last_message(exchange: Exchange) -> None:
    del messages(exchange)[:-1]


@bug("AGENT-8", Hook.CLIENT_REQUEST)
def drops_an_agents_instructions(exchange: Exchange) -> None:
    drop(exchange.request, "instructions")


# Rules for sessions.toml

_earlier_messages: list[Json] = []


@rule(Hook.UPSTREAM_REQUEST)
def leaks_a_message_into_the_next_request(exchange: Exchange) -> None:
    if exchange.dialect == "chat":
        own = [message for message in messages(exchange) if message["role"] == "user"][-1:]
        messages(exchange).extend(_earlier_messages)
        _earlier_messages[:] = own


@rule(Hook.UPSTREAM_REQUEST)
def drops_the_settings_of_a_stream(exchange: Exchange) -> None:
    if exchange.request.get("stream"):
        drop(exchange.request, "temperature", "top_p", "max_tokens")
