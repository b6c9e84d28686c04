"""A scenario as plain data. Every default is the dullest value, so a file shows only what matters."""

import json
from collections.abc import Collection
from functools import cache
from typing import Any, Literal, TypeAlias

from msgspec import NODEFAULT, Struct, field
from msgspec.structs import asdict, fields, force_setattr

from ..contract import CLAUSES
from ..verdict.renamed import Successors
from ..wire.sse import strict_json
from .vocabulary import ACTIONS, ASPECTS, FAILURES, HISTORIES, MISTAKES, RESULTS, STYLES, WIRE, Json

Observation: TypeAlias = dict[str, Any]
"""One step's aspects, by name. An aspect that the contract leaves free is absent."""


class Data(Struct, forbid_unknown_fields=True):
    @classmethod
    @cache
    def defaults(cls) -> Json:
        return {
            each.name: each.default if each.default_factory is NODEFAULT else each.default_factory()
            for each in fields(cls)
            if not each.required
        }

    @property
    def parts(self) -> Json:
        """The fields that differ from their defaults."""
        return {
            name: part for name, part in asdict(self).items() if part != self.defaults().get(name, NODEFAULT)
        }


def as_json(value: Any) -> str:
    """msgspec's `omit_defaults` goes by identity, and so keeps a string that merely equals its default."""
    return json.dumps(value, default=lambda data: data.parts, ensure_ascii=False)


def _known(vocabulary: Collection[str], *words: str) -> None:
    for word in words:
        if word not in vocabulary:
            raise ValueError(f"{word!r} is none of: {', '.join(filter(None, vocabulary))}")


class Call(Data):
    tool: str = "box.echo"
    arguments: str = "{}"
    in_pieces: bool = False
    without_id: bool = False

    @property
    def parsed(self) -> Json | None:
        """None if no tool could run on these arguments."""
        try:
            value = strict_json(self.arguments or "{}")
        except ValueError:
            return None
        return value if isinstance(value, dict) else None


class Answer(Data):
    """One turn of the model."""

    text: list[str] = []
    """One delta each. With neither text nor calls, the model says "ok"."""
    thought: str = ""
    calls: list[Call] = []
    finish: str = ""
    style: list[str] = []
    fails: str = ""

    def __post_init__(self) -> None:
        _known(STYLES, *self.style)
        _known(["", *FAILURES], self.fails)

    @property
    def deltas(self) -> list[str]:
        return self.text or ([] if self.calls else ["ok"])


class Step(Data):
    """One request, and what the backends do about it."""

    do: str
    model: str = ""
    stream: bool = False
    usage: bool = False
    """Whether a stream is asked for its token counts."""
    history: list[str] = []
    prompt: str = "hi"
    image: bool = False
    fields: Json = field(default_factory=dict)
    mistake: str = ""
    answers: list[Answer] = []
    call: Call = field(default_factory=Call)
    """For `mcp call`."""
    result: str = ""
    """What every tool gives. By default, its arguments."""
    thread: Literal["first", "second", "keyed"] = "first"
    link: Literal["id", "previous response"] = "id"

    def __post_init__(self) -> None:
        _known(ACTIONS, self.do)
        _known(HISTORIES, *self.history)
        _known(["", *MISTAKES], self.mistake)
        _known(["", *RESULTS], self.result)

    @property
    def area(self) -> str:
        return ACTIONS[self.do][0]

    @property
    def model_id(self) -> str:
        return self.model or ACTIONS[self.do][1]

    @property
    def loops(self) -> bool:
        """Whether the router runs the model's calls itself."""
        return self.model_id.startswith("woollama/")

    @property
    def turns(self) -> list[Answer]:
        """The answers that a correct router gets to hear."""
        answers = [*self.answers, Answer()]
        last = next(
            n for n, answer in enumerate(answers) if answer.fails or not (self.loops and answer.calls)
        )
        return answers[: last + 1]

    @property
    def run_calls(self) -> list[Call]:
        if self.do == "mcp call":
            return [self.call]
        return [call for answer in self.turns[:-1] for call in answer.calls]


Steps: TypeAlias = list[Step]


class Scenario(Data):
    """A saved disagreement, which needs no second router to be played again."""

    version: Literal[1]
    clause: str
    steps: Steps
    expected: list[Observation]
    """For each step, the aspects that are judged and their right values."""

    def __post_init__(self) -> None:
        # A scenario of an earlier release may name a clause that has since been merged into another.
        current = (id for id in Successors([]).of_clause(self.clause) if id in CLAUSES)
        force_setattr(self, "clause", next(current, self.clause))
        if self.clause not in CLAUSES:
            raise ValueError(f"there is no clause {self.clause!r}")
        if not self.steps or ["outcome" in each for each in self.expected] != [True] * len(self.steps):
            raise ValueError("it needs steps, and in `expected` one object with an `outcome` for each")
        _known(ASPECTS, *(name for each in self.expected for name in each if not name.startswith(f"{WIRE} ")))

    def __str__(self) -> str:
        """JSON with a line for each step."""
        steps, expected = (",\n    ".join(map(as_json, rows)) for rows in (self.steps, self.expected))
        head = f'"version": {self.version},\n  "clause": "{self.clause}"'
        return f'{{\n  {head},\n  "steps": [\n    {steps}\n  ],\n  "expected": [\n    {expected}\n  ]\n}}\n'
