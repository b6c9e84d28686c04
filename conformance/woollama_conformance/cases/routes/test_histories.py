"""Histories in which an id, a role or a whole turn comes a second time.

Each text is a mark such as `U1`. Only the places of the marks are judged, so a router's own words are free.
"""

import re

from woollama_fixtures import Thought, says
from woollama_fixtures.prompts import Image, Message, Prompt, Reasoning, Text, ToolCall, ToolResult

from ...routes import Route
from .. import clause, needs
from ..messages import PICTURE, assistant, system, text_part, user
from . import DIRECT, on
from .prompts import WEATHER
from .test_signed_reasoning import STATELESS

pytestmark = needs("woollama.config", "extras.hardening")

TRANSLATED = [route for route in DIRECT if not route.may_relay]


def marks(part):
    match part:
        case Text(text):
            return re.findall(r"\b[A-Z]\d\b", text)
        case Reasoning(text):
            return [f"({' '.join(marks(Text(text)))})"]
        case ToolResult():
            return [mark for inner in part.parts for mark in marks(inner)]
    return ["image"] if isinstance(part, Image) else []


def outline(prompt):
    """Spell a prompt as its marks. A call is `name()`, and a result is its call's name, `=` and its marks."""
    words, names, last = [], {}, None
    for role, part in prompt.parts:
        found = marks(part)
        if isinstance(part, ToolCall):
            names[part.id], found = part.name, [f"{part.name}()"]
        elif isinstance(part, ToolResult):
            role, found = "tool", [f"{names.get(part.call_id)}={'+'.join(found)}"]
        if found:
            words += found if role == last else [f"{role}:", *found]
            last = role
    return " ".join(words)


def outlines(route, provider, bodies):
    provider.always(says("ok"))
    told = {}
    for name, body in bodies.items():
        reply = route.post(body)
        told[name] = reply.summary if reply.result.failed else outline(provider.prompts[-1])
    return told


def rounds(*turns):
    """Build a tool loop from each turn's call ids. The calls are named f1, f2 and so on, and get R1, R2."""
    messages, count = [Message.of("user", "U1")], 0
    for ids in turns:
        numbered = list(enumerate(ids, count + 1))
        count += len(ids)
        messages.append(Message("assistant", [ToolCall(id, f"f{at}", {}) for at, id in numbered]))
        messages += [Message.of("tool", ToolResult(id, [Text(f"R{at}")])) for at, id in numbered]
    return messages


def one_by_one(count):
    return "user: U1" + "".join(f" assistant: f{at}() tool: f{at}=R{at}" for at in range(1, count + 1))


def said(*turns):
    return [Message.of(*turn) for turn in turns]


IN_ANY_DIALECT = {
    "one id three times": (rounds(["a"], ["a"], ["a"]), one_by_one(3)),
    "an id that a renamed one would take": (rounds(["a_2"], ["a"], ["a"], ["a_3"]), one_by_one(4)),
    "an id that a renamed one has taken": (rounds(["a"], ["a"], ["a_2"], ["a_1"]), one_by_one(4)),
    "two ids that swap places": (
        rounds("ab", "ba"),
        "user: U1 assistant: f1() f2() tool: f1=R1 f2=R2 assistant: f3() f4() tool: f3=R3 f4=R4",
    ),
    "an id whose first call had no result": (
        [*rounds("a")[:2], Message.of("user", "U2"), *rounds("b", "a")[3:]],
        "user: U1 assistant: f1() tool: f1= user: U2 assistant: f2() tool: f2=R2",
    ),
    "an id whose second call has no result": (
        [*rounds("a", "a")[:-1], Message.of("user", "U2")],
        "user: U1 assistant: f1() tool: f1=R1 assistant: f2() tool: f2= user: U2",
    ),
    "the same words twice": (
        said(("user", "U1"), ("user", "U1"), ("assistant", "A1"), ("assistant", "A1"), ("user", "U1")),
        "user: U1 U1 assistant: A1 A1 user: U1",
    ),
    "the same instruction twice": (
        said(("system", "S1"), ("system", "S2"), ("system", "S1"), ("user", "U1")),
        "system: S1 S2 S1 user: U1",
    ),
    "an empty answer": (said(("user", "U1"), ("assistant", ""), ("user", "U2")), "user: U1 U2"),
}


@clause("FIT-40")
@on(TRANSLATED)
def test_what_repeats_in_a_history_keeps_its_place(route, provider):
    bodies = {name: route.body(Prompt(messages, [WEATHER])) for name, (messages, _) in IN_ANY_DIALECT.items()}

    assert outlines(route, provider, bodies) == {name: each for name, (_, each) in IN_ANY_DIALECT.items()}


def use(name, id="a"):
    return {"type": "tool_use", "id": id, "name": name, "input": {}}


def result(*content, id="a", **fields):
    blocks = [text_part(each) if isinstance(each, str) else each for each in content]
    return {"type": "tool_result", "tool_use_id": id, "content": blocks, **fields}


def called(name, id="a"):
    return {"type": "function_call", "call_id": id, "name": name, "arguments": "{}"}


def output(text, id="a"):
    return {"type": "function_call_output", "call_id": id, "output": text}


OWN_ID = "stands for an id that the router gave to a thought"


def thought(*summary, **fields):
    return {"type": "reasoning", "summary": [{"type": "summary_text", "text": t} for t in summary], **fields}


def thinking(text, signature=""):
    return {"type": "thinking", "thinking": text, "signature": signature}


U1, U2 = user("U1"), user("U2")
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE[-4:]}}
BILLING = "x-anthropic-billing-header: B1;"
CALLED = [U1, assistant([use("f")])]

IN_MESSAGES = {
    "two instructions at the start": ([system("S1"), system("S2"), U1], "system: S1 S2 user: U1"),
    "two instructions after a question": ([U1, system("S1"), system("S2")], "user: U1 S1 S2"),
    "an instruction after two texts": (
        [user([text_part("U1"), text_part("U2")]), system("S1")],
        "user: U1 U2 S1",
    ),
    "an instruction in each turn": (
        [U1, system("S1"), assistant("A1"), system("S2"), U2],
        "user: U1 S1 assistant: A1 user: S2 U2",
    ),
    "an instruction after a result": (
        [*CALLED, user([result("R1")]), system("S1")],
        "user: U1 assistant: f() tool: f=R1 user: S1",
    ),
    "texts around a result": (
        [*CALLED, user([text_part("U2"), result("R1", "R2"), text_part("U3")])],
        "user: U1 assistant: f() tool: f=R1+R2 user: U2 U3",
    ),
    "an image in the results of two turns": (
        [*CALLED, user([result("R1", IMAGE)]), assistant([use("g")]), user([result(IMAGE, "R2", IMAGE)])],
        "user: U1 assistant: f() tool: f=R1 user: image assistant: g() tool: g=R2 user: image image",
    ),
    "an image in two results of one turn": (
        [U1, assistant([use("f"), use("g", "b")]), user([result(IMAGE), result(IMAGE, id="b")])],
        "user: U1 assistant: f() g() tool: f= g= user: image image",
    ),
    "failed results with several parts": (
        [
            U1,
            assistant([use("f"), use("g", "b")]),
            user([result("R1", IMAGE, is_error=True), result(IMAGE, "R2", id="b", is_error=True)]),
        ],
        "user: U1 assistant: f() g() tool: f=R1 g=R2 user: image image",
    ),
    "unsigned thoughts around one that Anthropic signed": (
        [U1, assistant([thinking("T1 "), thinking("T2 ", "c2ln"), thinking("T3"), text_part("A1")]), U2],
        "user: U1 assistant: (T1 T3) A1 user: U2",
    ),
}
IN_RESPONSES = {
    "text on both sides of a call": (
        [
            U1,
            assistant("A1 "),
            called("f"),
            assistant("A2"),
            called("g", "b"),
            output("R1"),
            output("R2", "b"),
        ],
        "user: U1 assistant: A1 A2 f() g() tool: f=R1 g=R2",
    ),
    "a question before the result, twice": (
        [U1, called("f"), U2, output("R1"), called("g"), user("U3"), output("R2")],
        "user: U1 assistant: f() tool: f=R1 user: U2 assistant: g() tool: g=R2 user: U3",
    ),
    "a thought before each answer": (
        [U1, thought("T1", "T2"), assistant("A1"), thought("T3"), assistant("A2"), U2],
        "user: U1 assistant: (T1 T2) A1 (T3) A2 user: U2",
    ),
    "a thought with a summary and its whole text": (
        [
            U1,
            thought("T1", id=OWN_ID, content=[{"type": "reasoning_text", "text": "T2"}]),
            assistant("A1"),
            U2,
        ],
        "user: U1 assistant: (T2) A1 user: U2",
    ),
    "a thought that led to nothing": (
        [U1, thought("T1"), U2, assistant("A1"), U1],
        "user: U1 U2 assistant: A1 user: U1",
    ),
    "a list of tools between two calls": (
        [
            U1,
            called("f"),
            {"type": "additional_tools", "tools": []},
            called("g", "b"),
            output("R1"),
            output("R2", "b"),
        ],
        "user: U1 assistant: f() g() tool: f=R1 g=R2",
    ),
    "an instruction in each turn": (
        [U1, system("S1"), assistant("A1"), {"role": "developer", "content": "S2"}, U2],
        "system: S1 S2 user: U1 assistant: A1 user: U2",
    ),
}
LITERAL = {"messages": ("messages", IN_MESSAGES), "responses": ("input", IN_RESPONSES)}


@clause("FIT-40")
@on([Route(client, "chat") for client in LITERAL])
def test_what_repeats_among_a_dialects_own_blocks_keeps_its_place(route, provider):
    field, table = LITERAL[route.route.client]
    bodies = {name: route.body() | {field: history} for name, (history, _) in table.items()}
    if route.route.client == "responses":
        provider.script(says(Thought("T2"), "A1"))
        own_id = route.post(route.body()).json["output"][0]["id"]
        for body in bodies.values():
            body[field] = [
                item | {"id": own_id} if item.get("id") == OWN_ID else item for item in body[field]
            ]

    assert outlines(route, provider, bodies) == {name: each for name, (_, each) in table.items()}


@clause("FIT-27")
@on([Route("messages", "chat")])
def test_only_a_billing_line_that_stands_alone_is_left_out(route, provider):
    systems = {
        "first": ([BILLING, "S1"], "S1"),
        "twice": (["S1", BILLING, f"{BILLING}\n", "S2"], "S1 S2"),
        "before more lines": ([f"{BILLING}\nS1"], "B1 S1"),
        "inside a line": ([f"S1 {BILLING}"], "S1 B1"),
    }
    bodies = {
        name: route.body() | {"system": list(map(text_part, texts)), "messages": [U1]}
        for name, (texts, _) in systems.items()
    }

    expected = {name: f"system: {kept} user: U1" for name, (_, kept) in systems.items()}
    assert outlines(route, provider, bodies) == expected


@clause("MSG-11")
@on([route for route in TRANSLATED if route.client == "messages"])
def test_each_form_of_a_failed_result_looks_failed(route, provider):
    provider.always(says("ok"))

    def shown(*content, **fields):
        route.post(route.body() | {"messages": [*CALLED, user([result(*content, **fields)])]})
        return provider.prompts[-1].parts

    for content in [], ["R1"], [IMAGE], [IMAGE, "R1"]:
        sound = shown(*content)
        assert shown(*content, is_error=False) == sound, "a result that has not failed looks sound"
        assert shown(*content, is_error=True) != sound, "a failed result looks different"
    assert shown("R1", is_error=False, status="failed") != shown("R1"), "its status can say so too"


@clause("OLLAMA-16")
@on([route for route in TRANSLATED if route.provider == "ollama"])
def test_each_result_names_the_tool_of_its_own_turn(route, provider):
    route.play(prompt=Prompt(rounds("ab", "ba", "a"), [WEATHER]))

    results = [each for each in provider.requests[-1].json["messages"] if each["role"] == "tool"]
    assert [each.get("tool_name") for each in results] == ["f1", "f2", "f3", "f4", "f5"]


@clause("ANTH-2")
@on([Route("messages", "messages")])
def test_ids_that_collide_stay_apart_in_a_relayed_history(route, provider):
    body = route.body(Prompt(rounds(["a.2"], ["a"], ["a"], ["a_2"], ["a"]), [WEATHER]))

    assert outlines(route, provider, {"ids": body}) == {"ids": one_by_one(5)}


@clause("FIT-34")
@on([Route(dialect, dialect) for dialect in LITERAL])
def test_a_session_that_changes_its_model_twice_keeps_the_providers_own_thinking(route, router, provider):
    client = route.route.client
    field, body = LITERAL[client][0], route.body()
    body |= {field: [U1]} | (STATELESS if client == "responses" else {})

    for at, kind in enumerate([client, "chat", client, "chat", client], 1):
        provider.script(says(Thought(f"T{at}", signature=f"s{at}"), f"A{at}"))
        reply = route.post(body | {"model": router.model(kind)})
        turn = reply.response["output"] if client == "responses" else [assistant(reply.message["content"])]
        body[field] = [*body[field], *turn, U1]

    assert re.findall(r"T\d", outline(provider.prompts[-1])) == ["T1", "T3"], "it gets only what it signed"
    assert "T1" not in outline(provider.prompts[-2]), "the other provider does not get that"
