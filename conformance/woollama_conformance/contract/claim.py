"""Defines what a run demands of its target: the profiles, areas and features that the user named."""

from collections.abc import Iterable, Set
from typing import Self

import msgspec

from . import AREAS, PROFILES, features_of

DIALECTS = ("chat", "responses", "messages", "ollama")


class Claim(msgspec.Struct, frozen=True):
    features: frozenset[str] = frozenset()
    """Claimed in every area."""
    areas: dict[str, frozenset[str]] = {}
    """For each area that was named, the features that are claimed for its cases alone."""
    routes: frozenset[str] = frozenset()
    """The pairs of dialects that work together, such as `responses>chat`. If empty, all do."""

    @classmethod
    def of(
        cls, profiles: Iterable[str], features: Iterable[str] = (), offered: Set[str] | None = None
    ) -> Self:
        """Build a claim from the names of profiles or areas, and of single features.

        `offered` is what the target says that it has, if it says so. Nothing beyond that is claimed.
        """
        names = list(profiles)
        claimed = frozenset(features).union(*(features_of(name) for name in names if name in PROFILES))
        areas = [name for name in names if name not in PROFILES]
        if offered is not None:
            return cls(claimed & offered, dict.fromkeys(areas, frozenset(offered)))
        return cls(claimed, {name: features_of(AREAS[name].profile) | {*AREAS[name].needs} for name in areas})

    def features_for(self, area: str, needs: Set[str]) -> frozenset[str]:
        """Return the features that are claimed for a case of this area with these needs."""
        about_it = [
            features for name, features in self.areas.items() if name == area or AREAS[name].covers in needs
        ]
        return self.features.union(*about_it)

    def lacks(self, area: str, needs: Set[str]) -> list[str]:
        """Return the features, or else the routes, that a case needs and that are not claimed."""
        routes = [
            f"{client}>{provider}"
            for client in DIALECTS
            for provider in DIALECTS
            if self.routes and {f"client.{client}", f"provider.{provider}"} <= needs
        ]
        return sorted(needs - self.features_for(area, needs) or set(routes) - self.routes)

    def includes(self, area: str, needs: Set[str]) -> bool:
        return not self.lacks(area, needs)
