"""Cases on conversations and their stores.

They judge a history by what the model was shown, not by its answer.
"""

import secrets
from typing import Any

from woollama_fixtures import says
from woollama_fixtures.http import Request
from woollama_fixtures.provider import Answer, Provider
from woollama_fixtures.store import Store
from woollama_fixtures.toolbox import Toolbox

from ...client import Client
from ...client.reply import Reply
from ...target import Config, Router, Sandbox, recipe
from ..messages import user
from ..responses import MODEL, heard, text_of


def with_rest_store(sandbox: Sandbox) -> Config:
    return Config(store={"type": "http", "url": sandbox.fake(Store).url})


def with_mcp_store(sandbox: Sandbox) -> Config:
    """Configure an MCP store. The Responses cases share this config, which saves a launch."""
    toolbox = sandbox.fake(Toolbox)
    return Config(
        providers={"ollama": {}},
        servers={"store": toolbox.serve("store", sandbox.fake(Store).tools), "box": toolbox.serve("box")},
        store="store",
        recipes={"counter": recipe(tools=["box.count_to"])},
    )


def answering(request: Request) -> Answer:
    """Answer the user's text u1 with a1, u2 with a2, and so on."""
    return says(heard(request)[-1][1].replace("u", "a", 1))


def shown(provider: Provider) -> list[str]:
    """Return the texts in the model's latest request."""
    return [text for _, text in heard(provider.requests[-1])] if provider.requests else []


def create(router: Client, **fields: Any) -> str:
    return str(router.post("/v1/conversations", {"model": MODEL, **fields}).json["id"])


def talk(router: Client, *texts: str) -> str:
    """Start a conversation, take one turn for each text, and return its id."""
    id = create(router)
    for text in texts:
        assert router.respond(MODEL, text, conversation=id).ending == "completed"
    return id


def links_to_a_turn(router: Router, provider: Provider, said: str, answer: str, then: str) -> dict[str, Any]:
    """Store one turn. For each way to name a history, return a request that adds `then` to that turn."""
    model, key = router.model("responses"), new_key()
    provider.script(says(answer))
    first = router.respond(router.model("chat"), said, key=key)
    references = [{"type": "item_reference", "id": item["id"]} for item in items(router, first.conversation)]
    links: dict[str, dict[str, Any]] = {
        "previous_response_id": {"previous_response_id": first.id},
        "conversation": {"conversation": first.conversation},
        "key": {"key": key},
        "item_reference": {"input": [*references, user(then)]},
    }
    return {name: {"model": model, "input": then} | link for name, link in links.items()}


def fetch(router: Client, id: str) -> dict[str, Any]:
    return dict(router.get(f"/v1/conversations/{id}").json)


def listed(router: Client) -> list[str]:
    return [conversation["id"] for conversation in router.get("/v1/conversations").json["data"]]


def items(router: Client, id: str, query: str = "order=asc") -> list[dict[str, Any]]:
    return list(router.get(f"/v1/conversations/{id}/items?{query}").json["data"])


def texts(messages: list[dict[str, Any]]) -> list[str]:
    return list(map(text_of, messages))


def new_key() -> str:
    """Return a conversation key that no other case uses. Cases share a router, which remembers its keys."""
    return f"desk/{secrets.token_hex(4)} é"


def invites_a_retry(reply: Reply) -> bool:
    """Tell whether OpenAI's SDKs, on their default settings, would send the request again."""
    if (advice := reply.headers.get("x-should-retry")) in ("true", "false"):
        return str(advice) == "true"
    return reply.status in (408, 409, 429) or reply.status >= 500
