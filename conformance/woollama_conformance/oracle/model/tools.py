"""Judges tool calls: those of a recipe's run, and those that an MCP client makes."""

from collections.abc import Sequence
from typing import Any

from woollama_fixtures.prompts import Message, ToolCall, ToolResult, text_of

from ..actions import Ask, Mcp
from ..data import at
from ..mcp import model as gateway
from ..mcp.data import McpAction
from ..play.events import ANSWER, Event
from ..play.stage import STORE_SERVER
from ..scenario import World
from ..scripts import Answer, Call, call_key
from ..traces import kinds_of, traces_in
from . import recipes
from .faults import ANSWERS, FAILURES, LISTS, MESSAGES, NO_LEAK, SERVES, TOOLS, Fault, Faults, unless_equal
from .state import State
from .transcripts import squeezed


def split_at_the_run(
    messages: Sequence[Message], earlier: list[Answer]
) -> tuple[list[Message], list[Message]]:
    """Split a later request of a run into the messages that it began with, and those of its earlier turns."""
    missing, start = sum(len(turn.calls) for turn in earlier), len(messages)
    while start and (missing > 0 or (earlier and messages[start - 1].role == "assistant")):
        start -= 1
        missing -= sum(isinstance(part, ToolCall) for part in messages[start].parts)
    return list(messages[:start]), list(messages[start:])


def check_rounds(messages: list[Message], earlier: list[Answer], action: Ask, world: World) -> Faults:
    """Check that the model is shown each earlier turn as it made it, and each call with its own result."""
    said = "".join(squeezed(message.text) for message in messages if message.role == "assistant")
    expected = "".join(squeezed("".join(turn.deltas)) for turn in earlier)
    yield from unless_equal(
        MESSAGES, "the model is shown what it said in earlier turns, once", expected, said
    )
    parts = [part for message in messages for part in message.parts]
    made = [part for part in parts if isinstance(part, ToolCall)]
    results = [part for part in parts if isinstance(part, ToolResult)]
    calls = [call for turn in earlier for call in turn.calls]
    if not len(calls) == len(made) == len(results):
        yield Fault(TOOLS, "the model is shown each call and one result for it", len(calls), len(results))
        return
    for call, shown, in_order in zip(calls, made, results, strict=True):
        if call.parsed is not None:
            yield from unless_equal(
                TOOLS, "the model is shown its own arguments", call.parsed, shown.arguments or {}
            )
        has_own_id = shown.id and [each.id for each in made].count(shown.id) == 1
        result = next((each for each in results if has_own_id and each.call_id == shown.id), in_order)
        text = text_of(result.parts)
        owed = _owed_of(call) if recipes.can_run(call, action, world) else []
        if any(squeezed(each) not in squeezed(text) for each in owed):
            yield Fault(TOOLS, "the model gets each call's own result", owed, text)
        if foreign := set(traces_in(text, "Result", "Complaint")) - set(traces_in(call)):
            yield Fault(TOOLS, "a result holds nothing of another call", [], sorted(foreign))


def _owed_of(call: Call) -> list[str]:
    """List the texts of a result that have to reach the model."""
    result = call.result
    if result.error:
        return traces_in(result.error["message"]) or [result.error["message"]]
    if result.value is None:
        return traces_in(call.arguments)
    texts = [block["text"] for block in result.value.get("content", []) if block.get("type") == "text"]
    return texts or (
        traces_in(result.value.get("structuredContent")) if not result.value.get("content") else []
    )


def _forbids_calls(action: Ask) -> bool:
    """Say whether the client asked for no calls. If the model makes one anyway, it need not run."""
    return action.body.get("tool_choice") in ("none", {"type": "none"})


def _has_too_many_calls(action: Ask) -> bool:
    """Say whether the model makes several calls in a turn, although the client allowed only one."""
    is_serial = action.body.get("parallel_tool_calls") is False
    is_serial |= at(action.body, ["tool_choice", "disable_parallel_tool_use"]) is True
    return is_serial and any(len(answer.calls) > 1 for answer in action.answers)


def check_runs(step: Event) -> Faults:
    """Check that, over a whole step, each tool ran as often as it was called, and that no other ran."""
    owed: list[str] = []
    allowed: list[str] = []
    for event in step.parts or [step]:
        action, world, keys = event.action, event.world, []
        if isinstance(action, Ask):
            calls = [call for turn in recipes.turns_heard(action, world)[:-1] for call in turn.calls]
            keys = [
                call_key(call.tool, call.parsed) for call in calls if recipes.can_run(call, action, world)
            ]
        elif isinstance(action, Mcp) and action.method == "tools/call" and action.target in world.tools():
            keys = [call_key(action.target, action.params.get("arguments") or {})]
        elif isinstance(action, Mcp) and action.method == "tools/call":
            # A bridge passes on a name that it does not know, and leaves the refusal to its server.
            arguments = action.params.get("arguments") or {}
            allowed += [call_key(f"{server}.{action.target}", arguments) for server in world.servers]
        allowed += keys
        is_excused = isinstance(action, Ask) and (action.wants_no_answer or _forbids_calls(action))
        # If the client allows only one call at a time, a router may end the turn at its first call.
        is_excused |= isinstance(action, Ask) and _has_too_many_calls(action)
        owed += keys if event.ending == ANSWER and not is_excused else []
    ran = [
        call_key(f"{server}.{at(each, ['params', 'name'])}", at(each, ["params", "arguments"]) or {})
        for server, each in step.server_requests
        if each["method"] == "tools/call" and server != STORE_SERVER
    ]
    if any(ran.count(key) < owed.count(key) for key in owed):
        yield Fault(TOOLS, "each call runs its tool, with its arguments", sorted(owed), sorted(ran))
    elif not step.action.unusual and any(ran.count(key) > allowed.count(key) for key in ran):
        yield Fault(
            TOOLS, "a tool runs only for a call that may run it, and once", sorted(allowed), sorted(ran)
        )


def check_mcp(event: Event, state: State) -> Faults:
    action, seen, world = event.action, event.seen.get("mcp", {}), event.world
    assert isinstance(action, Mcp)
    allowed = set(traces_in([action, world.recipes, world.patterns, world.tools()]))
    if found := set(traces_in(seen)) - allowed:
        yield Fault(NO_LEAK, f"an MCP client gets no foreign value: {kinds_of(found)}", [], sorted(found))
    if action.cancels and not event.document["cancelled"]:
        yield Fault("MCPX-4", "a client's cancellation reaches the server")
    if action.unusual or action.cancels:
        return
    exists = action.target in world.tools() if action.method == "tools/call" else True
    if action.method == "prompts/get" and not action.target:
        exists = bool(world.recipe(action.params["name"]))
    if action.result.failed or not exists:
        yield from unless_equal(
            FAILURES, "an MCP request that fails is seen to fail", False, event.ending == ANSWER
        )
    elif event.ending != ANSWER:
        yield Fault(SERVES, f"a valid {action.method} is answered", ANSWER, seen)
    elif action.method == "tools/list":
        listed = {
            name: traces_in(each.get("description", ""))
            for name, each in seen["tools"].items()
            if name.partition(".")[0] in world.servers
        }
        expected = {name: traces_in(each.get("description", "")) for name, each in world.tools().items()}
        yield from unless_equal(LISTS, "tools/list shows the tools as they are now", expected, listed)
    elif action.method == "prompts/get" and not action.target:
        text = recipes.rendered(world.recipe(action.params["name"]) or {}, {})
        shown = "".join(each["content"].get("text", "") for each in event.document["messages"])
        yield from unless_equal(
            LISTS,
            "a recipe's prompt is its system text as it is now",
            traces_in(text, "System"),
            traces_in(shown, "System"),
        )
    elif action.result.value:
        expected_traces = _payload(action.result.value)
        yield from unless_equal(
            ANSWERS, "an MCP client gets the server's result", expected_traces, _payload(event.document)
        )


def check_a_gateway(event: Event, state: State) -> Faults:
    assert isinstance(event.action, McpAction)
    return gateway.check(event.action, event.document)


def check_update(event: Event, state: State) -> Faults:
    if event.document:
        missed, strangers = event.document["missed"], event.document["strangers"]
        yield from unless_equal("RELAY-7", "no subscriber misses an update of a resource", [], missed)
        yield from unless_equal("RELAY-8", "no client gets an update that it did not ask for", [], strangers)


def _payload(result: Any) -> dict[str, list[str]]:
    return {key: sorted(traces_in(result.get(key), "Result")) for key in ("content", "messages")}
