"""Judges a trial's request to a model: who was asked, with which key and settings, and what came back.

A *chain* is the model that the client named, followed by its fallbacks.
"""

from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

from .. import configs
from ..configs import BROKEN, CLOSED, DIALECTS, EMBEDDINGS, IMAGES, RESPONSES, SILENT, STATUSES, Files, Probe
from ..data import Json, without
from ..traces import trace
from . import layers, recipes
from .faults import ANSWERS, FAILURES, MESSAGES, NO_LEAK, SETTINGS, Fault, Faults, unless_equal
from .tables import Provider

_OTHER_STATUSES = {"error 400 in a 200": 400, "error 429 in a 200": 429}
_OF_THE_ADDRESS = {CLOSED: 502, SILENT: 504}


class Failure(NamedTuple):
    status: int
    number: int | None = None
    """The number in the provider's error message, if the provider sent one."""
    is_lost: bool = False
    """Whether nobody knows what the provider did with the request."""


def number_of(model: str, probe: Probe) -> int:
    """Return the number that a failing model puts into its words and headers."""
    return list(probe.fates).index(model) + 1


def answer_of(model: str) -> str:
    return f"Said by {model}."


class Routed:
    """Works out what a config must do with one probe, and compares that with what was seen."""

    def __init__(self, probe: Probe, files: Files, env: Mapping[str, str]) -> None:
        self.probe, self.body, self._files, self._env = probe, probe.body or {}, files, env
        self.recipe = None if probe.recipe is None else files.recipe(probe.recipe)
        self.is_a_pattern = probe.path.startswith("/w1/")

    def provider(self, model: str) -> Provider:
        return Provider(model.partition("/")[0], self._files, self._env)

    def chain(self) -> list[str]:
        """List the models in the order in which they are tried."""
        recipe = {} if self.is_a_pattern and self.body.get("model") else self.recipe
        first = recipe["inferencer"] if recipe else self.body["model"]
        usual = self.provider(first).table.get("fallbacks", {}).get(first.partition("/")[2], [])
        return [first, *(recipe or {}).get("fallbacks", usual)]

    def faults(self, seen: Json) -> Faults:
        if self.probe.recipe is not None and not self.recipe:
            yield from unless_equal(FAILURES, "an unknown recipe is not found", 404, seen["status"])
        elif not self.chain()[0]:
            status = 400 if self.is_a_pattern else 501
            yield from unless_equal(FAILURES, "a pattern without a model is refused", status, seen["status"])
        else:
            for attempt in seen["attempts"]:
                yield from self._attempt(attempt)
            # A dialect or a provider may have no use for a rare setting.
            if self._is_portable() or seen["status"] not in (400, 422):
                yield from self._outcome(seen)

    def _is_portable(self) -> bool:
        return all(
            without(layer, *layers.NOT_SETTINGS).keys() <= layers.PORTABLE
            for model in self.chain()
            for layer in self._layers(model)
        )

    def _layers(self, model: str) -> list[Json]:
        if not self.recipe:
            return [self.body]
        configured = [self.provider(model).table.get("extra_body", {}), self.recipe.get("params", {})]
        if self.is_a_pattern:
            return [*configured, without(self.body, "options"), self.body.get("options") or {}]
        # What a Messages client says about thinking is only a hint.
        hint = {"thinking": self.body.get("thinking")} if self.probe.path == configs.MESSAGES else {}
        return [hint, *configured, without(self.body, *hint)]

    def _attempt(self, attempt: Json) -> Faults:
        provider, body = self.provider(attempt["model"]), attempt["body"]
        yield from unless_equal(
            NO_LEAK, "a provider gets its own key, as its dialects send it", _keys(provider), attempt["keys"]
        )
        owed, allowed = layers.owed_marks(self._layers(attempt["model"]))
        found = layers.marks_in(body)
        if self.probe.path == configs.MESSAGES and "thinking" in self.body:
            # A hint may arrive in any form, or not at all.
            hinted = layers.marks_in(self.body["thinking"])
            owed, found = owed - hinted, found - (set() if hinted - allowed else {"low", "medium", "high"})
        if attempt["dialect"] == "messages" and self.probe.calls_a_tool:
            # The fake's call comes with no thinking, and Anthropic refuses a budget in such a tool loop.
            owed -= layers.budgets_in(self._layers(attempt["model"]))
        if owed - found:
            yield Fault(SETTINGS, "each setting that nobody overrides arrives", sorted(owed), body)
        if found - allowed:
            yield Fault(
                SETTINGS, "a setting that is overridden or not meant for it stays out", sorted(allowed), body
            )
        if self._is_portable() and attempt["dialect"]:
            yield from self._dialect(provider, attempt)
        if self.recipe and attempt["system"] is not None:
            variables = self.body.get("variables") if self.is_a_pattern else None
            prompt = recipes.rendered(self.recipe, variables or {}).strip()
            yield from unless_equal(MESSAGES, "a recipe's prompt is filled in", prompt, attempt["system"])

    def _is_relayed(self, provider: Provider) -> bool:
        return not self.recipe and DIALECTS.get(self.probe.path) in provider.dialects

    def _dialect(self, provider: Provider, attempt: Json) -> Faults:
        usual = "ollama" if "ollama" in provider.dialects else provider.dialects[0]
        expected = [DIALECTS[self.probe.path] if self._is_relayed(provider) else usual]
        if usual == "ollama" and self.probe.path == configs.CHAT and not self.recipe:
            expected = ["chat", "ollama"]
        if attempt["dialect"] not in expected:
            yield Fault(
                SETTINGS,
                "a provider is asked in the dialect that its table calls for",
                expected,
                attempt["dialect"],
            )
        is_built = expected == ["chat"] and not self._is_relayed(provider)
        if is_built and attempt["limit"] and (field := provider.table.get("max_tokens_field")):
            yield from unless_equal(
                SETTINGS, "the token limit has its configured name", field, attempt["limit"]
            )

    def _failure(self, model: str) -> tuple[bool, Failure | None]:
        """Say whether a request for this model reaches the fake, and how it fails."""
        provider, fate = self.provider(model), self.probe.fates.get(model)
        if provider.lacks_its_key or provider.is_for_other_things(model.partition("/")[2], self.probe.path):
            return False, Failure(400)
        if provider.table.get("management_url"):
            return False, Failure(502)  # A trial's only device is on the closed port.
        if status := _OF_THE_ADDRESS.get(provider.address):
            return False, Failure(status, is_lost=provider.address == SILENT)
        if fate and (status := (STATUSES | _OTHER_STATUSES).get(fate)):
            return True, Failure(status, number_of(model, self.probe))
        return True, Failure(502, is_lost=fate in BROKEN) if fate else None

    def _may_be_stored(self, model: str) -> bool:
        is_kept = self._is_relayed(self.provider(model)) and self.body.get("store") is not False
        return self.probe.path == IMAGES or (self.probe.path == RESPONSES and is_kept)

    def _expected(self) -> tuple[list[str], Json]:
        """Follow the chain. Return the models that are reached, and what the client has to get."""
        reached, failures = [], list[Failure]()
        for model in self.chain():
            arrives, failure = self._failure(model)
            reached += [model] * arrives
            if not failure:
                return reached, {"status": 200, "text": answer_of(model)}
            is_passing = failure.status >= 500 or failure.status in (408, 429)
            if self.body.get("stream") and arrives and self.probe.fates[model] == "broken midway":
                return reached, {"failed": True}
            if arrives and self.probe.calls_a_tool:
                status = 424 if is_passing or failure.status == 409 else failure.status
                return reached, {"failed": True} if self.body.get("stream") else _error([failure], status)
            if failure.is_lost and self._may_be_stored(model):
                return reached, _error([failure], failure.status)
            failures.append(failure)
            if len(failures) == 1 and not is_passing:
                break
        first = failures[0]
        has_headers = self.probe.fates.get(self.chain()[0]) in STATUSES and first.number
        pause = str(first.number) if has_headers else None
        return reached, _error(failures, first.status) | {"retry-after": pause, "x-should-retry": None}

    def _outcome(self, seen: Json) -> Faults:
        reached, expected = self._expected()
        asked = [attempt["model"] for attempt in seen["attempts"]]
        # A router may ask one model again by itself.
        if _without_repeats(asked) != _without_repeats(reached) or len(asked) < len(reached):
            yield Fault(
                FAILURES,
                "the models of a chain are tried in order, and no further than is safe",
                reached,
                asked,
            )
        elif "text" in expected:
            shown = {"status": seen["status"], "text": seen.get("text")}
            yield from unless_equal(ANSWERS, "the client gets the first answer of a chain", expected, shown)
            yield from self._request_id(reached[-1], seen["id of"])
        else:
            shown = {key: seen.get(key) for key in expected}
            yield from unless_equal(FAILURES, "the client learns how a chain failed", expected, shown)

    def _request_id(self, model: str, shown: str | None) -> Faults:
        is_relayed = self.probe.path in (EMBEDDINGS, IMAGES) or self._is_relayed(self.provider(model))
        # A chat request to Ollama is translated if /v1 would ignore one of its fields.
        if shown or (is_relayed and "ollama" not in self.provider(model).dialects):
            yield from unless_equal(ANSWERS, "an answer has its own provider's request id", model, shown)


def _keys(provider: Provider) -> Json:
    keys = {"x-api-key": provider.key} if "messages" in provider.dialects else {}
    keys |= {} if provider.dialects == ["messages"] else {"authorization": f"Bearer {provider.key}"}
    return keys if provider.key else {}


def _error(failures: list[Failure], status: int) -> Json:
    quotes = sorted({trace("Complaint", each.number) for each in failures if each.number})
    return {"status": status, "quotes": quotes, "x-should-retry": "false"}


def _without_repeats(models: list[str]) -> list[str]:
    return [model for model, _ in groupby(models)]
