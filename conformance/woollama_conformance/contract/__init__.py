"""The contract as data: clauses, the areas that hold them, and the profiles that claim areas."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec

Level: TypeAlias = Literal["MUST", "SHOULD"]

PROFILES = ("gateway", "woollama", "all")
"""Each includes those before it."""
DEFAULT_PROFILE = "woollama"


class Area(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    profile: str


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    url: str = ""


class Clause(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    level: Level
    area: str
    text: str
    source: str
    section: str = ""

    @property
    def citation(self) -> str:
        source = SOURCES[self.source]
        return ", ".join(filter(None, [source.title, self.section, source.url]))


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def _clauses() -> dict[str, Clause]:
    files = (_HERE / "clauses").glob("*.toml")
    found = [
        msgspec.convert({"id": id, **body}, Clause) for file in files for id, body in _read(file).items()
    ]
    order = list(AREAS)
    found.sort(key=lambda c: (order.index(c.area), c.id.rpartition("-")[0], int(c.id.rpartition("-")[2])))
    return {clause.id: clause for clause in found}


_HERE = Path(__file__).parent
AREAS = msgspec.convert(_read(_HERE / "areas.toml"), dict[str, Area])
SOURCES = msgspec.convert(_read(_HERE / "sources.toml"), dict[str, Source])
CLAUSES = _clauses()


def claimed_areas(profiles: Iterable[str]) -> set[str]:
    """An area's name works as a profile too."""
    chosen = set(profiles)
    return {
        name
        for name, area in AREAS.items()
        if name in chosen or chosen.intersection(PROFILES[PROFILES.index(area.profile) :])
    }
