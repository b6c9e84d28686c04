"""Public case ids, such as `CHAT-16/any-legal-framing[chat>chat,crlf]`.

An id is a clause, a name and the case's parameters. It names no file, so a case keeps it when it moves.
"""

from typing import NamedTuple, Self

WIRE = "wire"
"""The name of every wire finding. Its one parameter says what is wrong."""
LIVE = "live-"
"""Starts the name of each case on real backends, which may have an offline twin."""


class CaseId(NamedTuple):
    clause: str
    name: str
    parameters: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        stem, bracket, rest = text.partition("[")
        clause, _, name = stem.partition("/")
        return cls(clause, name, tuple(rest.removesuffix("]").split(",")) if bracket else ())

    @property
    def stem(self) -> str:
        """Return the id without its parameters."""
        return f"{self.clause}/{self.name}" if self.name else self.clause

    def __str__(self) -> str:
        return f"{self.stem}[{','.join(self.parameters)}]" if self.parameters else self.stem


def finding_id(clause: str, detail: str) -> str:
    return str(CaseId(clause, WIRE, (detail,)))


def is_finding(id: str) -> bool:
    return CaseId.parse(id).name == WIRE
