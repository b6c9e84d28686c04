"""Which cases run."""

import random
from collections.abc import Generator

import msgspec
import pytest

from ..contract import Clause
from ..target.pool import plain
from ..verdict.renamed import Successors
from ..verdict.results import Case, Failure
from .ids import case_id, clause_of
from .plan import PLAN, Inventory


def case_of(id: str, clause: Clause, failure: Failure | None = None, seconds: float = 0) -> Case:
    return Case(id, clause.id, clause.level, clause.area, "failed" if failure else "passed", seconds, failure)


def _batch(item: pytest.Item) -> str:
    """Cases that share a setup stay together, so that only one worker starts its router."""
    if "target" in getattr(item, "fixturenames", ()):
        return item.nodeid
    marker = item.get_closest_marker("configured")
    setup = marker.args[0] if marker else plain
    if callspec := getattr(item, "callspec", None):
        setup = callspec.params.get("setup", setup)
    # Every worker has a plain router anyway.
    return str(item.path) if setup is plain else repr(setup)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    plan = config.stash[PLAN]
    clauses = {case_id(item): clause_of(item) for item in items}
    wanted = {id: position for position, id in enumerate(Successors(clauses).of_all(plan.cases))}
    unclaimed = [
        msgspec.structs.replace(case_of(id, clause), outcome="not_claimed")
        for id, clause in clauses.items()
        if clause.area not in plan.areas
    ]
    named = plan.clauses or plan.cases
    items[:] = [
        item
        for item in items
        if (clause := clause_of(item)).area in plan.areas
        and (not named or clause.id in plan.clauses or case_id(item) in wanted)
    ]
    yield
    # Named cases run in the order given, since a fault may show only after certain others.
    items.sort(key=lambda item: wanted.get(case_id(item), len(wanted)))
    if plan.shuffle is not None:
        random.Random(plan.shuffle).shuffle(items)
    if getattr(config, "workerinput", {}).get("workerid", "gw0") == "gw0":
        batches = {item.nodeid: _batch(item) for item in items}
        draft = plan.inventory_file.with_suffix(".tmp")
        draft.write_bytes(msgspec.json.encode(Inventory(list(clauses), unclaimed, batches)))
        draft.rename(plan.inventory_file)
