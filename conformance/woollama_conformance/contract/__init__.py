"""The contract as data: clauses, the areas that hold them, the features that they need, and profiles."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec

Level: TypeAlias = Literal["MUST", "SHOULD"]

DEFAULT_PROFILE = "woollama"
CLIENT_SIDES = ("client.", "mcp.")
"""Features with these prefixes say how a case reaches the gateway."""


class Feature(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Something that a gateway may or may not have. A case runs only on targets with all that it needs."""

    title: str
    profile: str | None = None
    """The narrowest profile that claims it. Without one, it is claimed only by its own name."""


class Profile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    includes: tuple[str, ...] = ()
    features: tuple[str, ...] = ()


class Area(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A heading for clauses. areas.toml explains the fields."""

    title: str
    needs: tuple[str, ...] = ()
    default: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    covers: str | None = None

    @property
    def profile(self) -> str:
        """Name the narrowest profile that claims the area."""
        needed = {*self.needs, *self.default, *self.optional}
        return next((name for name in PROFILES if needed <= features_of(name)), "all")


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
    needs: tuple[str, ...] = ()
    """The features that all its cases need, beside those of its area."""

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
FEATURES = {
    name: feature
    for file in sorted((_HERE / "features").glob("*.toml"))
    for name, feature in msgspec.convert(_read(file), dict[str, Feature]).items()
}
PROFILES = msgspec.convert(_read(_HERE / "profiles.toml"), dict[str, Profile])
AREAS = msgspec.convert(_read(_HERE / "areas.toml"), dict[str, Area])
SOURCES = msgspec.convert(_read(_HERE / "sources.toml"), dict[str, Source])
CLAUSES = _clauses()


@cache
def features_of(profile: str) -> frozenset[str]:
    own = [name for name, feature in FEATURES.items() if feature.profile == profile]
    return frozenset(own).union(PROFILES[profile].features, *map(features_of, PROFILES[profile].includes))


def features_needed(clause: Clause, named: Iterable[str] = ()) -> frozenset[str]:
    """Return all that a case needs: what the case itself names, and what its clause and area add."""
    area, own = AREAS[clause.area], {*clause.needs, *named}
    names_its_route = any(feature.startswith(CLIENT_SIDES) for feature in own)
    return frozenset(own).union(area.needs, () if names_its_route else area.default)


def claimed_areas(profiles: Iterable[str]) -> set[str]:
    """Return the areas that these profiles claim as a whole. An area's name works as a profile too."""
    chosen = set(profiles)
    features = frozenset[str]().union(*map(features_of, chosen & PROFILES.keys()))
    return {
        name for name, area in AREAS.items() if name in chosen or {*area.needs, *area.default} <= features
    }
