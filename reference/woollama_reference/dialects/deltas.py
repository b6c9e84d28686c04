"""Collects the deltas that a reader finds in one read from the network.

Pieces that arrive in one read become one delta.
"""

from typing import Literal, TypeAlias

from ..lm import CallDelta, ModelDelta, Text

Subject: TypeAlias = Literal["answer", "reasoning", "refusal"] | tuple[str, str]
"""What a piece belongs to: a kind of text, or the arguments of the call with this id and name."""


class Deltas:
    """Joins neighbouring pieces of one subject into one delta.

    Pieces that arrive together would reach the client together anyway. Once joined, they pass through the
    loop and the client's dialect only once. Nothing waits here, since `take` follows every read.
    """

    def __init__(self) -> None:
        self._deltas: list[ModelDelta] = []
        self._subject: Subject = "answer"
        self._pieces: list[str] = []

    def add_piece(self, piece: str, subject: Subject = "answer") -> None:
        if subject != self._subject:
            self._join()
            self._subject = subject
        self._pieces.append(piece)

    def add(self, delta: ModelDelta) -> None:
        self._join()
        self._deltas.append(delta)

    def take(self) -> list[ModelDelta]:
        """Return the deltas that have been added since the last call."""
        self._join()
        deltas, self._deltas = self._deltas, []
        return deltas

    def _join(self) -> None:
        if self._pieces:
            text, subject, self._pieces = "".join(self._pieces), self._subject, []
            delta = Text(text, subject) if isinstance(subject, str) else CallDelta(*subject, text)
            self._deltas.append(delta)
