"""Makes the requests that the router answers by itself: those for recipes, batches, and mistakes."""

import json
from collections.abc import Iterator
from typing import Any

from ...client.mcp import IDENTITY, META
from ...wire.mcp import BATCHING, HANDSHAKE, STATELESS
from ..data import Json, without
from ..generate.values import Values
from .cast import Cast, Client
from .data import Connect, McpStep, Post

_URIS = ["note://all/1", "note://all/10", "day://monday", "day://x", "file:///dir/a", "unknown://x", ""]
_URIS += ["woollama://beta/note://all/1", "woollama://old%20one/day://x", "woollama://nobody/x", "draft://0"]
_REQUESTS: list[tuple[str, Json]] = [
    ("tools/call", {}),
    ("tools/call", {"name": 7}),
    ("tools/call", {"name": "nothing"}),
    ("prompts/get", {"name": "nothing"}),
    ("resources/read", {}),
    ("resources/subscribe", {"uri": "unknown://x"}),
    ("resources/unsubscribe", {"uri": "unknown://x"}),
    ("completion/complete", {"ref": {"type": "ref/tool", "name": "x"}}),
    ("completion/complete", {"ref": {"type": "ref/prompt", "name": "nothing"}}),
    ("completion/complete", {"ref": {"type": "ref/resource", "uri": "unknown://{x}"}}),
    ("logging/setLevel", {"level": "loud"}),
    ("tools/list", {"cursor": "unknown"}),
    ("resources/templates/list", {"cursor": "unknown"}),
    ("tasks/get", {"taskId": "1"}),
    ("tasks/result", {"taskId": "1"}),
    ("subscriptions/listen", {"notifications": {"resourceSubscriptions": "x"}}),
    ("server/discover", {}),
    ("ping", {}),
    ("example/unknown", {}),
]


def send_a_mistake(cast: Cast) -> Iterator[McpStep]:
    """Send a request that has a mistake, or whose URI the client did not get from the gateway."""
    values, client = cast.values, cast.client()
    if values.chance(0.5):
        action = cast.send(client, *values.choice(_REQUESTS))
    elif values.chance(0.6):
        action = cast.send(client, "resources/read", {"uri": values.choice(_URIS)})
    else:
        action = cast.request(client, method="tools/call")
        action.script.cues = []
        wrong: list[Json] = [{"arguments": []}, {"arguments": ""}, {"arguments": None}, {"arguments": 0}]
        action.params |= values.choice([*wrong, {"requestState": "unknown"}, {"task": {}}])
    action.unusual = True
    yield action


def use_a_recipe(cast: Cast) -> Iterator[McpStep]:
    """Use a recipe's prompt, its completions or `chat`, with some of their options."""
    values, client = cast.values, cast.client()
    name = values.choice(["greeter"] * 4 + ["woollama-silent", "nothing"])
    texts = ["", "warm", "{{who}}", values.text("Value")]
    given = values.some(0.6, who=values.choice(texts), tone=values.choice(texts), n_1="", unknown="x")
    typed = values.choice(["", "w", "warm", "W", "1", "tone 1", "tone", "arm"])
    argument = {"name": values.choice(["tone", "tone", "tone", "who", "unknown"]), "value": typed}
    naming: list[Json] = [{"recipe": name}] * 3 + [{"model": f"woollama/{name}"}, {"model": name}, {}]
    naming += [{"recipe": each, "model": "woollama/caller"} for each in (name, "", None)]
    naming += [{"model": "fake/m"}, {"recipe": f"woollama/{name}"}, {"recipe": name, "temperature": 0}]
    said = [
        {"role": role, "content": values.text("User")} for role in ("system", "user", "assistant", "user")
    ]
    arguments = values.choice(naming) | values.some(0.95, messages=said[values.choice([0, 1, 3, 3, 3, 4]) :])
    variables = given | values.some(0.3, who=values.choice([0, False, None, 1.5, ["a"]]))
    arguments |= values.some(0.6, variables=values.choice([variables, variables, variables, {}, None]))
    requests: list[tuple[str, Json]] = [
        ("prompts/get", {"name": name, **values.some(0.8, arguments=given)}),
        ("completion/complete", {"ref": {"type": "ref/prompt", "name": name}, "argument": argument}),
        ("tools/call", {"name": "chat", "arguments": arguments}),
    ]
    action = cast.send(client, *values.choice(requests))
    action.unusual = True
    yield action


def post_something(cast: Cast) -> Iterator[McpStep]:
    clients = [each for each in cast.clients if each.connect.transport == "http"]
    if cast.values.chance(0.25):
        if not any(each.connect.revision == BATCHING for each in clients):
            yield cast.connect(BATCHING, transport="http")
            clients.append(cast.clients[-1])
        older = [each for each in clients if each.connect.revision <= BATCHING]
        action = _batch(cast, cast.values.choice([*older, *older, cast.values.choice(clients)]).connect)
    else:
        client = cast.values.choice(clients)
        action = _stateless_post(cast) if client.is_stateless else _post_in_a_session(cast, client)
        action.client = client.name
    action.unusual = True
    yield action


def _request(id: Any, method: str, params: Any = None) -> Json:
    return {"jsonrpc": "2.0", "id": id, "method": method} | ({} if params is None else {"params": params})


def _call(values: Values, id: Any) -> Json:
    tool = values.choice(["<alpha/echo>", "<beta/echo>", "<alpha.b/echo>"])
    return _request(id, "tools/call", {"name": tool, "arguments": {"word": values.trace("Argument")}})


def _batch(cast: Cast, client: Connect) -> Post:
    values = cast.values
    notification = {"jsonrpc": "2.0", "method": "notifications/example"}
    others = [_request("b1", "ping"), _request("b2", "example/unknown"), {"jsonrpc": "2.0", "id": "b3"}]
    others += [notification, notification, {"jsonrpc": "2.0", "id": "b4", "result": {}}]
    members = values.several([_call(values, "b5"), _call(values, "b6"), *others], 4, least=0)
    return Post(client=client.client, text=json.dumps(members))


def _post_in_a_session(cast: Cast, client: Client) -> Post:
    values = cast.values
    call = _call(values, values.choice(["p1", 900, -1, 1.5]))
    if values.chance(0.5):
        changes: list[tuple[str, str | None]] = [
            *(("mcp-session-id", each) for each in (None, "", "unknown")),
            *(("mcp-protocol-version", each) for each in (None, "", "1999-01-01", "2024-11-05", STATELESS)),
            *(("content-type", each) for each in ("text/plain", "Application/JSON; charset=utf-8", None)),
            *(("accept", each) for each in (None, "application/json", "text/event-stream")),
        ]
        return Post(client="", text=json.dumps(call), headers=dict([values.choice(changes)]))
    if values.chance(0.2):
        # Neither of these may touch the client's own session.
        headers = {"mcp-session-id": values.choice([None, "unknown"])}
        return Post(client="", method=values.choice(["GET", "DELETE", "PUT"]), headers=headers)
    hello = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": IDENTITY}
    greetings = [hello | {"protocolVersion": each} for each in ("1999-01-01", STATELESS, 7)]
    bodies: list[Any] = [
        *(call | {"jsonrpc": "1.0"}, without(call, "jsonrpc"), call | {"id": None}, call | {"id": True}),
        *(without(call, "id"), without(call, "method"), call | {"params": []}, call | {"params": None}),
        *(_request("p2", "initialize", each) for each in [*greetings, {}]),
        {"jsonrpc": "2.0", "id": "unknown", "error": {"code": 1, "message": ""}},
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": []}},
        7,
    ]
    texts = [*map(json.dumps, bodies), json.dumps(call, indent=2), json.dumps(call)[:-1], ""]
    return Post(client="", text=values.choice(texts))


def _stateless_post(cast: Cast) -> Post:
    """Make a stateless call whose headers or `_meta` are spelled in a rare way, or contradict each other."""
    values = cast.values
    tool = values.choice(["<alpha/marked>", "<alpha.b/marked>"])
    meta: Json = {META + "protocolVersion": STATELESS, META + "clientCapabilities": {}}
    arguments: Json = {"region": "eu", "count": 0, "flag": False}
    headers: dict[str, str | None] = {"mcp-method": "tools/call", "mcp-name": tool, "mcp-param-region": "eu"}
    headers |= {"mcp-param-count": "0", "mcp-param-flag": "false"}
    in_headers: list[tuple[str, str | None]] = [
        *((name, each) for name in [*headers, "mcp-protocol-version"] for each in (None, "other")),
        *(("mcp-param-region", each) for each in ("=?base64?ZXU=?=", "=?base64?ZXU?=", "EU", "")),
        *(("mcp-param-deep", "unasked"), ("mcp-param-flag", "False"), ("mcp-session-id", "unknown")),
    ]
    if values.chance(0.6):
        headers |= [values.choice(in_headers)]
    elif values.chance(0.3):
        arguments |= values.choice(
            [{"region": None}, {"region": ""}, {"count": 0.0}, {"inner": {"deep": "x"}}]
        )
    else:
        wrong = [("protocolVersion", HANDSHAKE), ("protocolVersion", 7), ("clientCapabilities", None)]
        key, value = values.choice([*wrong, ("logLevel", "loud"), ("protocolVersion", "2099-01-01")])
        meta[META + key] = value
        if key == "protocolVersion" and values.chance(0.6):
            headers["mcp-protocol-version"] = str(value)
    body = _request("p3", "tools/call", {"name": tool, "arguments": arguments, "_meta": meta})
    return Post(client="", text=json.dumps(body), headers=headers)
