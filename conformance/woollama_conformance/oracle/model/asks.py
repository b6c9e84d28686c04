"""Judges a request to a model: what the provider got, and what the client got back."""

import re
from dataclasses import replace

from woollama_fixtures.prompts import JsonOutput, Message, Prompt, Settings, ToolResult
from woollama_fixtures.provider import endpoint_of
from woollama_fixtures.turns import name_among

from ...client import refusals
from ...dialects import CLIENT_DIALECTS
from ...routes import Route, Trip, properties
from ...routes.traits import traits_of_prompt
from ...wire.sse import json_or_text
from ..actions import Ask, prompt_of
from ..data import Json, at, without
from ..play.events import ANSWER, LEFT, REFUSAL, Event
from ..play.observe import owes_usage
from ..scripts import BAD_REPLY, OFFERED, STATUSES, USUAL_STATUSES, Answer, summed
from ..traces import as_text, kinds_of, numbers_in, traces_in
from . import recipes, tools
from .faults import (
    ANSWERS,
    FAILURES,
    LISTS,
    MESSAGES,
    NO_LEAK,
    SERVES,
    SETTINGS,
    STATE,
    Fault,
    Faults,
    unless_equal,
)
from .state import Link, State
from .transcripts import has_open_calls, squeezed, system_text, transcript

PLAIN_SETTINGS = (
    "temperature",
    "top_p",
    "max_tokens",
    "stop",
    "seed",
    "presence_penalty",
    "frequency_penalty",
)
"""Every dialect that has one of these gives it the same meaning."""
DEFAULTS = {"parallel_tool_calls": True, "tool_choice": "auto"}
OF_THE_REQUEST = (properties.messages_arrive, properties.settings_arrive)


def check(event: Event, state: State) -> Faults:
    assert isinstance(event.action, Ask)
    yield from _Judged(event.action, event, state).faults()


def _needs_a_json_hint(prompt: Prompt) -> bool:
    """Say whether a gateway may add a system text. OpenAI refuses JSON mode unless a message says "JSON"."""
    says_json = any("json" in message.text.lower() for message in prompt.messages)
    return prompt.settings.output == JsonOutput() and not says_json


class _Judged:
    """Judges one `Ask`.

    `faults` first looks for values that leaked from elsewhere. Then it decides from the script how the
    request had to end. If the provider failed, the client must see a failure. If the provider answered, so
    must the router, unless it had a reason to refuse. Only after an answer are the reply and the provider's
    requests checked in detail.
    """

    def __init__(self, action: Ask, event: Event, state: State) -> None:
        self.action, self.event, self.state, world = action, event, state, event.world
        self.link: Link = state.link_of(action)
        self.recipe: Json = world.recipe(action.recipe) or {}
        self.model = recipes.upstream_model(action, world)
        self.provider: Json = world.providers.get(self.model.partition("/")[0], {})
        self.turns = recipes.turns_heard(action, world)
        self.prompt = event.prompt
        self.received = [request.prompt for request in event.requests if request.prompt]
        endpoint = endpoint_of(event.requests[0]) if event.requests else None
        dialect = endpoint.name if endpoint else world.dialect_of(self.model)
        self.route = Route(action.dialect, dialect, bool(action.recipe))
        self.is_executor = self.model.startswith("claude-")

    def faults(self) -> Faults:
        action, event = self.action, self.event
        yield from self._leaks()
        if self.link.is_gone or (action.recipe and not self.recipe):
            if event.ending == ANSWER:
                yield Fault(STATE if self.link.is_gone else LISTS, "a request for what does not exist fails")
        elif event.ending == LEFT or not self.prompt or action.wants_no_answer or self._has_stray_calls():
            return
        elif self.turns[-1].until_shortened:
            yield from self._shortened()
        elif self.turns[-1].until_amended or self.turns[-1].fails == BAD_REPLY:
            return
        elif self.turns[-1].fails and (self.is_executor or len(self.received) >= len(self.turns)):
            yield from self._failure(self.turns[-1])
        elif event.ending != ANSWER:
            if not self._may_fail(self.prompt):
                received = event.reply.summary if event.reply else event.outcome and event.outcome.error
                yield Fault(
                    SERVES, f"a valid request is answered, but ends in {event.ending}", ANSWER, received
                )
        else:
            yield from self._answer(self.prompt)
            yield from self._later_rounds()
            if not self.is_executor and not action.unusual:
                yield from self._requests(self.prompt)
            elif self.is_executor and not action.unusual:
                yield from self._executor(self.prompt)

    def _has_stray_calls(self) -> bool:
        """Say whether the model calls a tool that nobody offered. What a router then does is free."""
        calls = self.turns[-1].calls
        if not (calls and self.action.recipe and self.prompt):
            return False
        # An unusual request may take a tool away again, in a later message.
        offered = {tool.name for each in self.received[:1] for tool in each.functions}
        is_withdrawn = any(call.tool not in offered and not call.tool.startswith(OFFERED) for call in calls)
        return not self.prompt.tools or (self.action.unusual and is_withdrawn)

    def _may_fail(self, prompt: Prompt) -> bool:
        """Say whether a right router may fail this request, although the provider would have answered it."""
        action, event, world = self.action, self.event, self.event.world
        calls = [call for turn in self.turns[:-1] for call in turn.calls]
        lacks_a_tool = not set(self.recipe.get("tools", ())) <= world.tools().keys()
        if action.unusual or action.store_fails or self.link.may_refuse or lacks_a_tool:
            return True
        expected = self._expected(prompt)
        if any(call.parsed is None for call in calls) or has_open_calls(expected.messages):
            return True
        if event.reply and event.ending == REFUSAL:
            refusal, asked = event.reply.body, event.reply.asked
        elif event.exchange and not (event.requests or event.claude_runs):
            # MCP has no status that tells a refusal from a failure.
            refusal, asked = event.exchange.text.encode(), action.body
        else:
            return False
        dialect, traits = CLIENT_DIALECTS[action.dialect], traits_of_prompt(expected)
        names = {name for trait in traits for name in dialect.names_of(trait)}
        names |= {*action.body, *self._configured(), "num_ctx"} - {"messages", "input"}
        return any(refusals.is_named(name, refusal, asked) for name in names)

    def _leaks(self) -> Faults:
        """Check that the provider and the client got no value of another request, recipe or provider."""
        event, world, thread = self.event, self.event.world, self.link.thread
        if not thread.is_known or self.link.is_gone:
            return
        listings = [world.tools().get(tool) for tool in self.recipe.get("tools", ())]
        # An error that is given as text may hide a trace behind JSON's escapes.
        errors = [json_or_text(turn.error) for turn in self.turns if isinstance(turn.error, str)]
        own = as_text([self.action, errors, self.recipe, self.provider, listings])
        allowed = {*traces_in(own), *numbers_in(own), *thread.traces}
        allowed_key = traces_in(world.env.get(self.provider.get("api_key_env", ""), ""))
        for request in event.requests:
            body = as_text(request.body)
            found = {*traces_in(body), *numbers_in(body)} - allowed
            # A router may restore the signed reasoning of an earlier reply that the client sends back.
            found -= set(traces_in(body, "Signature", "Thought")) if self.action.unusual else set()
            shown = sorted(found)
            for name, value in request.headers.items():
                if foreign := set(traces_in(value)) - allowed - {*allowed_key}:
                    found |= foreign
                    shown.append(f"the header {name}: {value}")
            if found:
                yield Fault(NO_LEAK, f"the provider gets no foreign value: {kinds_of(found)}", [], shown)
        for run in event.claude_runs:
            if found := set(traces_in([run.seen, run.arguments, run.env])) - allowed:
                yield Fault(NO_LEAK, f"Claude gets no foreign value: {kinds_of(found)}", [], sorted(found))
        if found := set(traces_in([event.document, event.seen.get("answer")])) - allowed:
            yield Fault(NO_LEAK, f"the client gets no foreign value: {kinds_of(found)}", [], sorted(found))
        if found := {*allowed_key} & {*traces_in([event.document, event.seen.get("reply")])}:
            yield Fault(NO_LEAK, "the client never gets the provider's key", [], sorted(found))

    def _failure(self, last: Answer) -> Faults:
        """Check that the client learns of the provider's failure, and gets the right status."""
        event = self.event
        relays = self.route.may_relay and not self.action.through and last.fails in ("html", "early end")
        if last.error is not None or last.fails_after is not None:
            # The stream may have finished before it failed, and the error may have a shape that few know.
            return
        if event.ending == ANSWER and not relays and "incomplete" not in str(at(event.document, ["status"])):
            yield Fault(FAILURES, f"a provider's failure is no answer: {last.fails}", "a failure", ANSWER)
        if (
            STATUSES.get(last.fails) in USUAL_STATUSES
            and len(self.turns) == 1
            and event.reply
            and not self.is_executor
        ):
            yield from self._property(properties.error_status_arrives, self._trip(STATUSES[last.fails]))

    def _shortened(self) -> Faults:
        """Check that a shortened prompt has lost only old turns, and not the instructions or the question."""
        for later in self.received[1:]:
            whole, short = (
                [system_text(each.messages), traces_in(each.messages[-1].text)]
                for each in (self.received[0], later)
            )
            yield from unless_equal(
                MESSAGES, "a shortened prompt keeps its system texts and its end", whole, short
            )

    def _later_rounds(self) -> Faults:
        """Check that each round of a recipe has the settings of the first. Only `tool_choice` may change."""
        free = ["tool_choice"]
        if self.route.provider == "messages" and not all(turn.signature for turn in self.turns[:-1]):
            # Anthropic refuses to go on thinking after calls that came without a signed thought.
            free.append("reasoning_effort")
        choices = [each.settings.tool_choice for each in self.received]
        if self.route.provider == "messages" and "none" in choices:
            free.append("parallel_tool_calls")  # Anthropic keeps it in `tool_choice`, and not beside "none".
        rounds = [without(each.settings.given(), *free) for each in self.received if each.tools]
        for later in rounds[1:] if self.action.recipe else []:
            yield from unless_equal(SETTINGS, "a later round has the settings of the first", rounds[0], later)

    def _trip(self, provider_status: int | None = None) -> Trip:
        assert self.prompt
        assert self.event.outcome
        # A setting that has its default value may be left out on the way.
        given = {
            name: value for name, value in self.prompt.settings.given().items() if DEFAULTS.get(name) != value
        }
        prompt = replace(self.prompt, settings=Settings(**given), stream=self.action.stream)
        turn = summed(self.turns)
        received = self.received[:1] or [prompt] * self.is_executor
        return Trip(self.route, prompt, turn, self.event.outcome, received, provider_status)

    def _property(self, holding: properties.Property, trip: Trip) -> Faults:
        """Check one of the properties that the written cases use, and turn its failure into a fault."""
        try:
            if holding.applies(trip):
                holding(trip)
        except AssertionError as error:
            # A property says "expected WORDS: VALUE, received VALUE".
            wanted, _, received = str(error).removeprefix("expected ").partition(", received ")
            words = re.split(r"\n|: |[\[{\"]", wanted)[0].strip()
            yield Fault(
                holding.clause,
                f"the contract expects {words}",
                wanted.removeprefix(words).lstrip(": "),
                received,
            )

    def _answer(self, prompt: Prompt) -> Faults:
        """Check what the client got against the turns of the script."""
        action, outcome, last = self.action, self.event.outcome, self.turns[-1]
        assert outcome
        if last.fails:
            yield Fault(ANSWERS, "a run goes on until the model stops calling tools", len(self.turns))
            return
        if self.is_executor or len(self.turns) > 1 or action.through == "mcp" or action.unusual:
            # What the model said on its way to the answer may be shown or not, and joined in any way.
            said = [squeezed("".join(turn.deltas)) for turn in self.turns]
            right, shown = (said[-1], "".join(said)), squeezed(outcome.text)
            # MCP has no finish reason, so `chat` may say in words that the answer was cut short.
            has_a_note = action.through == "mcp" and last.finish and shown.startswith(right)
            # Whether a model that has no text says "ok" depends on the tools that it was offered.
            is_known = last.text or not last.calls
            is_mixed = properties.shows_reasoning_as_text(summed(self.turns), outcome)
            if is_known and not (last.refusal or has_a_note or is_mixed) and shown not in right:
                yield Fault(
                    ANSWERS, "the client gets the model's text, once", "".join(last.deltas), outcome.text
                )
        if self.is_executor or action.through == "mcp" or action.unusual:
            return
        # The properties of a request know nothing of recipes, histories, or results whose texts are joined.
        is_joined = any(isinstance(part, ToolResult) and len(part.parts) != 1 for _, part in prompt.parts)
        is_direct = not (action.recipe or action.is_linked or is_joined) and self._is_carried(prompt)
        skipped = set() if is_direct else {*OF_THE_REQUEST}
        if _needs_a_json_hint(prompt):
            skipped.add(properties.messages_arrive)
        if len(self.turns) > 1:
            skipped |= {properties.text_arrives, properties.reasoning_arrives, properties.refusal_arrives}
        if not owes_usage(action) or not self._is_claimed("usage"):
            skipped.add(properties.usage_arrives)
        trip = self._trip()
        for holding in properties.PROPERTIES:
            if holding not in skipped:
                yield from self._property(holding, trip)

    def _is_claimed(self, trait: str) -> bool:
        return not self.state.has_woollama_config or self.route.extra_features({trait}) <= self.state.claimed

    def _is_carried(self, prompt: Prompt) -> bool:
        return self.route.can_deliver(traits_of_prompt(prompt))

    def _configured(self) -> Json:
        """Return the settings that the config gives. A provider's `extra_body` counts only for recipes."""
        return {**self.provider.get("extra_body", {}), **self.recipe.get("params", {})} if self.recipe else {}

    def _expected(self, prompt: Prompt) -> Prompt:
        """Return what the model has to be given first: the recipe's prompt, the history and the request."""
        system = Message.of("system", recipes.rendered(self.recipe, self.action.variables))
        configured = prompt_of("chat", {"messages": [], **self._configured()})
        settings = (configured.settings.given() if configured else {}) | prompt.settings.given()
        messages = [system, *self.link.thread.messages, *prompt.messages]
        return replace(prompt, messages=messages, settings=Settings(**settings))

    def _requests(self, prompt: Prompt) -> Faults:
        """Check the settings, messages and tools of each request that the provider got."""
        yield from unless_equal(
            MESSAGES, "the model is asked once for each turn", len(self.turns), len(self.received)
        )
        expected = self._expected(prompt)
        is_known = self.link.thread.is_known and not has_open_calls(expected.messages)
        for number, received in enumerate(self.received[: len(self.turns)]):
            yield from self._settings(expected, received)
            if is_known and self._is_carried(replace(expected, settings=Settings())):
                yield from self._messages(expected, received, self.turns[:number])
        if self.recipe.get("tools") and self.received:
            yield from self._offered_tools(self.received[0])

    def _settings(self, expected: Prompt, received: Prompt) -> Faults:
        if self.state.has_woollama_config:
            yield from unless_equal(
                SETTINGS,
                "the provider gets its own name for the model",
                self.model.partition("/")[2],
                received.model,
            )
        layers = [self.provider.get("extra_body", {}), self.recipe.get("params", {})] * bool(self.recipe)
        options = {k: v for layer in [*layers, self.action.body] for k, v in layer.get("options", {}).items()}
        given = received.settings.given()
        for name, value in expected.settings.given().items():
            # Which of a setting and Ollama's option of the same meaning wins is left to the comparison.
            is_contested = name in options or (name == "max_tokens" and "num_predict" in options)
            is_owed = name in PLAIN_SETTINGS and self.route.can_deliver({name}) and not is_contested
            if is_owed and not properties.is_same_setting(value, given.get(name)):
                yield Fault(SETTINGS, f"the model gets the {name} that counts", value, given.get(name))
        if self.route.provider == "ollama" and "num_ctx" in options:
            context = at(dict(received.native), ["ollama", "options", "num_ctx"])
            yield from unless_equal(
                SETTINGS, "the model gets the num_ctx that counts", options["num_ctx"], context
            )

    def _messages(self, expected: Prompt, received: Prompt, earlier: list[Answer]) -> Faults:
        texts = [squeezed(message.text) for message in expected.messages if message.role == "system"]
        shown = system_text(received.messages)
        has_more = len(shown) != len("".join(texts)) and not _needs_a_json_hint(expected)
        if has_more or not all(text in shown for text in texts):
            yield Fault(MESSAGES, "the model gets each system text once", texts, shown)
        before, rounds = tools.split_at_the_run(received.messages, earlier)
        unanswered = {message.text for message in self.link.thread.unanswered}
        answered = [message for message in before if message.text not in unanswered]
        if transcript(expected.messages) not in (transcript(before), transcript(answered)):
            what = "the history and the new input" if self.link.thread.messages else "the client's messages"
            yield Fault(
                MESSAGES,
                f"the model gets {what}, once and in order",
                transcript(expected.messages),
                transcript(before),
            )
        yield from tools.check_rounds(rounds, earlier, self.action, self.event.world)

    def _offered_tools(self, received: Prompt) -> Faults:
        listings = self.event.world.tools()
        offered = {tool.name: tool.description for tool in received.functions}
        wanted = [tool for tool in dict.fromkeys(self.recipe["tools"]) if tool in listings]
        expected = {tool: traces_in(listings[tool].get("description", "")) for tool in wanted}
        shown = {
            tool: traces_in(offered.pop(name_among(tool, offered), "Missing_0_") or "") for tool in wanted
        }
        yield from unless_equal(
            SETTINGS, "the model is offered the recipe's tools as they are now", expected, shown | offered
        )

    def _executor(self, prompt: Prompt) -> Faults:
        """Check that an executor gets each user message. Only traces are compared, as the layout is free."""
        event, expected = self.event, self._expected(prompt)
        if event.claude_runs:
            wanted = [each for message in expected.messages for each in traces_in(message.text, "User")]
            shown = traces_in(event.claude_runs[-1].seen, "User")
        else:
            wanted = [each for message in prompt.messages for each in traces_in(message.text, "User")]
            shown = [
                each
                for request in event.agent_requests
                if request.path.endswith("/events")
                for each in traces_in(request.body, "User")
            ]
        optional = {each for message in self.link.thread.unanswered for each in traces_in(message.text)}
        if self.link.thread.is_known:
            yield from unless_equal(
                MESSAGES,
                "the executor gets each user message, once and in order",
                wanted,
                [each for each in shown if each not in optional],
            )
