r"""Stores a real provider's reply as a file, with its bytes cut into the chunks in which they arrived.

    {
      "version": 1,
      "dialect": "openai",
      "request": {"model": "m", "messages": [{"role": "user", "content": "hi"}], "stream": true},
      "status": 200,
      "headers": {"content-type": "text/event-stream"},
      "chunks": ["data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"caf\udcc3", "\udca9\"}}]}\n\n"],
      "broken": true
    }

`dialect` is `openai` or `ollama`. Each of `chunks` is one read from the provider, and is replayed as one
write. Where a boundary splits a character, each of its bytes is written as `\udc80` to `\udcff`. `broken`
says that the connection broke after the last chunk. A compressed reply is kept uncompressed.

When a recording is replayed in a recipe, its calls are renamed to a scripted tool. If a router asks for a
stream when the recording is whole, or the reverse, the fake provider rewrites the same answer.
"""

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

# A recorded header must be safe to send again. So it may not hold a line end, or set how the body is framed.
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
    """The body, one entry for each read, in the encoding of `as_text`."""
    broken: bool = False
    """Whether the connection broke after the last chunk."""

    def __post_init__(self) -> None:
        """Refuse a bad recording when it is loaded, so that no case fails on it later."""
        read(b"".join(self.writes), failed=self.status >= 300)

    @property
    def writes(self) -> list[bytes]:
        return [chunk.encode(errors="surrogateescape") for chunk in self.chunks]

    @property
    def streamed(self) -> bool:
        return is_streamed(self.dialect, self.request)

    @property
    def answer(self) -> Answer:
        """Return what the reply means. An answer without a finish reason is a failure."""
        return read(b"".join(self.writes), failed=self.status >= 300 or self.broken)


def is_streamed(dialect: Dialect, request: Mapping[str, Any]) -> bool:
    return bool(request.get("stream", dialect == "ollama"))


def as_text(chunks: Iterable[bytes]) -> list[str]:
    """Decode chunks for a JSON file.

    If a boundary splits a character, each of its bytes becomes a lone surrogate, which JSON can escape.
    """
    return [chunk.decode(errors="surrogateescape") for chunk in chunks]


def replaced(chunks: Sequence[bytes], replacements: Mapping[bytes, bytes]) -> list[bytes]:
    """Replace every match of each pattern, even one that spans chunks, and keep the chunk boundaries."""
    whole = b"".join(chunks)
    cells = [whole[at : at + 1] for at in range(len(whole))]
    for pattern, replacement in replacements.items():
        for match in re.finditer(pattern, whole):
            cells[match.start() : match.end()] = [replacement] + [b""] * (len(match[0]) - 1)
    return [b"".join(cells[start:end]) for start, end in pairwise([0, *accumulate(map(len, chunks))])]


def load(folder: Path) -> dict[str, Recording]:
    """Load every recording in a folder and its subfolders. The keys are their relative paths."""
    if not (paths := sorted(folder.rglob("*.json"))):
        raise files.NoVerdict(f"{folder} holds no recording; `woollama-conformance record URL` makes them")
    return {
        path.relative_to(folder).with_suffix("").as_posix(): files.read(path, Recording) for path in paths
    }
