"""Scenarios in which the contract fixes the result, drawn by Hypothesis."""

import operator
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, count, zip_longest
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

from .scenario import Answer, Call, Step, Steps
from .vocabulary import FAILURES, FRAMINGS, HISTORIES, MISTAKES, ODDITIES, RESULTS, ROOMY, SLOPPY_CALLS, Json

T = TypeVar("T")
BATCH = 100

# Hypothesis mixes the literals of whatever code is loaded into `text()`, so a seed would not fix it.
TEXTS = [
    *("a", "", " b ", "\n\n", "\r\n", "é日", "🙂", "e\u0301", "\u2028", "\x85", "\ufeff", "\x00\x1b[0m"),
    *('"\\', "[DONE]", "\ndata: x\n\n", '{"error": "no"}', "{{x}}", "<think>"),
]
ARGUMENTS = [
    *("{}", '{"n": 1}', '{"n": null}', ' { "n" : 0.5 } ', '{"a": [null, {"b": false}]}'),
    *('{"s": "é🙂"}', '{"s": "\\ud83d\\ude42\\n"}', '{"s": "}{"}'),
]
ODD_ARGUMENTS = ["", '{"n": 1', "[1]"]
SAMPLING: Json = {"temperature": 0, "top_p": 0.5}
CHAT_FIELDS = SAMPLING | {
    "max_tokens": 5,
    "seed": 0,
    "stop": "END",
    "presence_penalty": 1,
    "response_format": {"type": "json_object"},
}
NATIVE_FIELDS = CHAT_FIELDS | {"keep_alive": 0, "think": False}
RESPONSE_FIELDS = SAMPLING | {"max_output_tokens": 16, "instructions": "Rhyme."}
EVENT_STYLES = [*FRAMINGS, *ODDITIES]
LINE_STYLES = ["crlf", "escapes", "one write", "cut in characters", "cut at line ends", "crowded finish"]


def seldom(usual: T, others: Collection[T], one_in: int = 4) -> st.SearchStrategy[T]:
    """One draw, since draws are most of what generating costs."""
    return st.sampled_from([usual] * (len(others) * (one_in - 1)) + list(others))


def some(values: Collection[T], most: int = 2) -> st.SearchStrategy[list[T]]:
    return st.just([]) | st.lists(st.sampled_from(list(values)), max_size=most, unique_by=repr)


def only(strategy: st.SearchStrategy[T]) -> st.SearchStrategy[list[T]]:
    return strategy.map(lambda one: [one])


def calls(tools: Sequence[str], arguments: Sequence[str], **parts: Any) -> st.SearchStrategy[Call]:
    return st.builds(
        Call, st.sampled_from(tools), st.sampled_from(arguments), in_pieces=st.booleans(), **parts
    )


def answers(
    styles: Collection[str], finishes: Sequence[str], call: st.SearchStrategy[Call] | None = None
) -> st.SearchStrategy[Answer]:
    return st.builds(
        Answer,
        text=st.lists(st.sampled_from(TEXTS), max_size=3),
        thought=seldom("", ["hm"], 8),
        calls=st.just([]) if call is None else st.lists(call, min_size=1, max_size=3),
        finish=seldom("", finishes),
        style=some(styles),
        fails=seldom("", FAILURES, 5 if call is None else 12),
    ).filter(_legible)


def _legible(answer: Answer) -> bool:
    """Without an index, only their order and their ids tell calls apart."""
    muddled = "interleaved calls" in answer.style or any(call.without_id for call in answer.calls)
    return not muddled or {"no index", "index zero"}.isdisjoint(answer.style)


PROMPT = seldom("hi", [text for text in TEXTS if text.strip()])
RESULT = seldom("", RESULTS, 2)
CLIENTS_CALL = calls(["f"], ARGUMENTS)
ROUTERS_CALL = calls(
    ["box.echo"] * 4 + ["box.ping", "box.secret"],
    ARGUMENTS + ODD_ARGUMENTS,
    without_id=seldom(False, [True], 8),
)
PLAIN = only(answers(EVENT_STYLES, ["length", "content_filter"]))
NATIVE = only(answers(LINE_STYLES, ["length"]))
# Not `stop`, which a relay may pass on or put right.
CALLING = only(answers(EVENT_STYLES, ["tool_calls"], CLIENTS_CALL))
NATIVE_CALLING = only(answers(LINE_STYLES, ["tool_calls"], CLIENTS_CALL))
LOOPING = st.builds(
    operator.add, st.lists(answers([*EVENT_STYLES, *SLOPPY_CALLS], ["stop"], ROUTERS_CALL), max_size=2), PLAIN
)


def request(do: str, fields: Json, always: Json | None = None, **parts: Any) -> st.SearchStrategy[Step]:
    usual = {
        "stream": st.booleans(),
        "usage": seldom(False, [True]),
        "history": some(HISTORIES),
        "prompt": PROMPT,
        "image": seldom(False, [True], 10),
        "fields": some(fields.items()).map(lambda chosen: dict(chosen) | (always or {})),
        "mistake": seldom("", MISTAKES, 25),
    }
    return st.builds(Step, st.just(do), **usual | parts)


def conversations(streams: bool) -> st.SearchStrategy[Steps]:
    thread = seldom("first", ["second", "keyed"], 2)
    turn = st.builds(
        Step,
        st.just("turn"),
        stream=seldom(False, [streams]),
        prompt=PROMPT,
        answers=st.just([]) | PLAIN,
        thread=thread,
        link=seldom("id", ["previous response"], 2),
    )
    other = st.builds(Step, st.sampled_from(["items", "create", "delete"]), thread=thread)
    return st.lists(turn | other, min_size=2, max_size=5)


def scenarios(areas: Collection[str]) -> list[st.SearchStrategy[Steps]]:
    """One strategy for each claimed surface."""
    native = request("ollama", NATIVE_FIELDS, answers=NATIVE, history=some(["system", "exchange"]))
    if "ollama-extras" in areas:
        native |= request("ollama", NATIVE_FIELDS, answers=NATIVE | NATIVE_CALLING)
    responses = st.one_of(
        request("respond", RESPONSE_FIELDS, model=seldom("", ["fake/m"]), answers=PLAIN | CALLING),
        request("respond", RESPONSE_FIELDS, model=st.just("woollama/handy"), answers=LOOPING),
        request("respond", RESPONSE_FIELDS, ROOMY, answers=NATIVE),
    )
    proxied = st.builds(Step, st.just("mcp call"), call=calls(["box.echo"], ARGUMENTS), result=RESULT)
    mcp_chat = st.builds(Step, st.just("mcp chat"), history=some(HISTORIES), prompt=PROMPT, answers=LOOPING)
    surfaces = {
        "chat": only(request("chat", CHAT_FIELDS, answers=PLAIN | CALLING)),
        "ollama": only(native),
        "recipes": only(request("recipe", CHAT_FIELDS, answers=LOOPING, result=RESULT)),
        "responses": only(responses),
        "conversations": conversations(streams="responses-extras" in areas),
        "mcp": only(proxied | mcp_chat),
    }
    return [strategy for area, strategy in surfaces.items() if area in areas]


def generate(areas: Collection[str], first_seed: int) -> Iterator[Steps]:
    """Distinct scenarios without end, the surfaces in turn. No router's behaviour has a say in them."""
    strategies, seen = scenarios(areas), set()
    for number in count() if strategies else ():
        batches = [_batch(strategy, f"{first_seed}/{number}") for strategy in strategies]
        for steps in filter(None, chain(*zip_longest(*batches))):
            if (mark := hash(repr(steps))) not in seen:
                seen.add(mark)
                yield steps


def _batch(strategy: st.SearchStrategy[Steps], batch_seed: str) -> list[Steps]:
    drawn: list[Steps] = []

    @seed(batch_seed)
    @settings(
        settings.get_profile("default"),
        max_examples=BATCH,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(strategy)
    def draw(steps: Steps) -> None:
        drawn.append(steps)

    # Hypothesis would leave its caches in the user's folder.
    with TemporaryDirectory() as caches:
        set_hypothesis_home_dir(caches)
        draw()
        set_hypothesis_home_dir(None)
    return drawn
