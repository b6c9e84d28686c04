"""The reference's goals. Each is a share of the CPU time that the cheapest of some other routers needs."""

from collections.abc import Iterator
from typing import NamedTuple

from .results import Results
from .routers import GATEWAYS
from .workloads import ALL

MCP_RATE = 2
"""On MCP the goal is a rate instead: this many times woollamad's."""


class Goal(NamedTuple):
    rivals: tuple[str, ...]
    share: float


def goals_of(workload: str) -> list[Goal]:
    gateways = tuple(GATEWAYS)
    if ALL[workload].is_translated:
        return [Goal(gateways, 1 / 3)]
    if workload in ("chat>chat,whole", "chat>chat,paced"):
        return [Goal(gateways, 1), Goal(("floor",), 1.15)]
    if workload == "chat>chat,history":
        return [Goal(gateways, 1 / 2)]
    return []


def limit(results: Results, workload: str) -> float | None:
    """Return the most CPU milliseconds that the goals allow, or None if no rival was measured."""
    costs = results.costs(workload)

    def limits() -> Iterator[float]:
        for goal in goals_of(workload):
            yield from (costs[rival] * goal.share for rival in goal.rivals if rival in costs)

    return min(limits(), default=None)


def floor(results: Results, workload: str) -> float | None:
    """Return what the bare relay spends on passing on this workload's provider's reply, untranslated."""
    provider, size = ALL[workload].provider, ALL[workload].size
    return results.costs(f"{provider}>{provider},{size}").get("floor")
