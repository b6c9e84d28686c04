"""Faults in how recipes are offered over MCP, as the tool `chat` and as prompts."""

from ..proxy import Exchange, Hook, Json, drop, swap
from . import bug
from .mcp import params, result, unless


def chat_result(exchange: Exchange, event: Json) -> Json:
    return result(exchange, event, "tools/call") if params(exchange).get("name") == "chat" else {}


@bug("MCP-39", Hook.CLIENT_EVENT)
def chat_has_no_structured_content(exchange: Exchange, event: Json) -> None:
    drop(chat_result(exchange, event), "structuredContent")


@bug("MCP-38", Hook.CLIENT_EVENT)
def chat_declares_no_output_schema(exchange: Exchange, event: Json) -> None:
    drop(event, "outputSchema")


@bug("MCP-45", Hook.CLIENT_EVENT)
def chat_lacks_the_wrap_marker(exchange: Exchange, event: Json) -> None:
    drop(event, "x-fastmcp-wrap-result")


@bug("MCP-13", Hook.CLIENT_EVENT)
def chat_fails_with_protocol_errors(exchange: Exchange, event: Json) -> None:
    if chat_result(exchange, event).get("isError"):
        event["error"] = {"code": -32603, "message": event.pop("result")["content"][0]["text"]}


@bug("MCP-40", Hook.CLIENT_EVENT)
def chat_loses_the_providers_words(exchange: Exchange, event: Json) -> None:
    if (called := chat_result(exchange, event)).get("isError"):
        called["content"] = [{"type": "text", "text": "upstream_error"}]


@bug("MCP-14", Hook.CLIENT_EVENT)
def chat_runs_tools_in_silence(exchange: Exchange, event: Json) -> list[Json]:
    return unless(event, "notifications/progress")


@bug("MCPX-11", Hook.CLIENT_REQUEST)
def chat_ignores_its_variables(exchange: Exchange) -> None:
    drop(exchange.request, "variables")


@bug("MCPX-31", Hook.CLIENT_REQUEST)
def chat_ignores_unknown_arguments(exchange: Exchange) -> None:
    arguments = params(exchange).get("arguments", {})
    for name in arguments.keys() - {"messages", "model", "recipe", "variables"}:
        del arguments[name]


@bug("MCPX-32", Hook.UPSTREAM_EVENT)
def chat_hides_a_cut_answer(exchange: Exchange, event: Json) -> None:
    swap(event, "finish_reason", "length", "stop")


@bug("MCPEND-1", Hook.CLIENT_EVENT)
def chat_notes_a_cut_only_in_its_text(exchange: Exchange, event: Json) -> None:
    if structured := chat_result(exchange, event).get("structuredContent"):
        structured["result"] = structured["result"].partition("\n\n[")[0]


@bug("MCP-15", Hook.CLIENT_EVENT)
def lists_only_recipes_with_variables_as_prompts(exchange: Exchange, event: Json) -> None:
    prompts = result(exchange, event, "prompts/list").get("prompts", [])
    prompts[:] = [prompt for prompt in prompts if prompt.get("arguments")]


@bug("MCP-16", Hook.CLIENT_REQUEST)
def ignores_a_prompts_arguments(exchange: Exchange) -> None:
    if exchange.request.get("method") == "prompts/get":
        drop(exchange.request, "arguments")
