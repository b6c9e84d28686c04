"""Makes a request to a model on one route, with the answers that it gets."""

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
from ...routes.traits import traits_of_prompt
from ..actions import Ask, is_valid
from ..data import Json, without
from ..scripts import ENDINGS, OFFERED, Answer
from . import chat_requests, histories, messages_requests  # noqa: F401
from .answers import AnswerMaker
from .context import Context
from .fields import with_a_mistake, with_rare_parts
from .schemas import may_be_reshaped, nested_schema, object_schema, odd_schema
from .variations import vary

FOCUSES = [
    {"tools", "strict_tools", "tool_choice", "parallel_tool_calls"},
    {"tool_history", "tool_errors", "earlier_reasoning"},
    {"tool_history", "tool_errors", "images", "images_in_results"},
    {"output", "reasoning_effort", "max_tokens", "temperature"},
]
"""Groups of traits that affect each other. Some requests get most of one group, which is rare by chance."""
IN_FOCUS = 0.75
IN_A_DENSE_REQUEST = 0.5
"""The least chance of any trait in a dense request. Such requests soon hold every pair of traits."""
UNDELIVERABLE = 0.15
"""How often a request may have a trait that its route has to refuse."""


class AskMaker(AnswerMaker):
    def __init__(self, context: Context, dialect: str, model: str) -> None:
        super().__init__(context, dialect, model)
        self.focus = self.values.choice(FOCUSES) if self.values.chance(0.4) else set()
        self._is_dense = not self.is_executor and not context.keeps_history and self.values.chance(0.3)
        self._may_be_refused = self.values.chance(UNDELIVERABLE)
        self._is_plain = True
        self.shuns: set[str] = set()
        """Traits that the request must not get."""
        self.needs_tools = False
        self.prompt = Prompt([])
        """The last request that `ask` made, in the neutral form."""

    def _may_ask(self, chance: float, *traits: str) -> bool:
        """Decide whether the prompt gets these traits. Now and then it gets one that has to be refused."""
        wanted = set(traits)
        chance = IN_FOCUS if wanted <= self.focus else max(chance, IN_A_DENSE_REQUEST * self._is_dense)
        chance = 1 if self.needs_tools and wanted == {"tools"} else chance
        if wanted & self.shuns or (self.is_executor and not wanted <= {"images"}):
            return False
        if not (self.values.chance(chance) and self.route.can_ask(wanted) and self._is_claimed(wanted)):
            return False
        if self.route.can_deliver(wanted):
            return True
        # One such trait is enough, since a refusal names only the first.
        is_wanted, self._may_be_refused = self._may_be_refused, False
        self.unusual |= is_wanted
        return is_wanted

    def ask(self, *, history: bool = True, plain: bool = False) -> Ask:
        """Return an action. A plain one has no rare field, no mistake and no quirk."""
        values, dialect = self.values, self.route.client
        plain = self._is_plain = plain or not values.chance(self.context.rarity)
        if plain and self.context.rarity < 1:
            # Only the model will judge this request, and it says little of one with these traits.
            self.shuns = self.shuns | {"earlier_reasoning"}
            self.shuns |= set() if self.context.has("woollama.config") else {"linked_images"}
        may_vary = not (plain or self.is_executor)
        tools = [] if self.runs_tools else self._tools()
        # A router may put a history in order for Anthropic even where it relays the request.
        is_read = not self.route.may_relay or dialect == "messages"
        is_bent = may_vary and history and values.chance(0.3 + 0.25 * self.is_eager if is_read else 0.1)
        self.focus = self.focus | ({"tool_history"} if is_bent else set())
        messages = self._messages(history)
        if is_bent:
            self.unusual = True
            histories.bend(messages, values)
        prompt = self.prompt = Prompt(
            messages, tools, self._settings(tools), stream=values.chance(0.5 + 0.25 * self.is_eager)
        )
        body = self._respelled(without(CLIENT_DIALECTS[dialect].write(prompt), "model", "stream"))
        may_call = [tool.name for tool in tools] if prompt.settings.tool_choice != "none" else []
        answers = self.answers(may_call, prompt, plain)
        if may_vary and (self.is_eager or values.chance(0.3)):
            self.unusual = True
            vary(body, self)
        if not plain and not self.is_eager:
            body = self._with_something_rare(body, answers)
            names = ("cookie", "x-trace", "anthropic-beta", "authorization", "x-api-key")
            own = names if self.context.has("woollama.config") else names[:3]
            self.headers |= {name: values.trace("Header") for name in own if values.chance(0.05)}
        return Ask(
            dialect=dialect,
            model=self.model,
            body=body,
            stream=prompt.stream,
            headers=self.headers,
            answers=answers,
            unusual=self.unusual or not self._suits_both_ends(prompt),
        )

    def _with_something_rare(self, body: Json, answers: list[Answer]) -> Json:
        """Perhaps add parts from the SDK's types, a mistake or a second choice. Adapt the answers to it."""
        values = self.values
        if values.chance(0.2):
            self.unusual = True
            if not self.recipe and not self.is_executor and not answers[-1].fails and values.chance(0.5):
                # Only the provider knows what became of the rare tools.
                answers[-1].calls = [self._call(f"{OFFERED}{n}") for n in range(-1, values.randint(0, 2))]
                answers[-1].style = []
            return with_rare_parts(body, f"{self.route.client} request", values)
        if values.chance(0.08):
            self.unusual = True
            return with_a_mistake(body, values)
        if self.route == Route("chat", "chat") and values.chance(0.25):
            self.unusual = True
            if values.chance(0.4):
                answers[:] = [Answer(text=[values.text("Answer")], fails=values.choice(list(ENDINGS)))]
            # A provider may also ignore `n`.
            answers[-1].other_choice = values.text("Choice") if values.chance(0.7) else ""
            return body | {"n": 2}
        return body

    def _suits_both_ends(self, prompt: Prompt) -> bool:
        """Say whether the services of both dialects would take this prompt, by their fakes' rules."""
        traits, ends = traits_of_prompt(prompt), {self.route.client, self.route.provider}
        if not (self.route.can_ask(traits) and self.route.can_deliver(traits)):
            return False
        if "images_in_results" in traits and not self.route.may_relay:
            # A router may move such an image to a user's message, with a few words of its own.
            return False
        return all(is_valid(end, CLIENT_DIALECTS[end].write(prompt)) for end in ends)

    def _messages(self, history: bool) -> list[Message]:
        values, messages = self.values, []
        if history and values.chance(0.35):
            messages += [Message.of("system", values.text("System")) for _ in range(values.count(1, 2))]
        has_turns = history and ("tool_history" in self.focus or self._is_dense or values.chance(0.4))
        for _ in range(values.count(2, 2 if self._is_dense else 12) if has_turns else 0):
            # After its results, the model may go on by itself.
            goes_on = messages and messages[-1].role == "tool" and values.chance(0.6)
            messages += [*([] if goes_on else [self._user()]), *self._earlier_answer()]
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
        while len(parts) < 4 and self._may_ask(0.15, "images"):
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
            for _ in range(values.count(2, 3 if self._is_dense else 11))
        ]
        results = []
        for call in calls:
            parts: list[Part] = [
                Text(values.text("Result")) for _ in range(values.choice([0, 1, 1, 1, 1, 2]))
            ]
            parts += [self._image()] if self._may_ask(0.15, "images", "images_in_results") else []
            has_failed = self._may_ask(0.3, "tool_errors")
            self.unusual |= has_failed and not parts  # Anthropic refuses that, so a router adds some words.
            results.append(Message("tool", [ToolResult(call.id, parts, has_failed)]))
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
            if not strict and not self._is_plain and values.chance(0.2):
                self.unusual, schema = True, odd_schema(values)
            schema |= (
                {"required": list(schema["properties"]), "additionalProperties": False} if strict else {}
            )
            tools.append(Tool(name, values.text("Tool"), schema, strict))
        return tools

    def _schema(self) -> Json:
        schema = nested_schema(self.values) if self.values.chance(0.25) else object_schema(self.values)
        self.unusual |= may_be_reshaped(schema) and not self.route.may_relay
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
            "reasoning_effort": values.choice(["none", "minimal", "low", "medium", "high", "xhigh", "max"]),
        }
        if tools:
            possible["tool_choice"] = values.choice(["auto", "none", "required", ForcedTool(tools[-1].name)])
        if tools or self.runs_tools:
            possible["parallel_tool_calls"] = values.chance(0.3)
        chosen = {name: value for name, value in possible.items() if self._may_ask(0.25, name)}
        chosen |= {name: value for name, value in rare.items() if self._may_ask(0.08, name)}
        if self._may_ask(0.12, "output"):
            chosen["output"] = JsonOutput(None if self._may_ask(0.25, "json_object") else self._schema())
        # A provider would refuse this setting in a request without tools, and so may a router.
        self.unusual |= bool(self.runs_tools) and "parallel_tool_calls" in chosen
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
        messages = body.get("messages" if self.route.client == "chat" else "input")
        for message in messages if isinstance(messages, list) else []:
            if message.get("role") == "system" and values.chance(0.2):
                message["role"] = "developer"
        is_ollama = self.upstream.startswith("ollama/") and "woollama.config" in self.context.features
        if is_ollama and self.route.client != "messages" and values.chance(0.6):
            more = values.some(0.2, top_k=0, min_p=values.fraction(), temperature=values.fraction())
            body["options"] = {"num_ctx": values.whole_number(), **more}
            self.unusual |= "temperature" in more
            if values.chance(0.25):
                # Some routers take Ollama's options at the top level too.
                self.unusual, body = True, without(body, "options") | body["options"]
        return body
