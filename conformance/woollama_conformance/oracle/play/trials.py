"""Plays the probes of a trial, and writes down what each of them showed."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from woollama_fixtures import CLOSE, calls, refuses, says
from woollama_fixtures.http import JSON, SSE, Request, Response, json_response
from woollama_fixtures.provider import Answer, endpoint_of, succeeds
from woollama_fixtures.turns import Turn

from ...client import ModelReply, Reply
from ...dialects import CLIENT_DIALECTS
from ..actions import Trial
from ..configs import CHAT, DIALECTS, EMBEDDINGS, IMAGES, STATUSES, TOOL, Probe
from ..data import Json, at, without
from ..model.routing import answer_of, number_of
from ..traces import trace, traces_in
from .events import Event
from .session import Session
from .stage import RELOAD_MARK
from .staging import CREATED

_PROMPT = ("messages", "input", "system", "instructions", "prompt", "model", "stream", "stream_options")
_FIELDS = {
    *(
        "id",
        "object",
        "type",
        "created",
        "created_at",
        "owned_by",
        "display_name",
        "capabilities",
        "undeclared",
    ),
    *("loaded", "name", "source", "variables", "default", "choices", "description", "prompt"),
}
_LIMITS = ("max_tokens", "max_completion_tokens")


def perform(trial: Trial, event: Event, session: Session) -> None:
    session.stage.lend(trial.config, session.router)
    session.cleanup.callback(session.stage.take_back, session.router)
    event.document = [send(probe, session) for probe in trial.probes]
    event.seen = {"probes": [comparable(each) for each in event.document]}


def send(probe: Probe, session: Session) -> Json:
    return (_ask if probe.asks_a_model else _read)(probe, session)


def comparable(seen: Json) -> Json:
    """Take out what routers may do differently: how often they ask one model, and the name of the limit."""
    attempts = [without(each, "limit") for each in seen.get("attempts", [])]
    return seen | {"attempts": [each for at, each in enumerate(attempts) if each not in attempts[:at]]}


def _read(probe: Probe, session: Session) -> Json:
    method = "GET" if probe.body is None else "POST"
    path = f"{probe.path}?limit=1000" if probe.path == "/v1/models" and probe.headers else probe.path
    reply = session.router.send(Reply, method, path, probe.body, headers=probe.headers)
    if reply.status != 200 or method == "POST":
        return {"status": reply.status, "document": _known(reply.json) if reply.status == 200 else None}
    listed: Json = {}
    for entry in reply.json.get("data", [reply.json]):
        name = entry.get("id") or entry["name"]
        if RELOAD_MARK not in name:
            listed[f"{name} again" if name in listed else name] = _undated(_known(entry))
    return {"status": 200, "document": listed}


def _known(entry: Json) -> Json:
    """Leave out the fields of the router's own, from an entry and from a pattern's variables."""
    known = {key: value for key, value in entry.items() if key in _FIELDS}
    return known | ({"variables": list(map(_known, known["variables"]))} if "variables" in known else {})


def _undated(entry: Json) -> Json:
    """Keep a date only if it is the provider's. Any other is the time of this run."""
    is_the_providers = entry.get("created") in CREATED.values() or str(entry.get("created_at")) < "2021"
    return entry if is_the_providers else without(entry, "created", "created_at")


def _ask(probe: Probe, session: Session) -> Json:
    provider = session.sandbox.provider
    provider.always(partial(_play_the_provider, probe))
    earlier = len(provider.requests)
    dialect = CLIENT_DIALECTS[DIALECTS.get(probe.path, "chat")]
    kind = Reply if probe.path in (EMBEDDINGS, IMAGES) else dialect.reply
    reply = session.router.send(
        kind, "POST", probe.path, probe.body, headers={**dialect.headers, **probe.headers}
    )
    attempts = [_attempt(request) for request in provider.requests[earlier:]]
    return {"attempts": attempts, **_outcome(reply, probe)}


def _outcome(reply: Reply, probe: Probe) -> Json:
    # A router may give an id of its own, which names no model.
    request_id = reply.headers.get("x-request-id", "")
    seen: Json = {"status": reply.status, "id of": request_id if "/" in request_id else None}
    headers = {name: reply.headers.get(name) for name in ("retry-after", "x-should-retry")}
    if reply.status >= 400:
        quotes = sorted(set(traces_in(reply.body, "Complaint", "Key")))
        return (
            seen | headers | {"failed": True, "quotes": quotes, "type": str(reply.error.get("type")).lower()}
        )
    if not isinstance(reply, ModelReply):
        return seen | {"text": reply.json.get("said")}
    if reply.result.failed:
        return {"status": reply.status, "failed": True}
    named = None if reply.streamed else reply.json.get("model")
    return seen | {"text": reply.result.text, "model": named}


def _model_of(request: Request) -> str:
    """Return the id of the model that a request is for. Only the built-in Ollama is at the fake's root."""
    folder = request.path.split("/")[1]
    return f"{'ollama' if folder in ('v1', 'api') else folder}/{request.json['model']}"


def _attempt(request: Request) -> Json:
    endpoint, body = endpoint_of(request), without(request.json, *_PROMPT)
    limit = next((name for name in _LIMITS if name in body), None)
    body = without(body, *_LIMITS, "tools") | ({"max_tokens": body[limit]} if limit else {})
    prompt = request.prompt
    return {
        "model": _model_of(request),
        "path": request.target,
        "dialect": endpoint and endpoint.name,
        "keys": {
            name: request.headers[name] for name in ("authorization", "x-api-key") if name in request.headers
        },
        "system": prompt and "".join(each.text for each in prompt.messages if each.role == "system").strip(),
        "said": traces_in(request.body, "User"),
        "limit": limit,
        "body": body | {"tools": len(request.json.get("tools", ()))},
    }


def _play_the_provider(probe: Probe, request: Request) -> Answer:
    """Reply as the probe says, with a request id that names the model."""
    answer, endpoint = _answer(probe, request), endpoint_of(request)
    answer = answer(request) if callable(answer) else answer
    if isinstance(answer, Turn) and endpoint and request.prompt:
        answer = endpoint.render(answer.bound_to(request.prompt), request.json)
    assert isinstance(answer, Response)
    return replace(answer, headers={**answer.headers, "x-request-id": _model_of(request)})


def _answer(probe: Probe, request: Request) -> Answer:
    model, prompt = _model_of(request), request.prompt
    if probe.calls_a_tool and prompt and prompt.messages[-1].role != "tool":
        return calls(TOOL)
    if fate := probe.fates.get(model):
        return _failure(fate, number_of(model, probe), request)
    if prompt:
        return says(answer_of(model))
    success: Any = succeeds(request)
    return json_response(json.loads(success.body) | {"said": answer_of(model)})


def _failure(fate: str, number: int, request: Request) -> Answer:
    complaint = trace("Complaint", number)
    is_a_stream = at(request.json, ["stream"]) and not request.path.endswith("/api/chat")
    headers: Mapping[str, str] = SSE if is_a_stream else JSON
    if fate in STATUSES:
        return refuses(STATUSES[fate], complaint, {"retry-after": str(number)})
    if fate == "html":
        return Response(b"<html>sign in</html>\n", headers={"content-type": "text/html"})
    if fate == "redirect":
        return Response(status=307, headers={"location": CHAT})
    if fate == "broken midway" and request.prompt:
        return says("Half", CLOSE)
    if fate.startswith("broken"):
        return Response([CLOSE], headers=headers)
    error = json.dumps({"error": {"message": complaint, "code": int(fate.split()[1])}})
    return Response(f"data: {error}\n\n".encode() if is_a_stream else error.encode(), headers=headers)
