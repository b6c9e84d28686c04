"""Generates MCP sessions from a seed, and plays them so that two plays can be compared.

A session is a list of steps. Each step is one request, with a script for the server where it is a call. To
play a step gives an observation: what the client got, and what the server saw. An observation leaves out
what a right gateway may change: names, URIs, ids, tokens, and the `_meta` keys that belong to the protocol.
"""

import json
import random
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from woollama_fixtures.journal import Journal
from woollama_fixtures.toolbox import Progress, RpcError, Toolbox

from ...client.mcp import Exchange, Json, McpClient
from ...target import Sandbox
from . import AUDIO, IMAGE, block, has, without_uris
from .direct import connect_directly
from .servers import CAPABILITIES, EMBEDDED, LINK, PROMPTS, QUESTIONS, RESOURCES, TOOLS, answering, question

TEXTS = ["", "a", " é日🙂 ", 'say "\\n"', "two\nlines\r\n", "\u2028", "data: x", "null", "{}", "0", "\x00"]
KEYS = ["a", "", "é", "name", "id", "type", "_meta", "params", "result", "content", "snake_case", "camelCase"]
SCALARS = [None, True, False, 0, -1, 0.5, 2**53 - 1, 1e-7, *TEXTS]
OWN_PREFIX = "example.org/"


@dataclass(frozen=True)
class Step:
    kind: str
    needs: tuple[str, ...]
    request: Json
    script: tuple[Any, ...] = ()


class Generator:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def session(self, length: int) -> list[Step]:
        makers: list[Callable[[], Step]] = [self._prompt, self._read, self._completion, self._question]
        return [self._random.choice([self._call] * 4 + makers)() for _ in range(length)]

    def _sometimes(self, **members: Any) -> Json:
        return {key: value for key, value in members.items() if self._random.random() < 0.4}

    def _value(self, depth: int = 2) -> Any:
        match self._random.randrange(4 if depth else 1):
            case 2:
                return [self._value(depth - 1) for _ in range(self._random.randrange(3))]
            case 3:
                return self._object(depth - 1)
        return self._random.choice(SCALARS)

    def _object(self, depth: int = 2) -> Json:
        return {key: self._value(depth) for key in self._random.sample(KEYS, self._random.randrange(4))}

    def _meta(self) -> Json:
        return {OWN_PREFIX + "trace": [self._value()]}

    def _block(self) -> Json:
        content = self._random.choice(
            [block(self._random.choice(TEXTS))] * 3 + [IMAGE, AUDIO, EMBEDDED, LINK]
        )
        annotations = {"audience": ["assistant"], "priority": self._random.choice([0, 0.25, 1])}
        return content | self._sometimes(annotations=annotations, _meta=self._meta())

    def _call(self) -> Step:
        result = {"content": [self._block() for _ in range(self._random.randrange(4))]}
        result |= self._sometimes(structuredContent=self._object(), isError=True, _meta=self._meta())
        error = RpcError(self._random.choice([-32603, -32602, 7]), "E1 é", self._object() or None)
        answer = error if self._random.random() < 0.15 else result
        steps = sorted(self._random.sample([0, 0.5, 1, 2, 50], self._random.choice([0, 0, 1, 3])))
        reports = [Progress(step, **self._sometimes(total=50, message="é")) for step in steps]
        request = {"arguments": self._object(), **self._sometimes(meta=self._meta())}
        if reports:
            request["token"] = self._random.choice([0, 7, "7", "é"])
        return Step("call", ("mcp.progress",) if reports else (), request, (*reports, answer))

    def _prompt(self) -> Step:
        arguments = {"who": self._random.choice(TEXTS), **self._sometimes(tone=self._random.choice(TEXTS))}
        return Step("prompt", ("mcp.prompts",), arguments)

    def _read(self) -> Step:
        return Step("read", ("mcp.resources",), {"name": self._random.choice(["today", "tomorrow", "logo"])})

    def _completion(self) -> Step:
        request = {"argument": {"name": "tone", "value": self._random.choice(TEXTS)}}
        request |= self._sometimes(context={"arguments": {"who": self._random.choice(TEXTS)}})
        return Step("completion", ("mcp.completions", "mcp.prompts"), request)

    def _question(self) -> Step:
        method = self._random.choice(list(QUESTIONS))
        return Step("question", (f"mcp.{method.partition('/')[0]}",), question(method))


def check_transparency(sandbox: Sandbox, connect: Callable[..., McpClient], seed: int, length: int) -> None:
    """Play one session on a twin of the server `box` and through the gateway, and compare step by step.

    Steps that need a feature which the gateway lacks are left out of both plays.
    """
    steps = [
        step for step in Generator(seed).session(length) if all(has(sandbox, each) for each in step.needs)
    ]
    answers = answering(*{step.request["method"] for step in steps if step.kind == "question"})
    (relayed := connect(answers=answers)).listen()
    with closing(Toolbox(Journal(), sandbox.folder)) as twin:
        entry = twin.serve("box", TOOLS, prompts=PROMPTS, resources=RESOURCES, capabilities=CAPABILITIES)
        with connect_directly(sandbox, entry) as direct:
            direct.answers = answers
            for step in steps:
                expected, observed = play(step, direct, twin), play(step, relayed, sandbox.fake(Toolbox))
                for part, value in expected.items():
                    if (received := observed.get(part)) != value:
                        raise AssertionError(
                            f"expected {part} of a {step.kind} to be {value!r}, received {received!r}"
                        )


def play(step: Step, client: McpClient, toolbox: Toolbox) -> Json:
    """Play one step on the server `box`, and return what was observed."""
    match step.kind:
        case "prompt":
            return _outcome(client.prompt("box.greet", step.request), "messages")
        case "read":
            return _outcome(client.read(client.uri(f"box.{step.request['name']}")), "contents")
        case "completion":
            reference = {"type": "ref/prompt", "name": client.entry("box.greet", "prompts")["name"]}
            reply = client.request("completion/complete", {"ref": reference, **step.request})
            return _outcome(reply, "completion")
        case "question":
            reply = client.call("box.ask", step.request)
            return {"answer": reply.text if reply.failed else json.loads(reply.text)}
    earlier, since = len(toolbox.log), len(client.inbox)
    toolbox.script("box.echo", step.script)
    reply = client.call("box.echo", **step.request)
    calls = [{"arguments": call.arguments, "_meta": _own(call.meta)} for call in toolbox.log[earlier:]]
    observed: Json = {
        "the server's calls": calls,
        "progress": [
            report | {"_meta": _own(report.get("_meta") or {})}
            for report in client.received("notifications/progress", since)
        ],
    }
    if isinstance(error := step.script[-1], RpcError):
        # A gateway may turn a protocol error into an `isError` result, and add words of its own.
        return observed | {"ending": reply.ending, "the presence of the message": error.message in reply.text}
    return observed | _outcome(reply, "content", "structuredContent", "isError", "_meta")


def _outcome(reply: Exchange, *keys: str) -> Json:
    result = reply.result | {"isError": reply.failed, "_meta": _own(reply.result.get("_meta") or {})}
    return {key: without_uris(result.get(key)) for key in keys}


def _own(meta: Json) -> Json:
    return {key: value for key, value in meta.items() if key.startswith(OWN_PREFIX)}
