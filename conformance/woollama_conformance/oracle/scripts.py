"""Defines what the fakes do during an action. Saved files hold these names, so they are public."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from msgspec import field, structs

import woollama_fixtures as fake
from woollama_fixtures import provider, turns
from woollama_fixtures.backend import Step
from woollama_fixtures.dialects.responses import quirks
from woollama_fixtures.http import JSON, SSE, Request
from woollama_fixtures.quirks import QUIRKS, Quirk
from woollama_fixtures.toolbox import Log, Progress, RpcError

from ..wire.sse import strict_json
from .data import Data, Json, require_known, without

FRAMINGS: dict[str, Json] = {
    "crlf": {"newline": "\r\n"},
    "cr": {"newline": "\r"},
    "comments": {"comments": True},
    "no space": {"space": False},
    "several data lines": {"multiline": True},
    "named events": {"named": True},
    "byte order mark": {"bom": True},
    "escapes": {"escaped": True},
    "one write": {"merged": True},
    "cut in characters": {"cut": fake.INSIDE_CHARACTERS},
    "cut at line ends": {"cut": fake.AT_LINE_ENDS},
}
CHAT_QUIRKS: dict[str, Json] = {
    "interleaved calls": {"interleaved": True},
    "no [DONE]": {"done": False},
    "empty first chunk": {"prelude": True},
    "nulls": {"nulls": True},
    "changing ids": {"fresh_ids": True},
    "crowded finish": {"crowded_finish": True},
    "repeated finish": {"repeated_finish": True},
}
SLOPPY_CALLS: dict[str, Json] = {
    "no index": {"call_index": "none"},
    "index zero": {"call_index": "zero"},
    "index from one": {"call_index": "from_one"},
    "repeated headers": {"call_header": "every"},
    "blank headers": {"call_header": "blank"},
    "arguments as an object": {"object_arguments": True},
}
RESPONSES_QUIRKS: dict[str, Json] = {
    name: {"responses_quirk": name} for name in (*quirks.QUIRKS, quirks.SEVERAL_PARTS, quirks.REASONING_TEXT)
}
STYLES = FRAMINGS | CHAT_QUIRKS | SLOPPY_CALLS | RESPONSES_QUIRKS
_STYLES_AND_QUIRKS = STYLES | QUIRKS

USUAL_STATUSES = (400, 401, 403, 404, 413, 422, 429, 500, 503, 529)
RARE_STATUSES = (200, 307, 402, 408, 409, 502, 504)
"""With 200, the error stands where the reply or its first event should be."""
STATUSES = {f"status {status}": status for status in (*USUAL_STATUSES, *RARE_STATUSES)}
ENDINGS = {"early end": fake.END, "close": fake.CLOSE, "reset": fake.RESET}
THOUGHT_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")
OFFERED = "#"
"""A call of the tool `#0` is for the first tool that the provider was offered, and `#-1` for the last."""
BREAKDOWNS = [*ENDINGS, "error event", "html", "no reply"]
BAD_REPLY = "bad reply"
"""The reply is complete, but its `style`, its `finish` or its calls may make it useless."""
FAILURES = [*STATUSES, *BREAKDOWNS, BAD_REPLY]


class Result(Data):
    """What an MCP server answers. With neither `value` nor `error`, it gives its usual answer."""

    value: Json | None = None
    error: Json | None = None
    progress: list[Json] = field(default_factory=list)
    logs: list[Json] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.error or (self.value or {}).get("isError"))

    def steps(self) -> list[Any]:
        before = [*(Progress(**each) for each in self.progress), *(Log(**each) for each in self.logs)]
        answer = RpcError(**self.error) if self.error else self.value
        return before if answer is None else [*before, answer]


class Call(Data):
    """A tool call that the model makes, and the tool's result if the router runs it."""

    tool: str = "box.echo"
    arguments: str = "{}"
    id: str | None = ""
    """The call's id. If it is empty, the fake makes one up. If it is None, the call has no id."""
    in_pieces: bool = False
    thought: str = ""
    """More reasoning, which comes just before this call."""
    extra: Json = field(default_factory=dict)
    result: Result = field(default_factory=Result)

    @property
    def parsed(self) -> Json | None:
        """Return the arguments as an object, or None if no tool could run on them."""
        try:
            value = strict_json(self.arguments or "{}")
        except ValueError:
            return None
        return value if isinstance(value, dict) else None

    def as_part(self) -> turns.Call:
        text = self.arguments
        pieces = [text[:1], text[1:-3], text[max(1, len(text) - 3) :]] if self.in_pieces else [text]
        return turns.Call(self.tool, pieces, self.id, self.extra)


class Answer(Data):
    """One turn of the model."""

    text: list[str] = field(default_factory=list)
    """The text, with one item for each delta. With no text, calls or refusal, the model says "ok"."""
    thought: list[str] = field(default_factory=list)
    signature: str | None = None
    afterthought: str = ""
    """More reasoning, which comes after the first piece of text."""
    thinks_in: str = "reasoning"
    """The field of a chat reply that holds the reasoning."""
    refusal: str = ""
    other_choice: str = ""
    """The text of a second choice in a chat reply. It ends before the first one does."""
    calls: list[Call] = field(default_factory=list)
    ends_in_text: bool = False
    """Whether the last piece of text comes after the first call."""
    finish: str = ""
    usage: tuple[int, int] | None = (7, 3)
    style: list[str] = field(default_factory=list)
    """Names from `STYLES`, and from `woollama_fixtures.quirks`."""
    fields: Json = field(default_factory=dict)
    """More fields of the provider's reply, such as the details of its usage."""
    fails: str = ""
    complaint: str = "E1"
    """The provider's error message, if it fails."""
    error: Any = None
    """The body of the error, if it is not the dialect's usual one. A string is sent as it is."""
    fails_after: int | None = None
    """After how many events a stream fails, if not after the last word. Below 0, it counts from the end."""
    until_amended: bool = False
    """Whether a changed request gets the next answer, as when the router corrects a refused setting."""
    until_shortened: bool = False
    """Whether the failure is for the prompt's length, so that a changed request gets the next answer."""
    headers: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_known(_STYLES_AND_QUIRKS, *self.style)
        require_known(THOUGHT_FIELDS, self.thinks_in)
        require_known(["", *FAILURES], self.fails)

    @property
    def deltas(self) -> list[str]:
        return self.text or ([] if self.calls or self.refusal else ["ok"])

    @property
    def is_final(self) -> bool:
        """Say whether it is a failure that every later request of the action gets too."""
        return bool(self.fails) and not (self.until_amended or self.until_shortened)

    def as_turn(self, gate: Sequence[fake.Gate] = ()) -> turns.Turn:
        """Return the turn. A gate holds it after its first part."""
        first, *rest = self._parts()
        if self.fails and self.fails != BAD_REPLY:
            rest.append(ENDINGS.get(self.fails) or fake.Fault(self.complaint))
        plain = fake.says(first, *gate, *rest, finish=self.finish, usage=self.usage)
        quirks = [quirk for name, quirk in QUIRKS.items() if name in self.style] if self.style else []
        turn = _TurnWithFields(plain.parts, plain.finish, plain.usage, answer=self, headers=self.headers)
        options = {key: value for name in self.style for key, value in STYLES.get(name, {}).items()}
        return turn.styled(**options).with_quirks(*quirks)

    def _parts(self) -> list[turns.Part]:
        key = "reasoning" if self.thinks_in == "reasoning_details" else self.thinks_in

        def later_thought(text: str) -> list[turns.Part]:
            return [fake.Thought(text, key, self.signature and f"{self.signature}b")] if text else []

        thoughts = [fake.Thought(text, key) for text in self.thought[:-1]]
        thoughts += [fake.Thought(text, key, self.signature) for text in self.thought[-1:]]
        said = [*self.deltas[:1], *later_thought(self.afterthought), *self.deltas[1:]]
        calls = [[*later_thought(call.thought), call.as_part()] for call in self.calls]
        if self.ends_in_text and calls and said:
            calls[0].append(said.pop())
        refusal = [fake.Refusal(self.refusal)] if self.refusal else []
        return [*thoughts, *said, *refusal, *(part for parts in calls for part in parts)]

    def among(self, offered: Sequence[str]) -> Self:
        """Replace each tool name such as `#0` with the offered tool at that position.

        If no tool is offered, those calls are left out.
        """
        if not any(call.tool.startswith(OFFERED) for call in self.calls):
            return self
        calls = [
            structs.replace(call, tool=offered[int(call.tool.removeprefix(OFFERED)) % len(offered)])
            for call in self.calls
            if offered and call.tool.startswith(OFFERED)
        ]
        return structs.replace(self, calls=calls)

    def for_provider(self, gate: Sequence[fake.Gate] = ()) -> provider.Answer:
        if self.fails in STATUSES:
            usual = fake.refuses(STATUSES[self.fails], self.complaint, self.headers)
            return usual if self.error is None else self._own_error
        if self.fails == "html":
            return fake.Response(b"<html>sign in</html>", headers={"content-type": "text/html"})
        if self.fails == "no reply":
            return fake.Response(before=[fake.RESET])
        return self._interrupted if self.fails and self.fails_after is not None else self.as_turn(gate)

    def instead_of(self, reply: Json) -> provider.Answer:
        """Fail a request that is not for a turn, such as one for embeddings, or add headers to its reply."""
        return self.for_provider() if self.fails else fake.json_response(reply, headers=self.headers)

    def _own_error(self, request: Request) -> fake.Response:
        status = STATUSES[self.fails]
        if status == 200 and request.prompt and request.prompt.stream:
            return fake.Response(self._error_event(request), headers=SSE | self.headers)
        kind = {"content-type": "text/plain"} if isinstance(self.error, str) else JSON
        return fake.Response(self._error_text(request).encode(), status, kind | self.headers)

    def _error_text(self, request: Request) -> str:
        endpoint = provider.endpoint_of(request)
        error = endpoint.error_body(self.complaint, 500) if self.error is None and endpoint else self.error
        return error if isinstance(error, str) else json.dumps(error)

    def _error_event(self, request: Request) -> bytes:
        """Frame the error. In chat the event needs no name, if its JSON shows that it is an error."""
        text = self._error_text(request)
        if request.path.endswith("/api/chat"):
            return f"{text}\n".encode()
        is_named = not (request.path.endswith("/completions") and '"error":' in text)
        return (("event: error\n" if is_named else "") + f"data: {text}\n\n").encode()

    def _interrupted(self, request: Request) -> turns.Turn:
        """Return a turn whose stream fails at `fails_after`. After an error event, it goes on to its end."""
        if not (request.prompt and request.prompt.stream):
            return self.as_turn()

        def interrupt(writes: list[Step]) -> None:
            place = min(len(writes[: self.fails_after]), len(writes) - 1)
            if self.fails in ENDINGS:
                writes[place:] = [ENDINGS[self.fails]]
            else:
                writes.insert(place, self._error_event(request))

        turn = structs.replace(self, fails="").as_turn()
        # An error event is framed like the others. An ending is no event, and only a cut can work around it.
        own = Quirk("wire", interrupt)
        quirks = [*turn.quirks, own] if self.fails in ENDINGS else [own, *turn.quirks]
        return replace(turn, quirks=sorted(quirks, key=lambda quirk: quirk.about == "cuts"))


@dataclass(frozen=True)
class _TurnWithFields(turns.Turn):
    """Adds an answer's extra fields to a reply.

    It overrides `dumps`, which every dialect uses for its JSON.
    """

    answer: Answer | None = None

    def dumps(self, value: Any, indent: int | None = None) -> str:
        if self.answer and value.get("choices"):
            value = value | {"choices": _with_more(value["choices"][0], self.answer)}
        return super().dumps(self._completed(value) if self.answer and self.answer.fields else value, indent)

    def _completed(self, value: Any) -> Any:
        fields = self.answer.fields if self.answer else {}
        if "model" not in value and "usage" not in value:
            # The reply itself may stand inside an event.
            inner = {key for key in ("response", "message") if isinstance(value.get(key), dict)}
            return value | {key: self._completed(value[key]) for key in inner}
        if not value.get("usage"):
            # A stream has the fields once, beside its usage.
            return value
        more = without(fields, "usage") if "model" in value else {}
        return more | value | {"usage": value["usage"] | fields.get("usage", {})}


def _with_more(choice: Json, answer: Answer) -> list[Json]:
    """Return the choices of a chat reply or chunk, with the parts that only some providers send."""
    key = "delta" if "delta" in choice else "message"
    if (said := choice.get(key)) is None:
        return [choice]
    if answer.thinks_in == "reasoning_details" and said.get("reasoning"):
        said = said | {
            "reasoning_details": [{"type": "reasoning.text", "text": said["reasoning"], "index": 0}]
        }
    other = {"index": 1, key: {"role": "assistant", "content": answer.other_choice}, "finish_reason": "stop"}
    return [choice | {key: said}, *([other] if answer.other_choice and "role" in said else [])]


def summed(answers: Sequence[Answer]) -> turns.Turn:
    """Return the last turn, with the tokens of all the turns."""
    counts = [answer.usage for answer in answers if answer.usage]
    total = sum(each[0] for each in counts), sum(each[1] for each in counts)
    return replace(answers[-1].as_turn(), usage=total if len(counts) == len(answers) else None)


def call_key(tool: str, arguments: Any) -> str:
    """Spell a call in one way, so that calls can be looked up and compared."""
    return f"{tool} {json.dumps(arguments, ensure_ascii=False, sort_keys=True)}"
