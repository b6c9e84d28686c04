"""Makes Responses requests that use the whole dialect, and the answers that they get.

The neutral form cannot say most of this, and a right router may refuse much of it. So these actions are
unusual: the model checks little of them, and the comparison of two routers checks everything.
"""

from collections.abc import Sequence
from typing import Any

from woollama_fixtures.dialects.responses.quirks import REASONING_TEXT, SEVERAL_PARTS

from ..actions import Ask
from ..data import Json
from ..scripts import RESPONSES_QUIRKS, Answer, Call
from .codex_tools import Offered
from .context import Context
from .responses_items import ItemMaker
from .schemas import object_schema
from .talks import OpenCall

_WELL_FORMED = (SEVERAL_PARTS, REASONING_TEXT, "keep-alives", "interleaved items")
"""The quirks that a relay may pass on to its client without breaking the order of events."""
_FOR_OPENAI_ALONE: Json = {
    "prompt": [None, {"id": "pmpt_1"}],
    "max_tool_calls": [None, 0, 3],
    "context_management": [[], [{"type": "compaction"}]],
    "moderation": [None, {"model": "omni-moderation-latest"}],
    "top_logprobs": [0, 2],
    "background": [False, True],
    "include": [[], ["message.output_text.logprobs"]],
    "reasoning": [{"mode": "standard"}, {"mode": "pro"}],
}
"""For each field, a value that asks for nothing, and then those that another provider cannot honour."""


class ResponsesMaker:
    """Makes one request for a model, or for a recipe that has no tools of its own."""

    def __init__(self, context: Context, model: str, daring: float) -> None:
        self._values, self._model, self._daring = context.values, model, daring
        recipe = context.world.recipe(model.removeprefix("woollama/")) or {}
        self._provider = context.world.dialect_of(recipe.get("inferencer", model))
        self._relays = self._provider == "responses" and not recipe
        self.items = ItemMaker(context.values, self._provider, daring)
        self.open_calls: list[tuple[int, str]] = []
        """The calls of the answer, each by its place from the end of the output and the kind of its tool."""

    def ask(self, open_calls: Sequence[OpenCall] = (), turns: int = 0) -> Ask:
        """Answer the open calls, and ask a question after so many turns that the client makes up."""
        values, items, tools = self._values, self.items, self.items.tools
        said = [items.output(call.kind, call.id) for call in values.sample(open_calls, len(open_calls))]
        if not said or values.chance(0.3):
            said += [*items.history(turns), *(items.message("user") for _ in range(values.count(1, 22)))]
        body: Json = {"input": said} | ({"tools": tools.tools()} if values.chance(0.65) else {})
        may_call = list(tools.offered.values())
        if values.chance(0.2 if self._provider == "ollama" else 0.45):
            body["tool_choice"], may_call = tools.choice()
        body |= self._settings()
        stream = values.chance(0.5)
        answer = self._answer(may_call, body.get("tools", []), stream)
        return Ask(
            dialect="responses", model=self._model, body=body, stream=stream, answers=[answer], unusual=True
        )

    def _settings(self) -> Json:
        values = self._values
        settings = values.some(
            0.2,
            instructions=values.choice([values.text("System"), values.text("System"), "", None]),
            parallel_tool_calls=values.chance(0.4),
            max_output_tokens=values.choice([values.whole_number(), None]),
            truncation=values.choice(["auto", "disabled"]),
            metadata=values.choice([{values.trace("Label"): values.trace("Label")}, {}]),
            include=["reasoning.encrypted_content"],
            text=values.some(0.7, format=self._format(), verbosity=values.choice(["low", "high"])),
        )
        settings |= values.some(0.1, temperature=values.choice([0, 1]), top_p=values.choice([0, 1]))
        if values.chance(0.2 * self._daring):
            effort = values.choice(["none", "low", "high", None])
            settings["reasoning"] = values.some(0.7, effort=effort, summary=values.choice(["auto", None]))
        settings |= values.some(
            0.06,
            **{name: values.trace("Field") for name in ("user", "safety_identifier", "prompt_cache_key")},
            client_metadata={"window": values.trace("Field")},
            prompt_cache_retention="24h",
            service_tier="flex",
        )
        if values.chance(0.25):
            name = values.choice(list(_FOR_OPENAI_ALONE))
            harmless, *others = _FOR_OPENAI_ALONE[name]
            settings[name] = values.choice(others) if values.chance(0.3 * self._daring) else harmless
        return settings | (self._in_both_spellings() if not self._relays and values.chance(0.15) else {})

    def _format(self) -> Json:
        values = self._values
        details = values.some(0.5, description=values.text("About"), strict=False)
        schema = {"type": "json_schema", "name": "shape", "schema": object_schema(values), **details}
        plain: list[Json] = [{"type": "text"}, *[{"type": "json_object"}] * (self._provider != "messages")]
        return values.choice([schema, schema, *plain])

    def _in_both_spellings(self) -> Json:
        """Give a setting as chat spells it, and perhaps another value for it as Responses does."""
        values = self._values
        pairs: list[tuple[Json, Json]] = [
            ({"max_tokens": values.whole_number()}, {"max_output_tokens": values.whole_number()}),
            ({"reasoning_effort": "low"}, {"reasoning": {"effort": "high"}}),
            ({"response_format": {"type": "json_object"}}, {"text": {"format": self._format()}}),
        ]
        as_in_chat, own = values.choice(pairs)
        return as_in_chat | (own if values.chance(0.7) else {})

    def _answer(self, may_call: list[Offered], tools: list[Json], stream: bool) -> Answer:
        values = self._values
        called = values.choices(may_call, k=values.choice([0, 1, 1, 2, 3])) if may_call else []
        answer = Answer(calls=[self.items.tools.call(tool) for tool in called])
        self.open_calls = [(place - len(called), tool.kind) for place, tool in enumerate(called)]
        if not called or values.chance(0.5):
            answer.text = [values.text("Answer") for _ in range(values.randint(1, 3))]
        if values.chance(0.5):
            answer.thought = [values.text("Thought") for _ in range(values.randint(1, 2))]
            answer.signature = (
                values.trace("Signature") if self._provider in ("responses", "messages") else None
            )
        if self._provider == "chat" and called and values.chance(0.3):
            answer.calls[0].extra = {
                "extra_content": {"google": {"thought_signature": values.trace("Signature")}}
            }
        if self._relays and {"type": "web_search"} in tools:
            answer.calls.insert(
                0, Call(tool="web_search", arguments='{"action":{"type":"search","query":"q"}}')
            )
        if not called:
            self._vary_the_ending(answer)
        if values.chance(0.1 * self._daring):
            # With calls, the failure comes while the last of them is open.
            answer.fails, answer.complaint = "error event", values.text("Complaint")
            answer.style = values.choice(
                [[], ["failure as an error event"] * (self._provider == "responses")]
            )
        elif self._provider == "responses" and values.chance(0.6):
            quirks = [*_WELL_FORMED, "empty last output"] if self._relays and stream else RESPONSES_QUIRKS
            answer.style = [values.choice(list(quirks))]
        return answer

    def _vary_the_ending(self, answer: Answer) -> None:
        values = self._values
        ending: Any = values.choices(["", "length", "empty", "content_filter", "refusal"], [10, 4, 2, 1, 1])[
            0
        ]
        if ending == "empty":
            answer.text, answer.finish = [""], values.choice(["", "length"])
        elif ending == "refusal" and self._provider in ("chat", "responses"):
            answer.text, answer.refusal = [], values.text("Refusal")
        elif ending == "length" or (ending == "content_filter" and self._provider != "ollama"):
            answer.finish = ending
