"""Writes down all that the clients and the backends saw of an event.

Everything is kept unless a line here takes it out. Each such line is one of the freedoms that
docs/differential.md lists. The freedoms that need both routers' values are in `compare`.
"""

import re
from collections.abc import Iterator
from typing import Any

from woollama_fixtures.claude import Run
from woollama_fixtures.claude.options import parse as parse_command_line
from woollama_fixtures.http import Request
from woollama_fixtures.prompts import Prompt, Text, ToolResult, text_of
from woollama_fixtures.provider import endpoint_of
from woollama_fixtures.turns import name_among

from ...client import Reply
from ...wire import sse
from ..actions import Ask, Mcp, prompt_of
from ..compare import CHOICES
from ..data import Json, at, without
from ..scenario import World
from ..scripts import BAD_REPLY, FRAMINGS, STATUSES, Answer, call_key
from ..traces import TRACE, traces_in
from . import streams
from .events import ANSWER, FAILURE, REFUSAL, Event
from .masks import Masker
from .session import Session
from .stage import RELOAD_MARK, STORE_SERVER

REPLY_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry", "www-authenticate", "location", "allow")
PROVIDER_HEADERS = ("authorization", "x-api-key", "anthropic-version", "anthropic-beta", "cookie")
ROUTINE_HEADERS = {"accept", "accept-encoding", "connection", "content-type", "host", "user-agent"}
"""A router writes these itself, whatever its client sent."""
LONGEST_GIVEN_ID = 24
"""An id without a trace that is longer than this was not made by a scenario or a fake."""
SERVER_METHODS = ("tools/call", "prompts/get", "resources/read", "completion/complete")
"""The MCP requests that are compared. A router may list, ping or open a session as often as it likes."""
_SCRIPTED = re.compile(r"The scripted \w+ (\S+)")
_OPTIONS_WITH_PATHS = (
    "system-prompt-file",
    "append-system-prompt-file",
    "resume",
    "session-id",
    "mcp-config",
)


def observe(event: Event, session: Session) -> Json:
    """Return the observation of one action, without the backends that belong to the whole step."""
    seen: Json = {"outcome": event.ending}
    if event.parts:
        for part in event.parts:
            seen[part.role] = part.seen = observe(part, session)
        return seen
    may_shorten = isinstance(event.action, Ask) and event.action.script[0].until_shortened
    if may_shorten and event.ending in (ANSWER, FAILURE):
        shortened = _answer(event) if event.ending == ANSWER and event.outcome else None
        return {"outcome": "an answer to a shorter prompt, or a failure", "if shortened": shortened}
    if event.ending == ANSWER and event.outcome:
        seen["answer"] = _answer(event)
    if event.reply and event.ending in (ANSWER, FAILURE, REFUSAL):
        seen["reply"] = _reply(event, event.reply, session)
    elif isinstance(event.action, Mcp | Ask) and event.ending in (ANSWER, FAILURE):
        seen["mcp"] = Masker(session).masked(_mcp(event))
    seen["provider"] = [_provider_request(request, event, session) for request in event.requests]
    return seen


def _answer(event: Event) -> Json:
    outcome = event.outcome
    assert outcome
    assert isinstance(event.action, Ask)
    answer: Json = {"text": outcome.text, "reasoning": outcome.reasoning, "refusal": outcome.refusal}
    answer["calls"] = [[call.name, call.arguments] for call in outcome.calls]
    answer["finish"] = " and ".join(outcome.finishes)
    return answer | ({"usage": list(outcome.usage or ())} if owes_usage(event.action) else {})


def owes_usage(action: Ask) -> bool:
    """Say whether the client asked for the tokens. A chat stream has to ask."""
    if action.through == "mcp" or (action.through and action.stream):
        return False
    asked = at(action.body, ["stream_options", "include_usage"])
    return action.dialect != "chat" or not action.stream or bool(asked)


def _reply(event: Event, reply: Reply, session: Session) -> Json:
    headers = {
        name: value
        for name, value in reply.headers.items()
        if name in REPLY_HEADERS or (TRACE.search(value) and name != "x-request-id")
    }
    seen: Json = {"status": reply.status, "headers": headers}
    if event.ending != ANSWER:
        return _failed_reply(event, reply, seen)
    headers["content-type"] = reply.headers.get("content-type", "").partition(";")[0]
    document = _in_one_order(event.document, reply.request.url.path)
    model = at(reply.asked, ["model"]) if session.sandbox.launch.gateway else None
    masker = Masker(session, {model: "<model>", "m": "<model>"} if isinstance(model, str) else {})
    if isinstance(event.action, Ask) and streams.is_stream(reply):
        seen["events"] = masker.masked(streams.events(reply))
    return seen | {"body": masker.masked(document)}


def _failed_reply(event: Event, reply: Reply, seen: Json) -> Json:
    """Describe a failed reply.

    An answer that breaks off may end in a 5xx, an error event or a broken connection. Each of these has its
    own key, so it is compared only with a router that chose the same way.
    """
    script = event.action.script if isinstance(event.action, Ask) else []
    fails = script[min(len(event.requests), len(script)) - 1].fails if script and event.requests else ""
    quotes = sorted(set(traces_in(reply.body, "Complaint", "Key")))
    if reply.status >= 400:
        refusal = seen | {"error": _error(at(event.document, ["error"]), quotes)}
        if not fails or fails in STATUSES:
            return refusal
        return {"as a status": refusal, "quotes": quotes if fails == "error event" else None}
    if reply.broken:
        return {}
    events = [each.json for each in reply.events if isinstance(each.json, dict)]
    errors = [at(each, ["response", "error"]) or each.get("error") for each in events]
    error = next(filter(None, reversed(errors)), None)
    in_the_stream = {"error": _error(error, quotes), "headers": seen["headers"]} if error else None
    return {"as an event": in_the_stream, "quotes": quotes if fails == "error event" else None}


def _error(error: Any, quotes: list[str]) -> Json:
    """Describe an error. Its wording is free, but whether it quotes the backend is compared."""
    error = error if isinstance(error, dict) else {}
    traced = {key: found for key, member in error.items() if (found := sorted(set(traces_in([member]))))}
    return {
        "type": str(error.get("type")).lower(),
        "quotes": quotes,
        **{key: error.get(key) for key in ("code", "param", "message")},
        **without(traced, "type", "code", "param", "message"),
    }


def _in_one_order(document: Any, path: str) -> Any:
    """Key the lists whose order is free by their entries' names."""
    if not isinstance(document, dict):
        return document
    if path in ("/v1/models", "/w1/patterns"):
        # What a device has loaded is left over from earlier scenarios.
        entries = [without(each, "loaded") for each in document["data"]]
        return document | {"data": _by_name((each.get("id") or each["name"], each) for each in entries)}
    if path == "/v1/tools":
        # The name under which a tool is offered is the router's choice.
        tools = [
            (f"{each['server']}.{each['tool']}", without(each, "name")) for each in document.get("data", [])
        ]
        servers = _by_name((each["name"], each) for each in document.get("servers", []))
        return document | {"tools": sorted(document["tools"]), "data": _by_name(tools), "servers": servers}
    return document


def _by_name(pairs: Any) -> Json:
    found: Json = {}
    for name, entry in pairs:
        if RELOAD_MARK not in name:
            found[f"{name} again" if name in found else name] = entry
    return found


def _provider_request(request: Request, event: Event, session: Session) -> Json:
    body = sse.json_or_text(request.body.decode(errors="replace"))
    if isinstance(body, dict):
        # A router may stream from its provider whatever the client does, and use either name of the limit.
        options = body.get("stream_options") if body.get("stream") else None
        body = without(body, "stream", "stream_options")
        if isinstance(options, dict) and (options := without(options, "include_usage")):
            body["stream_options"] = options
        if "max_completion_tokens" in body and "max_tokens" not in body:
            body["max_tokens"] = body.pop("max_completion_tokens")
        if isinstance(body.get("input"), list):
            body["input"] = [_without_a_made_id(item) for item in body["input"]]
    endpoint, prompt = endpoint_of(request), request.prompt
    if endpoint and not prompt and isinstance(body, dict):
        # The fake has refused the request, which still holds the router's own names for tools.
        prompt = prompt_of(endpoint.name, body)
    words = _own_words(prompt, event) if prompt else {}
    seen: Json = {"dialect": endpoint.name if endpoint else request.path.rpartition("/")[2]}
    # Where another gateway finds its provider, and with which key, is set in its own file.
    if not session.sandbox.launch.gateway:
        seen |= {"path": request.target, "headers": _provider_headers(request, event)}
    return seen | {"body": Masker(session, words).masked(body)}


def _without_a_made_id(item: Any) -> Any:
    """Remove an id that the router made for a stored item, since it need not show that to a provider."""
    id = str(at(item, ["id"]))
    return without(item, "id") if len(id) > LONGEST_GIVEN_ID and not TRACE.search(id) else item


def _provider_headers(request: Request, event: Event) -> Json:
    named = {*PROVIDER_HEADERS, *map(str.lower, getattr(event.action, "headers", ()))} - ROUTINE_HEADERS
    return {name: value for name, value in request.headers.items() if name in named or TRACE.search(value)}


def _own_words(prompt: Prompt, event: Event) -> dict[str, str]:
    """Map texts that the router may choose freely to fixed ones: its names for tools, and its error texts."""
    action = event.action
    offered = {tool.name: tool.description for tool in prompt.functions}
    runs_a_recipe = action.recipe if isinstance(action, Ask) else action.area == "patterns"
    words = {name_among(tool, offered): tool for tool in event.world.tools()} if runs_a_recipe else {}
    texts = [part.text for result in _results(prompt) for part in result.parts if isinstance(part, Text)]
    if not texts or not isinstance(action, Ask):
        return words
    own = _results(event.prompt)
    failed = set(traces_in(list(_failed_results(action.body.get("messages")))))
    given = {text_of(result.parts) for result in own if not result.is_error}
    given |= {
        block.get("text", "")
        for call in action.calls
        for block in at(call.result.value, ["content"]) or []
        if isinstance(block, dict) and not call.result.failed
    }
    for text in texts:
        quoted = traces_in(text)
        is_the_routers = not quoted and (not text or text not in given)
        if is_the_routers or traces_in(text, "Complaint") or failed.intersection(quoted):
            # It still shows whether the router marked the failure at all.
            words[text] = text if text in quoted else f"<a failure that quotes {quoted}>"
    return words


def _failed_results(value: Any) -> Iterator[Any]:
    """Yield the content of each result that a Messages client has marked as an error."""
    if isinstance(value, list):
        for item in value:
            yield from _failed_results(item)
    elif isinstance(value, dict):
        has_failed = value.get("is_error") or value.get("status") == "failed"
        yield from [value.get("content")] if has_failed else _failed_results(value.get("content"))


def _results(prompt: Prompt | None) -> list[ToolResult]:
    return [part for _, part in prompt.parts if isinstance(part, ToolResult)] if prompt else []


def _mcp(event: Event) -> Json:
    if not event.exchange and not event.document:  # A subscription has no result.
        return {}
    if not event.exchange:
        ((kind, entries),) = event.document.items()
        return {kind: _by_name(_listed(entry, event.world) for entry in entries)}
    exchange = event.exchange
    seen: Json = {"progress": [_own_meta(each) for each in exchange.notifications("notifications/progress")]}
    seen["logs"] = [_own_meta(each) for each in exchange.notifications("notifications/message")]
    if isinstance(event.action, Ask):
        # How `chat` words its progress, and whether it reports it as logs, is free.
        seen = {"progress": bool(seen["progress"])}
    if error := exchange.response.get("error"):
        return seen | {"error": without(error, "message") | {"quotes": sorted(traces_in(error, "Complaint"))}}
    result = _own_meta(exchange.result)
    if isinstance(event.action, Mcp) and (event.ending == ANSWER or traces_in(result, "Complaint")):
        return seen | {"result": result}
    if event.ending == FAILURE:
        return seen | {"error": {"quotes": sorted(set(traces_in(result, "Complaint")))}}
    # A second block says, in the router's words, that the answer was cut short.
    return seen | {"result": result | {"content": result["content"][:1], "blocks": len(result["content"])}}


def _own_meta(value: Json) -> Json:
    """Keep of `_meta` only what the scenario put there."""
    meta = {key: each for key, each in (value.get("_meta") or {}).items() if traces_in([key, each])}
    rest = without(value, "_meta", "ttlMs", "cacheScope")
    rest = without(rest, "isError") if rest.get("isError") is False else rest
    return rest | ({"_meta": meta} if meta else {})


def _listed(entry: Json, world: World) -> tuple[str, Json]:
    """Return an entry of an MCP list under the scenario's name. What a router says of its own is free."""
    description = entry.get("description") or ""
    if scripted := _SCRIPTED.search(description):
        return scripted[1], without(entry, "name")
    if entry["name"] == "chat":
        return "chat", {"arguments": sorted(entry["inputSchema"].get("properties", ()))}
    arguments = [
        {**without(each, "description"), "quotes": traces_in(each.get("description") or "")}
        for each in entry.get("arguments") or []
    ]
    return entry["name"], {"arguments": arguments, "quotes": traces_in(description)}


def observe_backends(event: Event, session: Session) -> Json:
    """Return what the MCP servers, the store and the executors saw during a whole step."""
    stage, seen = session.stage, dict[str, Any]()
    requests = [(server, each) for server, each in event.server_requests if server != STORE_SERVER]
    # Calls may run side by side, so their order is free.
    seen["servers"] = sorted(
        call_key(f"{server} {each['method']}", _own_meta(each.get("params") or {}))
        for server, each in requests
    )
    if choices := [choice for part in event.parts or [event] for choice in _choices(part)]:
        seen[CHOICES] = choices
    listings, session.sandbox.provider.listings = session.sandbox.provider.listings, []
    if listings and not session.sandbox.launch.gateway:
        seen["discovery"] = {each.path: _provider_headers(each, event) for each in listings}
    if stage.store and stage.store.operations:
        threads = sorted(filter(None, stage.store.threads.values()), key=_first_trace)
        seen["store"] = Masker(session).masked(threads)
    if event.claude_runs:
        seen["claude"] = [
            Masker(session, _claude_names(run, event)).masked(_claude(run)) for run in event.claude_runs
        ]
    if event.agent_requests:
        seen["agents"] = Masker(session).masked(_agents(event, session))
    return seen


def _choices(event: Event) -> Iterator[str]:
    """Yield the router's free choices on which the provider's answer depended."""
    script = event.action.script if isinstance(event.action, Ask) else []
    for request, answer in zip(event.requests, script, strict=False):
        if _differs_in_a_stream(answer):
            yield "a stream" if request.prompt and request.prompt.stream else "a whole reply"
        if answer.until_amended:
            yield "the newer token limit" if b'"max_completion_tokens"' in request.body else "another limit"


def _differs_in_a_stream(answer: Answer) -> bool:
    has_a_quirk = answer.thinks_in == "reasoning_details" or not FRAMINGS.keys() >= {*answer.style}
    fails_midway = answer.fails_after is not None or answer.fails in ("error event", "status 200", BAD_REPLY)
    # A stream has passed on the pieces of a call before it learns that the call is cut short.
    cuts_a_call = answer.calls and answer.finish in ("length", "content_filter")
    # A router may pass on a whole reply whose call has no id, but gives it one if it builds the reply.
    has_a_quirk |= any(call.id is None for call in answer.calls)
    return bool(has_a_quirk or fails_midway or cuts_a_call or answer.afterthought or answer.ends_in_text)


def _first_trace(messages: list[Json]) -> list[str]:
    return traces_in(messages)


def _claude_names(run: Run, event: Event) -> dict[str, str]:
    offered = dict.fromkeys(run.tools)
    return {name_among(tool, offered): tool for tool in event.world.tools()}


def _claude(run: Run) -> Json:
    """Describe a run of `claude`. Its options are parsed, so that either spelling of one compares equal."""
    options, operands = parse_command_line(run.arguments)
    for name in options.keys() & _OPTIONS_WITH_PATHS:
        options[name] = ["<given>"]
    # The names of tools are free, and `tools` below shows which are offered.
    options = without(options, "allowedTools")
    env = {name: re.sub(r"/tmp\w{8}\b|(?<=/tmp/)\S+", "", value) for name, value in run.env.items()}
    shown = {name: getattr(run, name) for name in ("model", "system", "files", "hooks", "tools", "ran")}
    messages = [message | {"content": list(map(_block, message["content"]))} for message in run.given]
    return shown | {
        "messages": messages,
        "options": options,
        "operands": operands,
        "env": without(env, "PWD", "PATH", "_"),
    }


def _block(block: Json) -> Json:
    is_failure = block.get("type") == "tool_result" and block.get("is_error")
    return block | {"content": traces_in(block, "Complaint")} if is_failure else block


def _agents(event: Event, session: Session) -> Json:
    """Describe what Managed Agents saw.

    An agent or an environment may have been made in an earlier step, so they are shown as parts of the
    sessions.
    """
    agents = session.stage.agents
    assert agents
    posted = [
        each for each in event.agent_requests if each.method == "POST" and each.path.endswith("/events")
    ]
    made = [
        {
            "agent": {key: each.fields["agent"][key] for key in ("model", "tools", "skills", "mcp_servers")},
            "environment": agents.environments[each.fields["environment_id"]]["config"],
            "title": traces_in(each.fields["title"] or ""),
        }
        for each in agents.sessions
    ]
    return {
        "sessions": made,
        "events": [sent for request in posted for sent in request.json["events"]],
        "deletions": sum(request.method == "DELETE" for request in event.agent_requests),
        "keys": sorted({request.headers.get("x-api-key", "") for request in event.agent_requests}),
    }
