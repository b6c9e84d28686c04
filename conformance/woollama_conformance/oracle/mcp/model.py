"""Judges a step of a gateway's session by its report."""

from typing import Any

from ..data import Json, as_json, at
from ..model.faults import ANSWERS, FAILURES, LISTS, NO_LEAK, SERVES, TOOLS, Fault, Faults, unless_equal
from ..traces import kinds_of, traces_in
from .announcements import RULE
from .clients import Run
from .data import KEYS, TASK_TOOL, Configure, McpAction, Relist, Speak, Update, label_of
from .observe import Report

_MAY_BE_LEFT_OUT = ("flawed", "mcp__", "woollama://", TASK_TOOL)


def check(action: McpAction, report: Report) -> Faults:
    seen = report.seen
    yield from _check_privacy(report)
    for run in report.runs:
        yield from _check_request(run, report)
    for kind in KEYS.keys() & seen.keys():
        yield from _check_list(kind, report)
    if seen.get("is back") is False:
        yield Fault(SERVES, "a server that has worked is connected again at once")
    yield from unless_equal(
        SERVES, "a reload restarts no server whose entry is the same", [], seen.get("others", [])
    )
    yield from unless_equal(LISTS, RULE, [], seen.get("unannounced", []))
    yield from unless_equal(
        LISTS, "an update has the URI that its client subscribed to", [], seen.get("misnamed", [])
    )
    if "false" in as_json(seen.get("cancelled", [])):
        yield Fault(TOOLS, "a server is told when its client gives a request up", None, seen["cancelled"])
    match action:
        case Speak(of="") if report.is_idle and seen["callers"] > 1:
            heard = [each for each in seen.get("heard", []) if traces_in(each, "Log", "Question")]
            yield from unless_equal(NO_LEAK, "what an idle shared server says reaches no client", [], heard)
        case Update():
            told = sorted(each["client"] for each in seen["told"])
            yield from unless_equal(
                LISTS, "exactly the subscribers hear of an update", sorted(seen["subscribers"]), told
            )
        case Relist():
            wrong = seen["missed"] + seen["strangers"]
            yield from unless_equal(LISTS, "exactly the listeners hear that a list has changed", [], wrong)
        case Configure():
            yield from _check_servers(action, seen["servers"])


def _check_privacy(report: Report) -> Faults:
    for each in [*report.seen.get("heard", []), *report.seen.get("requests", [])]:
        # A link's URI may be any that a server has, and a task is shown to whoever has its id.
        traces = traces_in(each, "Log", "Question", "Step", "Result", "Complaint", "Errand", "Meta")
        if foreign := [
            trace for trace in traces if report.owners.get(trace, each["client"]) != each["client"]
        ]:
            yield Fault(
                NO_LEAK, f"a client gets nothing of another's request: {kinds_of(foreign)}", [], foreign
            )
    for arrival in report.seen.get("arrived", []):
        if arrival.get("client") and arrival.get("roots") not in ([], [f"file:///{arrival['client']}"]):
            yield Fault(NO_LEAK, "a server never works for one client with the roots of another", [], arrival)


def _check_request(run: Run, report: Report) -> Faults:
    action, server = run.work.action, run.work.server
    for text, is_as_asked in run.seen.get("links", []):
        if (
            server
            and "resources" in server.capabilities
            and not (is_as_asked and str(text).startswith(f"{server.name} has "))
        ):
            yield Fault(ANSWERS, "a link in a result leads to the server that gave it", server.name, text)
    if action.unusual or not action.target or run.response is None:
        return
    own = set(traces_in(action.params, "Argument"))
    if action.method == "tools/call" and own:
        arrived = [each for each in report.seen["arrived"] if own & set(traces_in(each.get("params")))]
        # A stateless server gets the request again for each round.
        servers = [each["server"] for each in arrived][: 1 if server and server.is_stateless else None]
        yield from unless_equal(TOOLS, "a call runs once, on its own server", [action.server], servers)
    result = run.response.get("result")
    if action.script.error:
        # A gateway that has declared completions answers for a server that lacks them.
        is_excused = action.method == "completion/complete" and action.script.error["code"] == -32601
        if result and not result.get("isError") and not is_excused:
            yield Fault(FAILURES, "an MCP request that fails is seen to fail", action.script.error, result)
    elif result is None:
        yield Fault(SERVES, f"a valid {action.method} is answered", "a result", run.response)
    elif action.script.result is None and f"{action.server} has " not in as_json(result):
        yield Fault(ANSWERS, "a request is answered by its own server", action.server, result)
    elif action.script.result and run.peer.mcp.revision >= "2025-06-18":
        owed, given = (sorted(traces_in(each, "Result", "Meta")) for each in (action.script.result, result))
        yield from unless_equal(ANSWERS, "an MCP client gets the server's result", owed, given)


def _check_list(kind: str, report: Report) -> Faults:
    def sure(entries: Any) -> Json:
        labelled = {label_of(entry): entry for entry in entries}
        kept = [label for label in labelled if label and not any(word in label for word in _MAY_BE_LEFT_OUT)]
        return {
            label: labelled[label]["description"] for label in kept if label.partition("/")[0] in report.lists
        }

    expected = sure(entry for lists in report.lists.values() for entry in lists.get(kind, []))
    listing = report.seen[kind]
    yield from unless_equal(
        LISTS, "a list shows the servers' entries as they are now", expected, sure(listing["data"].values())
    )
    yield from unless_equal(LISTS, "no two entries of a list have one name", 0, listing["names used twice"])


def _check_servers(action: Configure, servers: Any) -> Faults:
    if not isinstance(servers, dict) or servers.keys() != action.meaning.keys():
        shown = sorted(servers) if isinstance(servers, dict) else servers
        yield Fault(
            LISTS, "exactly the servers that mcp.json switches on are in use", sorted(action.meaning), shown
        )
        return
    for name, meaning in action.meaning.items():
        for part, meant in meaning.items():
            got = servers[name][part]
            got = {key: at(got, [key]) for key in meant} if isinstance(meant, dict) else got
            yield from unless_equal(LISTS, f"a server has the {part} that mcp.json means", meant, got)
