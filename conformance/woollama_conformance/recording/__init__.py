"""A real provider's reply as a file: its bytes, cut where they arrived."""

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from .. import files
from .answer import Answer, read

Dialect: TypeAlias = Literal["openai", "ollama"]

SHIPPED = Path(str(resources.files("woollama_golden"))) / "recordings"

# What could be sent again as it stands: no line end, and no word on the framing of other bytes.
_Name: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"\A(?!content-length|transfer-enc)[a-z0-9-]+\Z")]
_Value: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"\A[\t -~]*\Z")]


class Recording(msgspec.Struct, kw_only=True, omit_defaults=True):
    version: Literal[1]
    note: str = ""
    dialect: Dialect
    request: dict[str, Any]
    status: Annotated[int, msgspec.Meta(ge=200, le=599)]
    headers: dict[_Name, _Value]
    chunks: list[str]
    """As `as_text` gives them."""
    broken: bool = False
    """Whether the connection broke after the last chunk."""

    def __post_init__(self) -> None:
        """Refuse now what a case could not read later."""
        read(b"".join(self.writes), failed=self.status >= 300)

    @property
    def writes(self) -> list[bytes]:
        return [chunk.encode(errors="surrogateescape") for chunk in self.chunks]

    @property
    def streamed(self) -> bool:
        return is_streamed(self.dialect, self.request)

    @property
    def answer(self) -> Answer:
        """What it means. One without a finish reason is a failure."""
        return read(b"".join(self.writes), failed=self.status >= 300 or self.broken)


def is_streamed(dialect: Dialect, request: Mapping[str, Any]) -> bool:
    return bool(request.get("stream", dialect == "ollama"))


def as_text(chunks: Iterable[bytes]) -> list[str]:
    """Each byte of a character that a boundary splits becomes a lone surrogate, which JSON can escape."""
    return [chunk.decode(errors="surrogateescape") for chunk in chunks]


def replaced(chunks: Sequence[bytes], replacements: Mapping[bytes, bytes]) -> list[bytes]:
    """Replace what each pattern matches, across boundaries too, and keep the boundaries."""
    whole = b"".join(chunks)
    cells = [whole[at : at + 1] for at in range(len(whole))]
    for pattern, replacement in replacements.items():
        for match in re.finditer(pattern, whole):
            cells[match.start() : match.end()] = [replacement] + [b""] * (len(match[0]) - 1)
    return [b"".join(cells[start:end]) for start, end in pairwise([0, *accumulate(map(len, chunks))])]


def load(folder: Path) -> dict[str, Recording]:
    """Every recording in a folder and below it, by its path there."""
    if not (paths := sorted(folder.rglob("*.json"))):
        raise files.NoVerdict(f"{folder} holds no recording; `woollama-conformance record URL` makes them")
    return {
        path.relative_to(folder).with_suffix("").as_posix(): files.read(path, Recording) for path in paths
    }
