"""Decides which cases run."""

import os
import random
from collections.abc import Generator

import msgspec
import pytest

from ..contract import FEATURES, Clause, features_needed
from ..target import Setup, plain
from ..target.setups import needs_of_setup
from ..verdict.renamed import Successors
from ..verdict.results import Case, Failure
from .ids import case_id, clause_of
from .plan import PLAN, Inventory


def case_of(id: str, clause: Clause, failure: Failure | None = None, seconds: float = 0) -> Case:
    return Case(id, clause.id, clause.level, clause.area, "failed" if failure else "passed", seconds, failure)


def setup_of(item: pytest.Item) -> Setup:
    marker = item.get_closest_marker("configured")
    setup: Setup = marker.args[0] if marker else plain
    if callspec := getattr(item, "callspec", None):
        setup = callspec.params.get("setup", setup)
    return setup


def starts_its_own_router(item: pytest.Item) -> bool:
    return "target" in getattr(item, "fixturenames", ())


def needs_of(item: pytest.Item) -> frozenset[str]:
    """Return the features that the case names, and those that its fixtures and its config imply."""
    named = {feature for marker in item.iter_markers("needs") for feature in marker.args}
    if starts_its_own_router(item):
        named.add("process.control")
    named |= needs_of_setup(setup_of(item))
    needed = features_needed(clause_of(item), named)
    if unknown := needed - FEATURES.keys():
        raise pytest.UsageError(f"{item.nodeid} needs {min(unknown)}, which is not in contract/features")
    return needed


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    plan = config.stash[PLAN]
    clauses = {case_id(item): clause_of(item) for item in items}
    needs = {case_id(item): needs_of(item) for item in items}
    claimed = {id for id, clause in clauses.items() if plan.claim.includes(clause.area, needs[id])}
    wanted = {id: position for position, id in enumerate(Successors(clauses).of_all(plan.cases))}
    named = plan.clauses or plan.cases
    selected = {id for id in claimed if not named or id in wanted or clauses[id].id in plan.clauses}
    items[:] = [item for item in items if case_id(item) in selected]
    yield
    # Named cases run in the order given, since a fault may show only after certain others.
    items.sort(key=lambda item: wanted.get(case_id(item), len(wanted)))
    if plan.shuffle is not None:
        random.Random(plan.shuffle).shuffle(items)
    # Every worker finds the same cases, so the first to get here speaks for all.
    if not plan.inventory_file.exists():
        draft = plan.inventory_file.with_suffix(f".{os.getpid()}")
        unclaimed = [
            msgspec.structs.replace(case_of(id, clause), outcome="not_claimed", features=sorted(needs[id]))
            for id, clause in clauses.items()
            if id not in claimed
        ]
        features = {id: sorted(needs[id]) for id in claimed}
        draft.write_bytes(msgspec.json.encode(Inventory(list(clauses), unclaimed, features, len(items))))
        draft.rename(plan.inventory_file)
