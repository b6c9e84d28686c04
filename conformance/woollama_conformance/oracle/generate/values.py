"""Makes texts, numbers and JSON. Each is traceable, or else one of the values that programs get wrong."""

import base64
import random
from collections.abc import Sequence
from typing import Any, TypeVar

from ..data import Json
from ..traces import NUMBER_ENDING, trace

T = TypeVar("T")

BEFORE = [" ", "\n", "é日🙂 ", "- ", "/", "data: ", '"', "\t"]
AFTER = [
    " ",
    "\n",
    "\n\n",
    " é日🙂",
    "\r\n",
    " \\n \\",
    ' "x"',
    "\u2028",
    " <b>&amp;",
    " $1 %s {0}",
    " [DONE]",
]
AFTER += [" <think>x</think>", " e\u0301", "\n\ndata: x", " {{other}}", "."]
EDGES: list[Any] = [0, False, "", None, [], {}, True, -1, 0.5, 1e-7, 2**53 - 1]
LONG = 9_000
"""Longer than the usual sizes of a buffer, and short enough for Ollama's smallest context."""


class Values(random.Random):
    """The source of all chance. It uses only Python's own generator, so a seed keeps its meaning."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self._made = 0

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def some(self, probability: float, **members: Any) -> Json:
        """Keep each member with this probability."""
        return {key: value for key, value in members.items() if self.chance(probability)}

    def several(self, choices: Sequence[T], most: int, least: int = 1) -> list[T]:
        return self.sample(choices, min(self.randint(least, most), len(choices)))

    def count(self, usual: int, rare: int) -> int:
        """Return a number from 1 to `usual`, or now and then `rare`."""
        return rare if self.chance(0.04) else self.randint(1, usual)

    def serial(self) -> int:
        self._made += 1
        return self._made

    def skip_to(self, serial: int) -> None:
        self._made = max(self._made, serial)

    def trace(self, kind: str) -> str:
        return trace(kind, self.serial())

    def text(self, kind: str) -> str:
        before = self.choice(BEFORE) if self.chance(0.12) else ""
        return before + self.trace(kind) + (self.choice(AFTER) if self.chance(0.3) else "")

    def long_text(self, kind: str) -> str:
        return f"{self.trace(kind)} {'é word ' * (LONG // 7)}{self.trace(kind)}"

    def fraction(self) -> float:
        return float(f"0.{10 + self.serial() % 89}{NUMBER_ENDING}")

    def whole_number(self) -> int:
        return int(f"{10 + self.serial() % 53}{NUMBER_ENDING}")

    def data(self, kind: str, depth: int = 2) -> Json:
        """Return an object with a traceable member, and perhaps others."""
        names = self.several(["nothing", "é", "snake_case", "camelCase", "type", "self"], 2, least=0)
        others = {name: self._member(kind, depth) for name in names}
        return others | {"word": self.text(kind)}

    def _member(self, kind: str, depth: int) -> Any:
        if depth and self.chance(0.3):
            return self.choice([self.data(kind, depth - 1), [self.text(kind), self.choice(EDGES)]])
        return self.choice(EDGES)

    def base64(self, kind: str) -> str:
        return base64.b64encode(self.trace(kind).encode()).decode()
