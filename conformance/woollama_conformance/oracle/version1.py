"""Turns the scenarios and the `diff` baselines of format version 1 into today's, as plain JSON.

A version 1 step was one of ten kinds of request on one fixed config. Each becomes the same request as an
action. An expected aspect becomes the same value in the observation or, where the value followed from the
step's own script, the clause by which the model now checks it.
"""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import field

from ..contract import CLAUSES
from ..verdict.renamed import Successors
from .data import Data, Json, require_known

_ANY_OBJECT = {"type": "object", "properties": {}}
WORLD: Json = {
    "servers": {
        "box": {
            "tools": {
                name: {"description": f"The scripted tool box.{name}", "inputSchema": _ANY_OBJECT}
                for name in ("count_to", "echo", "ping", "secret")
            }
        }
    },
    "recipes": {"handy": {"inferencer": "fake/m", "system": "Be brief.", "tools": ["box.echo", "box.ping"]}},
    "store": "rest",
}
MODELS = dict.fromkeys(["ollama", "respond", "create", "turn", "items", "delete"], "ollama/m")
MODELS = {"chat": "fake/m", **MODELS, **dict.fromkeys(["recipe", "mcp chat", "mcp call"], "woollama/handy")}
MISTAKES = {
    "unknown provider": "nobody/m",
    "unknown recipe": "woollama/nothing",
    "null model": None,
    "numeric model": 7,
}
_CALL = {"id": "call_0", "type": "function", "function": {"name": "f", "arguments": '{"n": 0}'}}
HISTORIES: dict[str, list[Json]] = {
    "system": [{"role": "system", "content": "Be kind."}],
    "exchange": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}],
    "tool use": [
        {"role": "user", "content": "c"},
        {"role": "assistant", "content": None, "tool_calls": [_CALL]},
        {"role": "tool", "tool_call_id": "call_0", "content": "d"},
    ],
}
_TEXT, _IMAGE = {"type": "text", "text": "one é"}, "data:image/png;base64,QUJD"
RESULTS: dict[str, Json] = {
    "": {},
    "two texts": {"value": {"content": [_TEXT, {"type": "text", "text": "two"}]}},
    "text and image": {
        "value": {"content": [{"type": "image", "data": "QUJD", "mimeType": "image/png"}, _TEXT]}
    },
    "structured": {"value": {"content": [], "structuredContent": {"sum": 4711}}},
    "empty": {"value": {"content": []}},
    "tool error": {"value": {"content": [{"type": "text", "text": "Complaint_1_"}], "isError": True}},
    "protocol error": {"error": {"code": -32603, "message": "Complaint_1_"}},
}
CLAUSES_OF_ASPECTS = {
    "messages": "SESSION-1",
    "model": "SESSION-3",
    "settings": "SESSION-3",
    "items": "SESSION-6",
}
CLAUSES_OF_ASPECTS |= {
    "tool runs": "SESSION-5",
    "tool results": "SESSION-5",
    "crashes": "SESSION-10",
    "hangs": "SESSION-10",
}
ASPECTS = {
    "outcome": "outcome|SESSION-10: a valid*|SESSION-11*|ERR-8*",
    "status": "reply.status|ERR-4*",
    "error message": "reply.error.quotes|mcp.error.quotes",
    "text": "answer.text|CHAT-9*|SESSION-4*",
    "reasoning": "answer.reasoning|CHAT-13*",
    "calls": "answer.calls|CHAT-12*",
    "finish": "answer.finish|CHAT-10*",
    "usage": "answer.usage|reply.body.usage*|CHAT-11*",
    "items": "reply.body.data*|SESSION-6*",
    "result": "mcp.result*|SESSION-4*",
    "model": "provider.body.model|SESSION-3: the provider*",
    "messages": "provider.body.messages*|CHAT-7*|SESSION-1: *",
    "settings": "provider.body*|CHAT-8*|SESSION-3*",
    "tool runs": "servers|SESSION-5*",
    "tool results": "provider.body.messages*|SESSION-5*",
    "crashes": "SESSION-10: an action ends in a crash",
    "hangs": "SESSION-10: an action ends in no end*",
}
"""Each aspect of version 1, and those that report the same difference today."""


class _Step(Data):
    do: str
    model: str = ""
    stream: bool = False
    usage: bool = False
    history: list[str] = field(default_factory=list)
    prompt: str = "hi"
    image: bool = False
    fields: Json = field(default_factory=dict)
    mistake: str = ""
    answers: list[Json] = field(default_factory=list)
    call: Json = field(default_factory=dict)
    result: str = ""
    thread: Literal["first", "second", "keyed"] = "first"
    link: Literal["id", "previous response"] = "id"

    def __post_init__(self) -> None:
        require_known(MODELS, self.do)
        require_known(HISTORIES, *self.history)
        require_known(["", *MISTAKES], self.mistake)
        require_known(RESULTS, self.result)

    @property
    def model_id(self) -> Any:
        return MISTAKES[self.mistake] if self.mistake else self.model or MODELS[self.do]


class _Scenario(Data):
    version: Literal[1]
    clause: str
    steps: list[_Step]
    expected: list[Json]


def todays_clause(id: str) -> str:
    """Return the clause itself, or the one into which it has since been merged."""
    return next((each for each in Successors([]).of_clause(id) if each in CLAUSES), id)


def scenario(content: Json) -> Json:
    old = msgspec.convert(content, _Scenario)
    if not old.steps or ["outcome" in each for each in old.expected] != [True] * len(old.steps):
        raise ValueError("it needs steps, and in `expected` one object with an `outcome` for each")
    threads: dict[str, Json] = {}
    steps, expected = [], []
    for number, (step, wanted) in enumerate(zip(old.steps, old.expected, strict=True)):
        steps.append(_action(step, f"a{number}", threads, wanted["outcome"] == "an answer"))
        expected += [
            {"step": number, **each} for pair in wanted.items() for each in _expectations(step, *pair)
        ]
    is_portable = all(step.do == "chat" for step in old.steps)
    needs = ["client.chat", "provider.chat"] if is_portable else ["woollama.config"]
    clause = todays_clause(old.clause)
    return {
        "version": 2,
        "clause": clause,
        "needs": needs,
        "world": {} if is_portable else WORLD,
        "steps": steps,
        "expected": expected,
    }


def _action(step: _Step, name: str, threads: dict[str, Json], succeeds: bool) -> Json:
    """Turn an old step into an action. `threads` refers to each conversation's id and last response."""
    thread = threads.setdefault(step.thread, {})
    path, keyed = (
        f"/v1/conversations/{thread.get('id', 'unknown_0')}",
        {"key": "desk"} if step.thread == "keyed" else {},
    )
    match step.do:
        case "mcp call":
            call = _call(step.call, step)
            arguments = msgspec.json.decode(call.get("arguments") or "{}")
            return {
                "do": "mcp",
                "target": call.get("tool", "box.echo"),
                "params": {"arguments": arguments},
                "result": call["result"],
            }
        case "items":
            return {"do": "request", "path": f"{path}/items?order=asc"}
        case "delete":
            return {"do": "request", "method": "DELETE", "path": path}
        case "create":
            threads[step.thread] = {"id": f"${name}.id"} if succeeds else thread
            return {
                "do": "request",
                "name": name,
                "method": "POST",
                "path": "/v1/conversations",
                "body": {"model": step.model_id, **keyed},
            }
    ask = {"do": "ask", "name": name, "model": step.model_id, "stream": step.stream, "body": _body(step)}
    ask |= {"answers": [_answer(each, step) for each in step.answers], "unusual": bool(step.mistake)}
    if step.do == "turn":
        link = {"conversation": thread["id"]} if thread else {"store": True}
        if step.link == "previous response" and "response" in thread:
            link = {"previous_response_id": thread["response"]}
        ask["body"] |= keyed or link
        thread |= {"id": f"${name}.conversation.id", "response": f"${name}.id"} if succeeds else {}
    return ask | (
        {"dialect": "responses"}
        if step.do in ("respond", "turn")
        else {"through": "mcp"}
        if step.do == "mcp chat"
        else {}
    )


def _body(step: _Step) -> Json:
    parts = [{"type": "text", "text": step.prompt}, {"type": "image_url", "image_url": {"url": _IMAGE}}]
    messages = [message for name in step.history for message in HISTORIES[name]]
    messages.append({"role": "user", "content": parts if step.image else step.prompt})
    is_flat, function = (
        step.do in ("respond", "turn"),
        {"name": "f", "description": "d", "parameters": _ANY_OBJECT},
    )
    body: Json = {"messages": messages}
    if is_flat:
        body = {"input": list(map(_item, messages)) if step.history or step.image else step.prompt}
    elif step.stream and step.usage:
        body["stream_options"] = {"include_usage": True}
    if step.do == "ollama":
        body["options"] = {"num_ctx": 8192}
    if step.answers and step.answers[0].get("calls") and not str(step.model_id).startswith("woollama/"):
        body["tools"] = [{"type": "function", **(function if is_flat else {"function": function})}]
    return body if step.do == "mcp chat" else body | step.fields


def _item(message: Json) -> Any:
    match message:
        case {"tool_calls": [{"id": id, "function": function}]}:
            return {"type": "function_call", "call_id": id, **function}
        case {"tool_call_id": id, "content": output}:
            return {"type": "function_call_output", "call_id": id, "output": output}
        case {"content": [{"text": text}, _]}:
            image = {"type": "input_image", "image_url": _IMAGE, "detail": "auto"}
            return {"role": "user", "content": [{"type": "input_text", "text": text}, image]}
    return message


def _answer(old: Json, step: _Step) -> Json:
    thought = [old["thought"]] if old.get("thought") else []
    calls = [_call(each, step) for each in old.get("calls", [])]
    return old | {"thought": thought, "calls": calls, "complaint": "Complaint_1_"}


def _call(old: Json, step: _Step) -> Json:
    call = {key: value for key, value in old.items() if key != "without_id"}
    pong = {"value": {"content": [{"type": "text", "text": "pong"}]}} if old.get("tool") == "box.ping" else {}
    return call | {"id": None if old.get("without_id") else "", "result": RESULTS[step.result] or pong}


def _expectations(step: _Step, aspect: str, value: Any) -> Iterator[Json]:
    if aspect.startswith("wire "):
        _, clause, detail = aspect.split(" ", 2)
        yield {"keeps": todays_clause(clause), "fault": detail}
        return
    require_known(ASPECTS, aspect)
    if aspect in CLAUSES_OF_ASPECTS:
        yield {"keeps": CLAUSES_OF_ASPECTS[aspect]}
        if aspect == "settings":
            yield {"keeps": "CHAT-8"}
    elif aspect == "outcome":
        yield {"path": ["outcome"], "value": value}
    elif aspect == "status":
        yield {"keeps": "ERR-4"} if value == "5xx" else {"path": ["reply", "status"], "value": value}
    elif aspect == "error message":
        place = ["reply", "error"] if step.do != "mcp call" else ["mcp", "error"]
        is_a_result = step.do == "mcp call" and step.result == "tool error"
        yield (
            {"path": ["mcp", "result", "content", 0, "text"], "value": "Complaint_1_"}
            if is_a_result
            else {"path": [*place, "quotes"], "value": ["Complaint_1_"]}
        )
    elif aspect == "result":
        yield {"path": ["mcp", "result", "content"], "value": [each for each in value if "type" in each]}
        yield from (
            {"path": ["mcp", "result", "structuredContent"], "value": each}
            for each in value
            if "type" not in each
        )
    elif aspect == "text" and len(step.answers) + bool(step.answers and step.answers[-1].get("calls")) > 1:
        # What the model said on its way to the answer may be shown or not.
        yield {"keeps": "SESSION-4"}
    elif aspect == "finish" and step.do in ("respond", "turn"):
        yield {"path": ["reply", "body", "status"], "value": value}
    else:
        yield {"path": ["answer", aspect], "value": value}


def baseline(content: Json) -> Json:
    accepted = [
        kind | {"aspect": _aspect(kind["aspect"]), "cause": _cause(kind["cause"])}
        for kind in msgspec.convert(content, _Baseline).accepted
    ]
    return {"version": 2, "accepted": accepted}


class _Baseline(Data):
    version: Literal[1]
    accepted: list[Json]

    def __post_init__(self) -> None:
        for kind in self.accepted:
            if not isinstance(kind.get("aspect"), str) or not isinstance(kind.get("cause"), list):
                raise ValueError("each accepted kind needs an `aspect` and a `cause`")


def _aspect(old: str) -> str:
    if old.startswith("wire "):
        _, clause, detail = old.split(" ", 2)
        return f"{todays_clause(clause)}: {detail}"
    return ASPECTS.get(old, old)


def _cause(old: list[str]) -> list[str]:
    """Keep what today's actions still show. A field's value is dropped, since values are now generated."""
    renamed = {
        "usage": "include_usage",
        "thought": "thought",
        "without_id": "id=null",
        "image": "image_url",
        "link": "previous_response_id",
    }
    gone = ("do", "model", "history", "prompt", "mistake", "result", "thread", "tool", "text")
    kept = []
    for feature in old:
        name = str(feature).partition("=")[0]
        if name not in gone:
            kept.append(feature if name in ("finish", "fails", "style") else renamed.get(name, name))
    return sorted(set(kept))
