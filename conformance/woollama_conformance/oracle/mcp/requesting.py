"""Takes a client's request from its start to its end, which may be several steps later."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from woollama_fixtures import call, says
from woollama_fixtures.toolbox.session import message

from ...client.mcp import LIST_METHODS, MOST_ROUNDS, Exchange, McpClient
from ...client.mcp_transports import McpOverHttp
from ..data import Json, at, without
from ..traces import traces_in
from .clients import Clients, Peer, Run
from .data import Cue, Send
from .fakes import Work

_KINDS = {method: kind for kind, method in LIST_METHODS.items()}


def send(action: Send, peer: Peer, clients: Clients) -> Json:
    if action.method in _KINDS and not action.params:
        kind = _KINDS[action.method]
        return {kind: peer.mcp.listed(kind)}
    if action.method == "notifications/roots/list_changed":
        return _change_roots(action, peer, clients)
    if clients.fakes.takes_turns:
        cues = [replace(cue, waits=False) for cue in action.script.cues]
        action = replace(action, script=replace(action.script, holds=False, cues=cues))
    fakes, script = clients.fakes, action.script
    actor = fakes.actors.get(action.server)
    if actor and (script.dies or script.forgets or script.status):
        clients.let_it_work(actor)
    greetings = len(actor.greetings) if actor else 0
    if actor and script.forgets:
        fakes.toolbox.kill(actor.name)
    clients.owners |= dict.fromkeys(traces_in(action), action.client)
    prepare_answers(script.cues, clients)
    clients.has_overlapped |= any(work.is_open for work in fakes.works)
    fakes.works.append(work := Work(action))
    fakes.work = work
    exchange = peer.mcp.send(action.method, _params(action, peer, clients), id=action.id)
    run = clients.runs[action.name] = Run(peer, work, exchange)
    clients.unreported.append(run)
    _advance(run, clients)
    if work.server and work.session:
        # In a recipe, the router itself is the client.
        clients.callers.setdefault(work.session, set()).add(action.recipe or peer.identity)
    if actor and script.status == 404 and not actor.is_stateless:
        # The call is sent once more, in a new session, and that one seems forgotten too.
        return {"is back": clients.wait_for_a_new_session(actor, greetings + 1)}
    if actor and (script.forgets or (script.dies and work.server and actor.upstream.transport != "http")):
        return {"is back": clients.wait_for_a_new_session(actor, greetings)}
    return {}


def prepare_answers(cues: list[Cue], clients: Clients) -> None:
    clients.cues |= {trace: cue for cue in cues for trace in traces_in(cue.params, "Question")[:1]}


def _params(action: Send, peer: Peer, clients: Clients) -> Json:
    """Add the router's own name for the target, or its id for the task."""
    params, target = action.params, action.target
    clients.sandbox.provider.always(says("ok"))
    if action.of:
        return {"taskId": task_id(clients.runs[action.of]) or "none", **params}
    if action.recipe:
        _script_the_model(action, clients)
        asked = {"recipe": action.recipe, "messages": [{"role": "user", "content": "hi"}]}
        return params | {"name": "chat", "arguments": asked}
    if not target:
        return params
    if action.method == "tools/call":
        return {"name": clients.name_of(target, "tools", peer), **params}
    kind = "resourceTemplates" if "{" in target else "resources" if ":" in target else "prompts"
    name = clients.name_of(target, kind, peer)
    if action.method == "completion/complete":
        is_prompt = kind == "prompts"
        reference = (
            {"type": "ref/prompt", "name": name} if is_prompt else {"type": "ref/resource", "uri": name}
        )
        return {"ref": reference, **params}
    if kind == "prompts":
        return {"name": name, **params}
    return {"uri": re.sub(r"\{[^{}]*\}", lambda _: action.fill, name), **params}


def _script_the_model(action: Send, clients: Clients) -> None:
    def answer(request: Any) -> Any:
        if any(message.role == "assistant" for message in request.prompt.messages):
            return says("done")
        offered = {tool.name: tool.description for tool in request.prompt.functions}
        own = [name for name, text in offered.items() if (text or "").startswith(f"{action.target} | ")]
        return says(call(own[0] if own else "nothing", action.params.get("arguments")))

    clients.sandbox.provider.always(answer)


def task_id(run: Run) -> Any:
    result = at(run.response, ["result"])
    return at(result, ["task", "taskId"]) or at(result, ["taskId"])


def _kept_back(run: Run, clients: Clients) -> list[str]:
    own = traces_in([cue.params for cue in run.work.action.script.cues], "Question")
    return [trace for trace in own if trace in clients.kept_back]


def _advance(run: Run, clients: Clients) -> None:
    """Go on until the request has ended, or is held by its server, or waits for its client's answer."""
    work, mcp = run.work, run.peer.mcp

    def has_paused() -> bool:
        return bool((work.is_held and not work.gate.is_set()) or _kept_back(run, clients))

    for _ in range(MOST_ROUNDS):
        clients.wait_for(
            "a response", lambda: mcp.ended(run.exchange) | run.exchange.answered or has_paused()
        )
        if not run.exchange.answered and has_paused():
            return
        if not run.exchange.answered or not run.exchange.needs_input:
            break
        if not _repeat_with_input(run, clients):
            return
    work.is_open = False
    exchange = run.exchange
    run.response = without(exchange.response, "id") if exchange.answered else None
    if exchange.http and type(mcp) is McpOverHttp:
        run.seen["status"] = exchange.http.status
    if work.action.retry == "twice" and "requestState" in exchange.params:
        run.seen["a second time"] = _ending(mcp.send(exchange.method, exchange.params), clients)
    if work.action.method == "tools/call" and (prompts := clients.sandbox.provider.requests):
        run.seen["the model"] = traces_in(prompts[-1].json["messages"])
    if work.server and run.peer.action.accept:
        # Without a stream of the request's own, messages take the session's. Any server can flush that one.
        speakers = (each for each in clients.fakes.running() if each.has_own_stream)
        other = next(each for each in speakers if "prompts" in each.capabilities)
        clients.flush(work.server if work.server.has_own_stream else other)
    _follow_links(run, clients)


def _repeat_with_input(run: Run, clients: Clients) -> bool:
    """Repeat a stateless client's request with its answers. Return False if it keeps an answer back."""
    mcp, exchange, way = run.peer.mcp, run.exchange, run.work.action.retry
    asked, answers = exchange.result.get("inputRequests") or {}, {}
    for key, question in asked.items():
        if question not in run.peer.asked_in_results:
            run.peer.asked_in_results.append(question)
        if (answer := mcp.answer_to(question)) is None:
            return False
        answers[key] = answer.get(
            "result", {"action": "cancel"}
        )  # This revision has no way to give an error.
    if way == "in parts":
        answers = dict(list(answers.items())[:1])
    params = without(exchange.params, "inputResponses", "requestState")
    params |= {"inputResponses": answers} if answers else {}
    params |= {key: value for key, value in exchange.result.items() if key == "requestState"}
    server = run.work.server
    if way == "elsewhere" and server and not server.is_stateless and "elsewhere" not in run.seen:
        tool = "echo" if run.work.action.target.endswith("/other") else "other"
        other = {"name": clients.name_of(f"{server.name}/{tool}", "tools", run.peer)}
        run.seen["elsewhere"] = _ending(mcp.send("tools/call", params | other), clients)
    run.exchange = mcp.send(exchange.method, params)
    return True


def _ending(exchange: Exchange, clients: Clients) -> Any:
    clients.wait_for("a response", lambda: exchange.answered)
    return exchange.error_code or exchange.ending


def _follow_links(run: Run, clients: Clients) -> None:
    """Read each resource that the result links to, and note who answers for which URI."""
    fakes, mcp = clients.fakes, run.peer.mcp
    arrived, fakes.work = list(fakes.arrived), None
    for uri in list(_links(at(run.response, ["result"]))):
        exchange = mcp.send("resources/read", {"uri": uri})
        clients.wait_for("a resource", lambda: exchange.answered)  # noqa: B023 (it is called at once)
        # The server may want a stateless client's roots first.
        exchange = mcp.with_input(exchange)
        contents = at(exchange.response, ["result", "contents", 0]) or {}
        run.seen.setdefault("links", []).append([contents.get("text"), contents.get("uri") == uri])
    fakes.arrived = arrived


def _links(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _links(item)
    elif isinstance(value, dict):
        if value.get("type") == "resource_link" and not str(value.get("uri")).startswith("data:"):
            yield value["uri"]
        for key in ("content", "messages", "result"):
            yield from _links(value.get(key))


def finish(run: Run, how: str, clients: Clients) -> Json:
    work, mcp = run.work, run.peer.mcp
    clients.fakes.work = work
    if work.action.recipe:
        _script_the_model(work.action, clients)
    if how == "cancel" and work.is_open and not run.exchange.answered:
        mcp.cancel(run.exchange)
        if type(mcp) is McpOverHttp:
            # The request's own stream may hold messages that the client has not read yet.
            clients.happens(lambda: mcp.ended(run.exchange))
        return {"cancelled": after_cancelling(run, clients)}
    if how == "meddle":
        _meddle(run, clients)
    elif how == "resume":
        _resume(run, clients)
    can_withdraw = how == "withdraw" and not run.peer.is_stateless and bool(work.questions)
    seen: Json = {}
    for trace in _kept_back(run, clients):
        asked, question = clients.kept_back.pop(trace)
        cue = clients.cues[trace] = replace(clients.cues[trace], waits=False)
        if can_withdraw:
            seen["withdrawn"] = _withdraw(work, asked, question, clients)
        elif "id" in question:
            asked.respond(question["id"], cue.answer or {})
    was_held = work.is_held and not work.gate.is_set()
    work.gate.open()
    if work.is_open:
        _advance(run, clients)
    elif was_held:
        _let_the_server_end(work, clients)
    return seen


def _resume(run: Run, clients: Clients) -> None:
    """Break and resume the stream of a request, if the question that is kept back came on it."""
    mcp, stream = run.peer.mcp, run.exchange.http
    if type(mcp) is McpOverHttp and stream and not run.peer.is_stateless:
        asked_here = any(trace.encode() in stream.received for trace in _kept_back(run, clients))
        run.exchange.http = mcp.resume(stream) if asked_here and not stream.ended else stream


def _meddle(run: Run, clients: Clients) -> None:
    """Let a client with no part in a request cancel it, and answer its question."""
    stranger = clients.watcher
    for trace in _kept_back(run, clients):
        forged = message(id=clients.kept_back[trace][1].get("id", 0), result={"action": "decline"})
        stranger.http("POST", forged).wait()
    stranger.notify("notifications/cancelled", {"requestId": run.exchange.id})


def _withdraw(work: Work, asked: McpClient, question: Json, clients: Clients) -> bool:
    """Let a server stop waiting for an answer, and return whether its client is told."""
    list(work.questions.values())[-1].answered.open()
    return clients.happens(lambda: {"requestId": question["id"]} in asked.received("notifications/cancelled"))


def after_cancelling(run: Run, clients: Clients) -> Json:
    """Wait until the server knows that its client has given up, and return how it was told."""
    work = run.work
    work.is_open = False
    had_asked = [clients.kept_back.pop(trace) for trace in _kept_back(run, clients)]

    def is_over() -> bool:
        """A server whose question was refused may have ended the request before it is told."""
        is_stateless, request = bool(work.server and work.server.is_stateless), work.request
        if work.server and work.session is not work.server.session and not is_stateless:
            return True  # The server that had the request has died.
        return not request or work.is_cancelled or (is_stateless and request[1].disconnected)

    seen: Json = {"request": clients.happens(is_over)}
    if work.task and work.action.method == "tools/call":
        seen["task"] = clients.happens(lambda: work.is_task_cancelled)
    if had_asked and work.kept_back:
        # An answer that comes too late. Only a task still takes it.
        mcp, question = had_asked[0]
        if "id" in question and run.peer.action.client in clients.peers:
            mcp.respond(question["id"], {"result": {"action": "cancel"}})
        seen["question"] = clients.happens(work.kept_back.answered.is_set)
        _let_the_server_end(work, clients)
    return seen


def _let_the_server_end(work: Work, clients: Clients) -> None:
    """Wait while a server goes on with a cancelled request. Over Streamable HTTP nobody reads it any more."""
    if work.server and work.server.upstream.transport != "http" and (request := work.request):
        clients.happens(lambda: not work.request or request[1].disconnected)
        (clients.flush_by_a_list if work.server.is_stateless else clients.flush)(work.server)


def _change_roots(action: Send, peer: Peer, clients: Clients) -> Json:
    """Say that the client's roots have changed. Each server that has them must hear of it, and asks again."""
    own = [f"file:///{action.client}"]
    actors = [actor for actor in clients.fakes.actors.values() if actor.greetings]
    before = {actor.name: actor.roots_asked for actor in actors}
    holders = [actor for actor in actors if actor.roots.get(actor.session) == own]
    peer.mcp.notify(action.method)

    def told() -> list[str]:
        asked = [actor for actor in actors if actor.roots_asked is not before[actor.name]]
        return [actor.name for actor in asked if actor.roots_asked[0].answered.is_set()]

    clients.happens(lambda: len(told()) >= len(holders))
    return {"holders": [actor.name for actor in holders], "told": told()}
