"""Faults that stop a real client, though a hand-written request would pass."""

from ..proxy import Exchange, Hook, Json, objects
from . import bug


@bug("CLIENT-1", Hook.CLIENT_REQUEST, "responses>*")
def loses_all_tools_beside_a_hosted_one(exchange: Exchange) -> None:
    if any(tool.get("type") == "web_search" for tool in exchange.request.get("tools") or []):
        exchange.request["tools"] = []


@bug("CLIENT-1", Hook.CLIENT_REQUEST, "messages>*")
def starts_anew_at_a_late_system_message(exchange: Exchange) -> None:
    roles = [message.get("role") for message in exchange.request.get("messages") or []]
    if exchange.dialect == "messages" and "system" in roles:
        del exchange.request["messages"][: roles.index("system")]


@bug("CLIENT-1", Hook.CLIENT_EVENT, "responses>*")
def gives_items_only_in_the_last_event(exchange: Exchange, event: Json) -> list[Json]:
    return [] if event.get("type") == "response.output_item.done" else [event]


@bug("CLIENT-2", Hook.CLIENT_REQUEST, "responses>*")
def finds_no_reasoning_by_its_reference(exchange: Exchange) -> None:
    for item in objects(exchange.request.get("input"), "type", "id"):
        if item["type"] == "item_reference" and item["id"].startswith("rs_"):
            item["id"] = "rs_unknown"


@bug("CLIENT-3", Hook.CLIENT_REQUEST, "responses>*")
def skips_a_real_clients_item_references(exchange: Exchange) -> None:
    if isinstance(items := exchange.request.get("input"), list):
        items[:] = [item for item in items if item.get("type") != "item_reference"]
