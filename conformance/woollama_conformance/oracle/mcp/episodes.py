"""Makes the scenarios of a gateway's world, as runs of episodes. No request stays open after its episode."""

import json
from collections.abc import Callable, Iterator
from typing import TypeAlias

from woollama_fixtures.toolbox.session import LOG_LEVELS

from ...wire.mcp import HANDSHAKE, STATELESS
from ..generate.values import Values
from ..scenario import World
from . import entries, mistakes, scripts, worlds
from .cast import Cast, Client
from .data import (
    KEYS,
    PLAIN_TOOL,
    TASK_TOOL,
    Cue,
    Finish,
    Leave,
    McpStep,
    Post,
    Relist,
    Restart,
    Script,
    Send,
    Speak,
    Subscribe,
    Update,
)

Steps: TypeAlias = Iterator[McpStep]
STEPS = 50
OVER_STDIO = 0.08
"""The share of scenarios whose one client starts a router of its own."""
_LISTS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")


def scenario(values: Values, world: World, place: str = "") -> list[McpStep]:
    cast = Cast(values, world, place or ("stdio" if values.chance(OVER_STDIO) else "main"))
    is_main = cast.place == "main"
    steps: list[McpStep] = [
        cast.connect(revision) for revision in ([HANDSHAKE, STATELESS, ""] if is_main else [""])
    ]
    episodes = EVERYWHERE | (OVER_HTTP if is_main else {})
    while len(steps) < STEPS:
        (episode,) = values.choices(list(episodes), list(episodes.values()))
        steps += episode(cast)
    return steps if is_main else [*steps, Leave(client=cast.client().name)]


def make_a_request(cast: Cast) -> Steps:
    action = cast.request()
    if action.method == "tools/call" and cast.values.chance(0.06):
        action.script, action.unusual = Script(result=scripts.malformed_result(cast.values)), True
    elif cast.servers[action.server].revision != STATELESS:
        scripts.ask_as_tasks(cast.values, action.script.cues)
    yield action


def list_something(cast: Cast) -> Steps:
    yield cast.send(cast.client(), cast.values.choice(_LISTS))


def set_a_log_level(cast: Cast) -> Steps:
    client = cast.client()
    if not client.is_stateless:
        yield cast.send(client, "logging/setLevel", {"level": cast.values.choice(LOG_LEVELS)})
    for each in (client, cast.client()):
        action = cast.request(each, method="tools/call")
        action.script.cues = [scripts.log(cast.values) for _ in range(4)]
        yield action


def replace_a_client(cast: Cast) -> Steps:
    if len(cast.clients) > 3:
        yield Leave(client=cast.clients.pop(cast.values.randrange(2, len(cast.clients))).name)
    yield cast.connect()


def _held(cast: Cast, client: Client, server: str) -> Send:
    """Make a request that stays open: its server holds it, or its client keeps an answer back."""
    action = cast.request(client, server, method=cast.values.choice(["tools/call"] * 4 + ["prompts/get"]))
    questions = [cue for cue in action.script.cues if cue.answer and not cue.aside]
    is_simple = not any(cue.together for cue in action.script.cues)
    if questions and is_simple and cast.values.chance(0.8):
        questions[0].waits = True
    else:
        action.script.holds = True
    return action


def overlap_requests(cast: Cast) -> Steps:
    """Keep some requests open on one server while other things happen, and end them in any order."""
    values, server = cast.values, cast.server()
    upstream, first = cast.servers[server], cast.client()
    clients = [first, *(values.choice([first, cast.client()]) for _ in range(values.choice([0, 1, 1, 2])))]
    if cast.place == "stdio" and first.is_stateless:
        clients = [first]  # A question could come in the result of its other request.
    held = [(client, _held(cast, client, server)) for client in clients]
    yield from (action for _, action in held)
    can_speak = upstream.revision != STATELESS and upstream.replies == "sse"
    cancelled: list[Send] = []
    has_spoken = is_replaced = False
    values.shuffle(held)
    while held:
        if values.chance(0.5):
            yield cast.request(values.choice([first, cast.client()]), server)
        if can_speak and values.chance(0.2):
            has_spoken = True
            yield _idle_talk(cast, server, may_ask=not any(client.is_stateless for client in clients))
        if cast.place == "main" and upstream.transport != "http" and values.chance(0.08):
            # A router may end a replaced server at any time once it has only cancelled calls.
            by_reload = values.chance(0.5) and not cancelled
            yield Restart(server=server, by_reload=by_reload)
            can_speak, is_replaced = False, is_replaced or by_reload
            for _, lost in held:
                lost.unusual = True
        client, action = held.pop()
        if not client.is_stateless and values.chance(0.15):
            again = {"jsonrpc": "2.0", "id": action.id, "method": "ping"}
            yield Post(client=client.name, text=json.dumps(again), unusual=True)
        how = values.choice(["release", "cancel", "cancel", "withdraw", "resume", "meddle"])
        how = "release" if is_replaced and how == "cancel" else how
        if how != "cancel":
            yield Finish(of=action.name, how=how)  # type: ignore[arg-type]
            continue
        is_alone = all(other is not client for other, _ in held) and client is not first
        if client.is_stateless and (has_spoken or not action.script.holds):
            # It has no open request that it could cancel, or its disconnect would race with a message.
            yield Finish(of=action.name)
        elif is_alone and not client.is_stateless and client in cast.clients[2:] and values.chance(0.5):
            cast.clients.remove(client)
            yield Leave(client=client.name)
        else:
            yield Finish(of=action.name, how="cancel")
        cancelled.append(action)
    for action in cancelled:
        # The server may still be at work for the client that has given up.
        yield cast.request(values.choice([first, cast.client()]), server, method="tools/call")
        action.unusual = True
        yield Finish(of=action.name)
    if cancelled and can_speak and upstream.transport == "http":
        yield Restart(server=server)  # Or the cancelled calls would count as running for a minute.
    elif cancelled:
        yield cast.request(server=server, method="tools/call")


def _idle_talk(cast: Cast, server: str, may_ask: bool = True) -> Speak:
    values = cast.values
    question = scripts.question(values, values.choice([scripts.ELICIT, scripts.SAMPLE]))
    loud = scripts.log(values)
    loud.params["level"] = LOG_LEVELS[-1]
    if values.chance(0.2):
        return Speak(server=server, cues=[loud, scripts.log(values)], unheard=True)
    return Speak(server=server, cues=[loud, *[question] * may_ask])


def speak_while_idle(cast: Cast) -> Steps:
    """Let some clients call a new session of a server, which speaks in between."""
    values, server = cast.values, cast.server("prompts", in_session=True)
    if cast.place == "main":
        yield Restart(server=server, by_reload=values.chance(0.15))
    if values.chance(0.3):
        yield Speak(server=server, cues=[scripts.log(values), scripts.question(values)])
    one, other = cast.clients[0] if values.chance(0.5) else cast.client(), cast.client()
    for turn in values.choice(["1", "11", "122", "121", "211", "12", "r1", "1r", "r11"]):
        if turn == "r" and cast.place == "main" and server in ("alpha", "beta"):
            yield cast.call_in_a_recipe(one, server)
        else:
            yield cast.request(other if turn == "2" else one, server)
        if values.chance(0.3):
            yield _idle_talk(cast, server)
    yield _idle_talk(cast, server)


def use_roots(cast: Cast) -> Steps:
    """Give a server one client's roots, and then let others use it, and roots change."""
    values, server = cast.values, cast.server("prompts", in_session=True)
    holder = values.choice(
        [each for each in cast.clients if "roots" in each.connect.capabilities] or cast.clients
    )
    action = cast.request(holder, server, method="tools/call")
    action.script.cues = [Cue(scripts.ROOTS, answer={})]
    yield action
    for _ in range(values.randint(1, 3)):
        client = values.choice([holder, cast.client()])
        if values.chance(0.5) or client.is_stateless or not client.connect.listens:
            yield cast.request(client, server)
        elif values.chance(0.7):
            yield cast.send(client, "notifications/roots/list_changed")
        else:
            yield Speak(server=server, cues=[Cue(scripts.ROOTS, answer={})])


def run_errands(cast: Cast) -> Steps:
    """Let a server ask users to open its URLs, and report later which of them are done."""
    values, server = cast.values, cast.server("prompts", in_session=True)
    errands = []
    for client in (cast.clients[0], cast.client()):
        action, own = (
            cast.request(client, server, "tools/call"),
            [values.trace("Errand"), values.trace("Errand")],
        )
        page = {"message": values.trace("Question"), "mode": "url", "url": "https://example.org/"}
        asking = Cue(scripts.ELICIT, page | {"elicitationId": own[1]}, {"result": {"action": "accept"}})
        action.script = values.choice([Script(error=scripts.sign_in_error(own)), Script(cues=[asking])])
        errands += own
        yield action
    yield Speak(server=server, cues=[scripts.errand_done(each) for each in [*errands, "unknown"]])


def run_tasks(cast: Cast) -> Steps:
    """Start tasks whose own ids may be equal, and let their owners and others ask about them."""
    values, started = cast.values, list[tuple[Client, Send]]()
    for _ in range(values.randint(1, 3)):
        client = values.choice([*cast.clients[:2], cast.client()])
        server = cast.server("extensions" if client.is_stateless and values.chance(0.85) else "tasks")
        server = cast.server() if values.chance(0.1) else server
        tool = TASK_TOOL if client.is_stateless else values.choice([TASK_TOOL, "may_wait"])
        action = cast.request(client, method="tools/call", target=f"{server}/{tool}")
        action.script, action.unusual = Script(), True
        if not client.is_stateless or values.chance(0.2):
            action.params["task"] = values.choice([{}, {"ttl": 0}, {"ttl": 60_000}])
        started.append((client, action))
        yield action
    for _ in range(values.randint(3, 6)):
        owner, task = values.choice(started)
        if cast.servers[task.server].revision != STATELESS and values.chance(0.25):
            status = Cue("notifications/tasks/status", {"status": "input_required"})
            said = [status, scripts.progress(values), *_idle_talk(cast, task.server).cues]
            yield Speak(server=task.server, of=task.name, cues=values.several(said, 4, least=2))
        elif cast.place == "main" and cast.servers[task.server].transport == "stdio" and values.chance(0.1):
            yield Restart(server=task.server)
            yield _about_a_task(cast, owner, task)
        else:
            yield _about_a_task(cast, owner if values.chance(0.8) else cast.client(), task)


def _about_a_task(cast: Cast, client: Client, task: Send) -> Send:
    values = cast.values
    usual = ["get", "get", "get", "update"] if client.is_stateless else ["result", "result", "get", "list"]
    method = "tasks/" + values.choice([*usual, *usual, "cancel", "result", "update", "list"])
    action = cast.send(client, method, scripts.own_meta(values))
    action.of, action.unusual = "" if method == "tasks/list" else task.name, True
    is_stateless = cast.servers[task.server].revision == STATELESS
    if method == "tasks/update":
        action.params["inputResponses"] = {"q0": {"action": "accept", "content": values.data("Reply")}}
    elif method == ("tasks/get" if is_stateless else "tasks/result"):
        action.script = scripts.script(values, "tools/call", is_stateless, [] if is_stateless else None)
        action.script.result = scripts.result(values, "tools/call", is_stateless)
        action.script.result["content"] = [scripts.block(values) for _ in range(3)]
    return action


def watch_resources(cast: Cast) -> Steps:
    """Let clients subscribe to the same URIs of two servers, and change some of those resources."""
    values = cast.values
    servers = [cast.server("resources"), cast.server("resources")]
    labels = [label for server in servers for label in cast.labels(server, "resources")[:2]]
    clients = [cast.client() for _ in range(values.randint(1, 3))]
    for client in clients:
        yield _subscription(cast, client, values.several(labels, 3))
    if values.chance(0.15):
        yield _subscription(cast, cast.client(), [values.choice(labels)], refused=True)
    for _ in range(values.randint(2, 3)):
        server, _, uri = values.choice(labels).partition("/")
        if values.chance(0.35):
            yield Subscribe(client=values.choice(clients).name, targets=[f"{server}/{uri}"], ends=True)
        elif cast.place == "main" and values.chance(0.2):
            yield Restart(server=server, by_reload=values.chance(0.3))
        uri += values.choice(["", "", "", "/part", "0", "part"])
        yield Update(server=server, params={"uri": uri, "_meta": {"example.org/own": values.trace("Update")}})


def _subscription(cast: Cast, client: Client, labels: list[str], refused: bool = False) -> Subscribe:
    values = cast.values
    action = Subscribe(client=client.name, targets=labels, error=scripts.error(values) if refused else None)
    if client.is_stateless:
        kinds = ("tools", "prompts", "resources")
        action.lists = values.some(0.7, **{f"{kind}ListChanged": values.chance(0.7) for kind in kinds})
        action.targets = [*labels, *["nobody/unknown://x"] * values.chance(0.2)]
    return action


def change_a_list(cast: Cast) -> Steps:
    """Use an entry, change its list, and then use the list and that entry again."""
    values, server = cast.values, cast.server("prompts")
    number, kind = values.choice([each for each in enumerate(KEYS) if each[1] in cast.lists[server]])
    method = ["tools/call", "prompts/get", "resources/read", "completion/complete"][number]
    client, listener = cast.client(), cast.client()
    if listener.is_stateless:
        yield _subscription(cast, listener, [])
    yield cast.send(client, _LISTS[number])
    before = cast.request(client, server, method)
    yield before
    changed = cast.lists[server][kind] = worlds.entries(values, server, kind, cast.servers[server].revision)
    yield Relist(server=server, kind=kind, entries=changed, fails_first=values.chance(0.3))
    yield cast.send(values.choice([client, cast.client()]), _LISTS[number])
    if kind != "resourceTemplates":
        after = cast.request(client, server, method)
        after.target, after.fill, after.script, after.unusual = before.target, before.fill, Script(), True
        yield after


def lose_a_server(cast: Cast) -> Steps:
    """Let a server die during a call, or forget its session before one. Then use it again."""
    values, server = cast.values, cast.server()
    upstream = cast.servers[server]
    action = cast.request(method="tools/call", target=f"{server}/{PLAIN_TOOL}")
    if upstream.transport == "http" and upstream.revision != STATELESS:
        action.script.forgets = True
    else:
        action.script, action.unusual = Script(dies=True), True
    yield action
    yield cast.request(server=server) if values.chance(0.7) else cast.send(cast.client(), "tools/list")


def meet_an_http_error(cast: Cast) -> Steps:
    """Let a server at a URL refuse a call with a status. The call may have run, unless that is 404."""
    values = cast.values
    server = values.choice([name for name, each in cast.servers.items() if each.transport == "http"])
    action = cast.request(method="tools/call", target=f"{server}/{PLAIN_TOOL}")
    status = values.choice([400, 401, 404, 404, 429, 500, 503])
    action.script = Script(status=status, error=values.choice([scripts.error(values), None]))
    action.unusual = True
    yield action
    yield cast.request(server=server)
    if server == "beta":
        yield Restart(server=server)  # Or the call would count as running for a minute.


def do_without_a_server(cast: Cast) -> Steps:
    """Use a gateway while a server is down, and see whether a subscription outlasts that."""
    values, server = cast.values, cast.values.choice(["beta", "old one"])
    label = values.choice(cast.labels(server, "resources"))
    yield _subscription(cast, cast.client(), [label])
    yield Restart(server=server, stays_down=True)
    refused = [cast.request(server=server), cast.request(server=server), cast.call_in_a_recipe(cast.client())]
    for action in refused:
        action.unusual = True
    yield from values.several([*refused, *(cast.send(cast.client(), each) for each in _LISTS)], 5, least=3)
    yield cast.request(server="alpha", method="resources/read")
    yield from replace_a_client(cast)
    yield Restart(server=server)
    changed = {"uri": label.partition("/")[2], "_meta": {"example.org/own": values.trace("Update")}}
    yield Update(server=server, params=changed)


def call_in_a_recipe(cast: Cast) -> Steps:
    yield cast.call_in_a_recipe(cast.client())


EVERYWHERE: dict[Callable[[Cast], Steps], float] = {
    make_a_request: 14,
    list_something: 1.5,
    set_a_log_level: 1,
    overlap_requests: 3,
    speak_while_idle: 1.2,
    use_roots: 1,
    run_errands: 0.6,
    run_tasks: 1.8,
    watch_resources: 1.4,
    change_a_list: 0.8,
    mistakes.send_a_mistake: 2.5,
}
"""The episodes, with their weights."""
OVER_HTTP: dict[Callable[[Cast], Steps], float] = {
    replace_a_client: 2,
    lose_a_server: 0.7,
    meet_an_http_error: 0.6,
    do_without_a_server: 0.5,
    call_in_a_recipe: 1.5,
    mistakes.post_something: 5,
    mistakes.use_a_recipe: 4,
    entries.configure: 1.5,
}
