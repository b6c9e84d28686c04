"""Works out which features a scenario needs, so that `replay` plays it only on a target that has them."""

from collections.abc import Iterator, Sequence, Set

from .actions import Again, Ask, Change, Contest, Inspect, Mcp, Overlap, Revision, Step, Trial
from .configs import NEEDS
from .mcp import NEEDS as GATEWAY
from .revisions import NEEDS as OF_REVISIONS
from .scenario import World

_OF_AREAS = {"embeddings": "client.embeddings", "images": "client.images", "conversations": "responses.state"}
_OF_CHANGES = {"reload": "extras.hardening", "tool": "mcp.changes", "resource": "mcp.subscriptions"}


def needs_of(world: World, steps: Sequence[Step], claimed: Set[str]) -> list[str]:
    """Return those of the claimed features that the config and the steps use."""
    needs = {feature for step in steps for feature in _of_a_step(step, world)}
    needs |= {f"mcp.upstream.{server.transport}" for server in world.servers.values()}
    needs |= {f"provider.{table['dialect']}" for table in world.providers.values() if "dialect" in table}
    needs |= {"woollama.config"} if world.recipes or world.providers else set()
    needs |= {"pooling", "pooling.waiting", "extras.pooling"} if world.devices else set()
    needs |= {"fallbacks", "woollama.config"} if world.fallbacks else set()
    needs |= GATEWAY if world.upstreams else set()
    return sorted(needs & claimed)


def _of_a_step(step: Step, world: World) -> Iterator[str]:
    match step:
        case Overlap():
            yield from (feature for action in step.actions for feature in _of_a_step(action, world))
        case Ask():
            yield from (f"client.{step.dialect}", f"provider.{world.dialect_of(str(step.model))}")
        case Inspect():
            yield from ("woollama.config", "extras.responses", "extras.hardening")
        case Again():
            yield f"client.{step.way}"
        case Mcp():
            yield from (
                "mcp.tools",
                "mcp.clients",
                f"mcp.{step.client}",
                f"mcp.{step.method.partition('/')[0]}",
            )
            yield from ["mcp.cancellation"] * step.cancels
        case Trial() | Contest():
            yield from NEEDS
        case Revision():
            yield from OF_REVISIONS
        case Change():
            yield _OF_CHANGES.get(step.what, "woollama.config")
    if step.area in _OF_AREAS:
        yield _OF_AREAS[step.area]
