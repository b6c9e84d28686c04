"""Makes the answers of a model on one route, and the results of tools."""

import json
from typing import Any

from woollama_fixtures.prompts import (
    Prompt,
)

from ...routes import Route
from ...routes.traits import traits_of_turn
from ..data import Json
from ..scripts import (
    CHAT_QUIRKS,
    FAILURES,
    FRAMINGS,
    SLOPPY_CALLS,
    STATUSES,
    THOUGHT_FIELDS,
    Answer,
    Call,
    Result,
)
from .context import Context
from .fields import Types

MOST_TURNS = 8
"""Every router has to allow a run so many requests."""
WRITTEN_BY_THE_FAKES = {
    "usage",
    "error",
    "incomplete_details",
    "status",
    "conversation",
    "previous_response_id",
}
WRITTEN_BY_THE_FAKES |= {"stop_reason", "stop_sequence", "stop_details", "background"}


class AnswerMaker:
    def __init__(self, context: Context, dialect: str, model: str) -> None:
        self.context, self.values, self.model = context, context.values, model
        world = context.world
        self.recipe = world.recipe(model.removeprefix("woollama/")) if model.startswith("woollama/") else None
        self.upstream: str = (self.recipe or {}).get("inferencer", model)
        self.route = Route(dialect, world.dialect_of(self.upstream), self.recipe is not None)
        self.runs_tools: list[str] = (self.recipe or {}).get("tools", [])
        self.is_executor = self.upstream.startswith("claude-")
        self.unusual = False

    def _is_claimed(self, traits: set[str]) -> bool:
        features = self.context.features
        return "woollama.config" not in features or self.route.extra_features(traits) <= features

    def answers(self, may_call: list[str], prompt: Prompt, plain: bool) -> list[Answer]:
        values = self.values
        rounds = (
            values.choice([0, 1, 1, 1, 2, 2, 3, MOST_TURNS - 1 - 2 * self.is_executor])
            if self.runs_tools
            else 0
        )
        limit = 1 if prompt.settings.parallel_tool_calls is False else None
        answers = [self._answer(self._run_calls(plain)[:limit], prompt, plain) for _ in range(rounds)]
        calls = []
        if may_call and values.chance(0.6) and self._is_claimed({"calls"}):
            most = 1 if prompt.settings.parallel_tool_calls is False else values.count(3, 11)
            calls = [self._call(values.choice(may_call)) for _ in range(most)]
        last = self._answer(calls, prompt, plain)
        if not calls and not self.is_executor:
            last = self._with_another_ending(last)
        if values.chance(0.12):
            last = self._failing(last)
        return [*answers, last]

    def _answer(self, calls: list[Call], prompt: Prompt, plain: bool) -> Answer:
        values, route = self.values, self.route
        answer = Answer(calls=calls, usage=(values.randint(50, 999), values.randint(10, 49)))
        if not calls or values.chance(0.5):
            answer.text = [values.text("Answer") for _ in range(values.count(3, 30))]
            if values.chance(0.15):
                answer.text.insert(
                    values.randint(0, len(answer.text)), values.choice([" ", "\n", "", "0", answer.text[0]])
                )
        if self.is_executor:
            return answer
        if values.chance(0.25) and self._can_answer({"reasoning"}):
            answer.thought = [values.text("Thought") for _ in range(values.randint(1, 2))]
            if Route(route.provider, route.provider).can_answer({"signatures"}):
                answer.signature = values.trace("Signature")
            if not plain and values.chance(0.5):
                self._vary_the_thoughts(answer)
                # In a whole reply, its place would depend on whether the router streams from the provider.
                answer.afterthought = answer.afterthought if prompt.stream else ""
        if values.chance(0.08):
            answer.usage = values.choice(
                [(0, 0), (values.randint(50, 999), 0), *[None] * (route.provider != "messages")]
            )
        elif not plain and values.chance(0.4):
            answer.fields = Types(f"{route.provider} reply", values).reply_fields(WRITTEN_BY_THE_FAKES)
            # Some dialects count cached tokens apart from the input, which the model does not follow.
            self.unusual |= any("cache_" in name for name in answer.fields["usage"])
        if not plain and values.chance(0.25):
            self._add_a_style(answer)
        return answer

    def _vary_the_thoughts(self, answer: Answer) -> None:
        """Let the model think again after it has spoken, and use the fields that other providers have."""
        self.unusual = True
        if self.values.chance(0.6):
            answer.afterthought = self.values.text("Thought")
        if self.route.provider == "chat":
            answer.thinks_in = self.values.choice(THOUGHT_FIELDS)

    def _can_answer(self, traits: set[str]) -> bool:
        return self.route.can_answer(traits) and self._is_claimed(traits)

    def _add_a_style(self, answer: Answer) -> None:
        styles = [name for name in FRAMINGS if not name.startswith("cut") or self.values.chance(0.1)]
        if self.route.provider == "chat":
            styles += [*CHAT_QUIRKS, *(SLOPPY_CALLS if answer.calls and not self.route.may_relay else ())]
        answer.style = [self.values.choice(styles)]
        provider = Route(self.route.provider, self.route.provider)
        if not provider.can_answer(traits_of_turn(answer.as_turn()) & {"event_framing", "chat_quirks"}):
            answer.style = []
        self.unusual |= bool(answer.style)

    def _with_another_ending(self, answer: Answer) -> Answer:
        values = self.values
        if values.chance(0.12):
            answer.finish = "length"
            answer.text = [""] if values.chance(0.2) else answer.text
        elif values.chance(0.06) and self._can_answer({"content_filter"}):
            answer.finish = "content_filter"
        elif values.chance(0.06) and self._can_answer({"refusal"}):
            answer.text, answer.refusal = [], values.text("Refusal")
        elif values.chance(0.03):
            answer.text = [""]
        return answer

    def _failing(self, answer: Answer) -> Answer:
        values = self.values
        kinds = (
            ["error event"]
            if self.is_executor
            else values.choice([list(STATUSES), FAILURES[len(STATUSES) :]])
        )
        failing = Answer(text=answer.text, fails=values.choice(kinds), complaint=values.text("Complaint"))
        if failing.fails in STATUSES:
            failing.text = []
            failing.headers = values.some(
                0.3, **{"retry-after": "0", "x-ratelimit-reset-requests": values.trace("Header")}
            )
        return failing

    def _call(self, tool: str) -> Call:
        values = self.values
        arguments = {} if values.chance(0.1) else values.data("Argument")
        text = json.dumps(
            arguments, ensure_ascii=values.chance(0.2), separators=values.choice([None, (",", ":")])
        )
        call = Call(tool=tool, arguments=text, id=values.trace("Call"), in_pieces=values.chance(0.4))
        if self.route.provider == "chat" and not self.is_executor and values.chance(0.1):
            call.extra = {"extra_content": {"google": {"thought_signature": values.trace("Signature")}}}
        return call

    def _run_calls(self, plain: bool) -> list[Call]:
        """Return the calls of one turn of a recipe's run, each with its tool's result."""
        values, calls = self.values, []
        for _ in range(values.count(3, 11)):
            call = self._call(values.choice(self.runs_tools))
            if call.arguments != "{}":
                call.result = tool_result(self.context)
            if values.chance(0.06):
                call.tool = values.choice(["box.secret", "nowhere"])
            elif self.route.provider == "chat" and not (plain or self.is_executor) and values.chance(0.08):
                self.unusual = True
                flaw: Any = values.choice(
                    [{"arguments": each} for each in ("", "[1]", '{"a":')] + [{"id": None}]
                )
                call = Call(**{"tool": call.tool, "id": call.id, "arguments": call.arguments, **flaw})
            calls.append(call)
        return calls


def tool_result(context: Context) -> Result:
    values = context.values
    if values.chance(0.08):
        return Result(
            error={
                "code": values.choice([-32603, -32602, 7]),
                "message": values.text("Complaint"),
                **values.some(0.4, data=values.data("Complaint")),
            }
        )
    if values.chance(0.1):
        return Result(
            value={"content": [{"type": "text", "text": values.text("Complaint")}], "isError": True}
        )
    blocks = [_block(context) for _ in range(values.choice([0, 1, 1, 1, 1, 2, 3]))]
    optional = values.some(
        0.2,
        structuredContent=values.data("Result"),
        isError=False,
        _meta={"example.org/own": values.trace("Meta")},
    )
    return Result(value={"content": blocks, **optional})


def _block(context: Context) -> Json:
    values = context.values
    if values.chance(0.75):
        return {
            "type": "text",
            "text": values.text("Result"),
            **values.some(0.1, annotations={"priority": 0}),
        }
    return values.choice(
        [
            {"type": "image", "data": values.base64("Image"), "mimeType": "image/png"},
            {"type": "audio", "data": values.base64("Audio"), "mimeType": "audio/wav"},
            {"type": "resource", "resource": {"uri": "note://box/note", "text": values.text("Result")}},
            {"type": "resource_link", "uri": "note://box/note", "name": values.trace("Link")},
            {"type": "text", "text": ""},
        ]
    )
