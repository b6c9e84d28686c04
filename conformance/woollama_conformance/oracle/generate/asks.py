"""Makes a request to a model, and the model's answers to it, for one route."""

import json
from typing import Any

from woollama_fixtures.prompts import (
    ForcedTool,
    Image,
    JsonOutput,
    Message,
    Part,
    Prompt,
    Reasoning,
    Settings,
    Text,
    Tool,
    ToolCall,
    ToolResult,
)

from ...dialects import CLIENT_DIALECTS
from ...routes import Route
from ...routes.traits import traits_of_prompt, traits_of_turn
from ..actions import Ask, is_valid
from ..data import Json, without
from ..scripts import (
    CHAT_QUIRKS,
    FAILURES,
    FRAMINGS,
    OFFERED,
    SLOPPY_CALLS,
    STATUSES,
    THOUGHT_FIELDS,
    Answer,
    Call,
    Result,
)
from .context import Context
from .fields import Types, with_a_mistake, with_rare_parts
from .schemas import nested_schema, object_schema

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


class AskMaker:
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

    def _may_ask(self, chance: float, *traits: str) -> bool:
        """Decide whether the prompt gets these traits. Now and then it gets one that has to be refused."""
        wanted = set(traits)
        if self.is_executor and not wanted <= {"images"}:
            return False
        if not (self.values.chance(chance) and self.route.can_ask(wanted) and self._is_claimed(wanted)):
            return False
        if self.route.can_deliver(wanted):
            return True
        self.unusual |= (is_wanted := self.values.chance(0.15))
        return is_wanted

    def ask(self, *, history: bool = True, plain: bool = False) -> Ask:
        """Return an action. A plain one has no rare field, no mistake and no quirk."""
        values, dialect = self.values, self.route.client
        tools = [] if self.runs_tools else self._tools()
        prompt = Prompt(self._messages(history), tools, self._settings(tools), stream=values.chance(0.5))
        body = self._respelled(without(CLIENT_DIALECTS[dialect].write(prompt), "model", "stream"))
        self.unusual |= not self._suits_both_ends(prompt)
        may_call = [tool.name for tool in tools] if prompt.settings.tool_choice != "none" else []
        answers = self.answers(may_call, prompt, plain)
        if not plain and values.chance(0.35):
            self.unusual, body = True, with_rare_parts(body, f"{dialect} request", values)
            if not self.recipe and not self.is_executor and not answers[-1].fails and values.chance(0.5):
                # Only the provider knows what became of the rare tools.
                answers[-1].calls = [self._call(f"{OFFERED}{n}") for n in range(-1, values.randint(0, 2))]
        elif not plain and values.chance(0.1):
            self.unusual, body = True, with_a_mistake(body, values)
        headers = (
            {}
            if plain
            else values.some(
                0.05, **{name: values.trace("Header") for name in ("cookie", "x-trace", "anthropic-beta")}
            )
        )
        return Ask(
            dialect=dialect,
            model=self.model,
            body=body,
            stream=prompt.stream,
            headers=headers,
            answers=answers,
            unusual=self.unusual,
        )

    def _suits_both_ends(self, prompt: Prompt) -> bool:
        """Say whether the services of both dialects would take this prompt, by their fakes' rules."""
        traits, ends = traits_of_prompt(prompt), {self.route.client, self.route.provider}
        if not (self.route.can_ask(traits) and self.route.can_deliver(traits)):
            return False
        if "images_in_results" in traits and not self.route.may_relay:
            # A router may move such an image to a user's message, with a few words of its own.
            return False
        return all(is_valid(end, CLIENT_DIALECTS[end].write(prompt)) for end in ends)

    # The request

    def _messages(self, history: bool) -> list[Message]:
        values, messages = self.values, []
        if history and values.chance(0.35):
            messages += [Message.of("system", values.text("System")) for _ in range(values.count(1, 2))]
        for _ in range(values.count(2, 12) if history and values.chance(0.45) else 0):
            messages += [self._user(), *self._earlier_answer()]
        ends_in_results = (
            messages and messages[-1].role == "tool" and not self.runs_tools and values.chance(0.6)
        )
        if messages and messages[-1].role == "tool" and not ends_in_results:
            messages.append(Message.of("assistant", values.text("Earlier")))
        return messages if ends_in_results else [*messages, self._user()]

    def _user(self) -> Message:
        values = self.values
        is_long = self.route.provider != "ollama" and not self.context.keeps_history and values.chance(0.01)
        parts: list[Part] = [Text(values.long_text("User") if is_long else values.text("User"))]
        if values.chance(0.15):
            parts.append(Text(values.text("User")))
        while self._may_ask(0.15, "images"):
            parts.append(self._image())
        return Message("user", parts)

    def _image(self) -> Image:
        values = self.values
        kind = "png" if self.route.provider == "ollama" else values.choice(["png", "jpeg"])
        url = f"data:image/{kind};base64,{values.base64('Image')}"
        if self._may_ask(0.3, "linked_images"):
            # Nothing listens there, and a gateway that fetches images itself may fail.
            url, self.unusual = (
                f"https://images.invalid/{values.trace('Image')}.png?a=1&b=2",
                self.unusual or "woollama.config" not in self.context.features,
            )
        return Image(url, values.choice(["low", "high"]) if self._may_ask(0.5, "image_detail") else None)

    def _earlier_answer(self) -> list[Message]:
        values = self.values
        thought = [Reasoning(values.text("Thought"))] if self._may_ask(0.1, "earlier_reasoning") else []
        self.unusual |= bool(thought)
        if not self._may_ask(0.4, "tool_history"):
            return [Message.of("assistant", *thought, values.text("Earlier"))]
        calls = [
            ToolCall(values.trace("Call"), values.choice(["f", "g"]), values.data("Argument"))
            for _ in range(values.count(2, 11))
        ]
        results = []
        for call in calls:
            parts: list[Part] = [
                Text(values.text("Result")) for _ in range(values.choice([0, 1, 1, 1, 1, 2]))
            ]
            parts += [self._image()] if self._may_ask(0.15, "images", "images_in_results") else []
            results.append(Message("tool", [ToolResult(call.id, parts, self._may_ask(0.3, "tool_errors"))]))
        said = [values.text("Earlier")] if values.chance(0.4) else []
        return [Message.of("assistant", *thought, *said, *calls), *results]

    def _tools(self) -> list[Tool]:
        if not self._may_ask(0.35, "tools") or (
            self.recipe and "extras.recipes" not in self.context.features
        ):
            return []
        values, tools = self.values, []
        for name in values.several(["f", "g", "get-weather", "mcp__own__tool"], 3):
            strict, schema = self._may_ask(0.2, "strict_tools"), self._schema()
            schema |= (
                {"required": list(schema["properties"]), "additionalProperties": False} if strict else {}
            )
            tools.append(Tool(name, values.text("Tool"), schema, strict))
        return tools

    def _schema(self) -> Json:
        is_nested = self.values.chance(0.25)
        schema = nested_schema(self.values) if is_nested else object_schema(self.values)
        # A router may have to reshape a schema for a provider that does not know all of its keywords.
        self.unusual |= (is_nested or "$defs" in schema) and not self.route.may_relay
        return schema

    def _settings(self, tools: list[Tool]) -> Settings:
        values = self.values
        possible: Json = {
            "temperature": values.choice([0, 1, values.fraction(), values.fraction()]),
            "top_p": values.choice([0, 1, values.fraction(), values.fraction()]),
            "max_tokens": values.choice([16, values.whole_number()]),
            "stop": [values.text("Stop") for _ in range(values.randint(1, 2))],
            "seed": values.choice([0, -1, values.whole_number()]),
            "presence_penalty": values.choice([0, -2, values.fraction()]),
            "frequency_penalty": values.choice([0, 2, values.fraction()]),
        }
        rare: Json = {
            "logit_bias": {"50256": values.choice([0, -100])},
            "reasoning_effort": values.choice(["none", "minimal", "low", "medium", "high", "xhigh"]),
        }
        if tools:
            possible["tool_choice"] = values.choice(["auto", "none", "required", ForcedTool(tools[-1].name)])
            possible["parallel_tool_calls"] = values.chance(0.5)
        chosen = {name: value for name, value in possible.items() if self._may_ask(0.25, name)}
        chosen |= {name: value for name, value in rare.items() if self._may_ask(0.08, name)}
        if self._may_ask(0.12, "output"):
            chosen["output"] = JsonOutput(self._schema() if values.chance(0.75) else None)
        # Providers have different levels of effort, and some take no sampling settings beside one.
        self.unusual |= "reasoning_effort" in chosen and not self.route.may_relay
        return Settings(**chosen)

    def _respelled(self, body: Json) -> Json:
        """Use the other spellings that a dialect has for the same request, and Ollama's options."""
        values = self.values
        if self.route.client == "chat":
            if "max_tokens" in body and values.chance(0.4):
                body["max_completion_tokens"] = body.pop("max_tokens")
            if len(body.get("stop", ())) == 1 and values.chance(0.5):
                body["stop"] = body["stop"][0]
            if "stream_options" not in body or values.chance(0.3):
                body["stream_options"] = {"include_usage": values.chance(0.5)}
            body = without(body, "stream_options") if values.chance(0.2) else body
        if self.route.client == "responses":
            if (
                len(body["input"]) == 1
                and isinstance(body["input"][0].get("content"), str)
                and values.chance(0.6)
            ):
                body["input"] = body["input"][0]["content"]
            if not self.upstream.startswith("claude-agent"):
                body |= values.some(0.25, instructions=values.text("System"))
            body |= values.some(0.1, metadata={values.trace("Label"): values.trace("Label")})
        for message in body.get("messages", []) if self.route.client == "chat" else []:
            if message["role"] == "system" and values.chance(0.2):
                message["role"] = "developer"
        is_ollama = self.upstream.startswith("ollama/") and "woollama.config" in self.context.features
        if is_ollama and self.route.client != "messages" and values.chance(0.6):
            more = values.some(0.2, top_k=0, min_p=values.fraction(), temperature=values.fraction())
            body["options"] = {"num_ctx": values.whole_number(), **more}
            self.unusual |= "temperature" in more
        return body

    # The answers

    def answers(self, may_call: list[str], prompt: Prompt, plain: bool) -> list[Answer]:
        values = self.values
        rounds = (
            values.choice([0, 1, 1, 1, 2, 2, 3, MOST_TURNS - 1 - 2 * self.is_executor])
            if self.runs_tools
            else 0
        )
        answers = [self._answer(self._run_calls(plain), prompt, plain) for _ in range(rounds)]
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
