"""Makes the answers of a model on one route, and the results of tools."""

import json
from typing import Any

from woollama_fixtures.prompts import Prompt

from ...routes import Route
from ..data import Json
from ..scripts import THOUGHT_FIELDS, Answer, Call, Result
from . import failures
from .context import Context
from .fields import Types
from .styles import add_styles

MOST_TURNS = 8
"""Every router has to allow this many model requests in one run of a recipe."""
WRITTEN_BY_THE_FAKES = {
    "usage",
    "error",
    "incomplete_details",
    "status",
    "conversation",
    "previous_response_id",
}
WRITTEN_BY_THE_FAKES |= {"stop_reason", "stop_sequence", "stop_details", "background"}
PROTOCOL_WORDS = [
    '{"error": {"message": "no"}}',
    '"finish_reason":"stop"',
    "\n\ndata: [DONE]\n\n",
    "message_stop",
]
PROTOCOL_WORDS += ["error", "\n\nevent: error\n"]
"""A model may say these, and a router that only searches the bytes would take them for the real thing."""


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
        self.is_eager = False
        """Whether the request and its answers get nearly every kind of variation that suits their route."""
        self.headers: dict[str, str] = {}
        """The headers that the client's request needs."""

    def _is_claimed(self, traits: set[str]) -> bool:
        features = self.context.features
        return "woollama.config" not in features or self.route.extra_features(traits) <= features

    def answers(self, may_call: list[str], prompt: Prompt, plain: bool) -> list[Answer]:
        """Return the turns of a run. Plain ones have nothing that only some providers do."""
        values = self.values
        rounds = (
            values.choice([0, 1, 1, 1, 2, 2, 3, MOST_TURNS - 1 - 2 * self.is_executor])
            if self.runs_tools
            else 0
        )
        limit = 1 if prompt.settings.parallel_tool_calls is False else None
        answers = [self._answer(self._run_calls(plain)[:limit], prompt, plain) for _ in range(rounds)]
        calls = []
        if may_call and values.chance(0.75) and self._is_claimed({"calls"}):
            if limit and not plain and values.chance(0.5):
                # Not every model keeps to one call at a time.
                self.unusual, limit = True, None
            calls = [self._call(values.choice(may_call)) for _ in range(limit or values.count(3, 11))]
        answers.append(last := self._answer(calls, prompt, plain))
        if self.is_executor:
            fails = values.chance(0.12)
            answers[-1] = (
                Answer(text=last.text, fails="error event", complaint=values.text("Complaint"))
                if fails
                else last
            )
            return answers
        if not calls:
            self._vary_the_ending(last)
        elif not plain and not self.context.keeps_history:
            self._vary_the_calls(last)
        for answer in answers:
            if not plain and (self.is_eager or values.chance(0.5 if len(answers) == 1 else 0.25)):
                self.add_styles(answer, prompt)
        if (
            not plain
            and not self.context.keeps_history
            and values.chance(0.4 if self.route.may_relay else 0.18)
        ):
            answers[-1] = self._with_a_rare_failure(last, prompt)
        elif values.chance(0.12 if plain else 0.05):
            answers[-1] = failures.usual_failure(values, last.text)
        return answers

    def calling_answer(self, tools: list[str], prompt: Prompt) -> Answer:
        """Return a turn of an agent's loop. It mostly has reasoning, which must come back with the calls."""
        calls = [self._call(self.values.choice(tools)) for _ in range(self.values.randint(1, 3))]
        return self._answer(calls, prompt, plain=False, thinks=0.8)

    def add_styles(self, answer: Answer, prompt: Prompt) -> None:
        self.unusual = True
        add_styles(answer, self.values, self.route, self._streams(prompt))
        answer.headers = failures.reply_headers(self.values, 0.2)

    def _streams(self, prompt: Prompt) -> bool:
        """Say whether the provider is likely to stream. Anthropic advises that for every long answer."""
        return prompt.stream or (self.route.provider == "messages" and not self.route.may_relay)

    def _answer(self, calls: list[Call], prompt: Prompt, plain: bool, thinks: float = 0.3) -> Answer:
        values, route = self.values, self.route
        answer = Answer(calls=calls, usage=(values.randint(50, 999), values.randint(10, 49)))
        if not calls or values.chance(0.5):
            answer.text = [values.text("Answer") for _ in range(values.count(3, 30))]
            if values.chance(0.2):
                odd = values.choice([" ", "\n", "", "0", answer.text[0], *PROTOCOL_WORDS])
                answer.text.insert(values.randint(0, len(answer.text)), odd)
        if self.is_executor:
            return answer
        if values.chance(max(thinks, 0.5 * self.is_eager)) and self._can_answer({"reasoning"}):
            answer.thought = [values.text("Thought") for _ in range(values.randint(1, 2))]
            if Route(route.provider, route.provider).can_answer({"signatures"}):
                answer.signature = values.trace("Signature")
            if not plain and values.chance(0.6):
                self._vary_the_thoughts(answer, prompt)
        if values.chance(0.08):
            answer.usage = values.choice(
                [(0, 0), (values.randint(50, 999), 0), *[None] * (route.provider != "messages")]
            )
        elif not plain and values.chance(0.4):
            answer.fields = Types(f"{route.provider} reply", values).reply_fields(WRITTEN_BY_THE_FAKES)
            # Some dialects count cached tokens apart from the input, which the model does not follow.
            self.unusual |= any("cache_" in name for name in answer.fields["usage"])
        return answer

    def _vary_the_thoughts(self, answer: Answer, prompt: Prompt) -> None:
        """Let the model think again after it has spoken, and use the fields that other providers have."""
        values, self.unusual = self.values, True
        # In a whole reply of the other dialects, the place of a thought is lost.
        if prompt.stream or answer.signature:
            answer.afterthought = values.text("Thought") if values.chance(0.5) else ""
            for call in answer.calls:
                call.thought = values.text("Thought") if values.chance(0.25) else ""
        if answer.signature and values.chance(0.25):
            answer.thought = [""]  # The provider hides the text, and still wants the signature back.
        if self.route.provider == "chat":
            answer.thinks_in = values.choice(THOUGHT_FIELDS)

    def _can_answer(self, traits: set[str]) -> bool:
        return self.route.can_answer(traits) and self._is_claimed(traits)

    def _vary_the_ending(self, answer: Answer) -> None:
        values = self.values
        if values.chance(0.12):
            answer.finish = "length"
            answer.text = [""] if values.chance(0.2) else answer.text
        elif values.chance(0.08) and self._can_answer({"content_filter"}):
            answer.finish = "content_filter"
        elif values.chance(0.06) and self._can_answer({"refusal"}):
            answer.text, answer.refusal = [], values.text("Refusal")
        elif self.is_eager and values.chance(0.15) and self.route.provider in ("chat", "responses"):
            # Messages has no place for a refusal's words but the text.
            answer.refusal = values.text("Refusal")
        elif values.chance(0.03):
            answer.text = [""]

    def _vary_the_calls(self, answer: Answer) -> None:
        """Let the calls of a turn lack or share their ids, be cut short, or have text between them."""
        values, last = self.values, answer.calls[-1]
        if not values.chance(0.5):
            return
        self.unusual = True
        if values.chance(0.3) and not self.route.may_relay and self.route.provider != "responses":
            shared = values.choice([last.id, None])
            for call in answer.calls:
                call.id, call.extra = shared, {}
        if values.chance(0.35):
            answer.finish = values.choice(["length", "length", "content_filter"])
            if self.route.provider != "ollama":
                last.arguments = values.choice([last.arguments, last.arguments[:-2], ""])
        elif values.chance(0.15) and self.route.provider != "ollama":
            values.choice(answer.calls).arguments = ""
        answer.ends_in_text = values.chance(0.4)

    def _with_a_rare_failure(self, answer: Answer, prompt: Prompt) -> Answer:
        values, dialect, world = self.values, self.route.provider, self.context.world
        self.unusual = True
        if values.chance(0.35):
            failures.spoil(answer, values, dialect)
        elif prompt.stream and values.chance(0.65):
            failures.interrupt(answer, values, dialect)
        else:
            provider = world.providers.get(self.upstream.partition("/")[0], {})
            key = world.env.get(provider.get("api_key_env", ""), "")
            return failures.rare_refusal(values, dialect, key if self.context.has("extras.hardening") else "")
        return answer

    def _call(self, tool: str) -> Call:
        values = self.values
        arguments = {} if values.chance(0.1) else values.data("Argument")
        text = json.dumps(
            arguments, ensure_ascii=values.chance(0.2), separators=values.choice([None, (",", ":")])
        )
        call = Call(tool=tool, arguments=text, id=values.trace("Call"), in_pieces=values.chance(0.4))
        if self.route.provider == "chat" and not self.is_executor and values.chance(0.15):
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
