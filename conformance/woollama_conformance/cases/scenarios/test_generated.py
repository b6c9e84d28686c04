"""A fixed slice of the oracle's sessions, judged by its model.

Each session is played once, and has one case for each clause that it can break. So a defect fails one case
in each session that meets it, and a known defect hides no other. A reason lists the kinds of fault and holds
none of their values, so it stays the same when other steps change.
"""

import json
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import pytest

from ...contract import CLAUSES
from ...oracle.generate import THEMES, Generator
from ...oracle.model import faults
from ...oracle.play.player import play
from ...oracle.play.stage import set_up, stage_of
from ...oracle.show import lines_of
from ...target import Setup, plain, portable
from .. import clause, configured, needs

SEED = 1


def with_a_store(sandbox):
    return set_up(Generator(SEED, sandbox.launch.claimed).world("rest"), sandbox)


def with_another_config(sandbox):
    claimed = sandbox.launch.claimed
    return set_up(Generator(SEED + 1, claimed).world("" if "extras.responses" in claimed else "mcp"), sandbox)


@portable
def with_servers(sandbox):
    return set_up(Generator(SEED, sandbox.launch.claimed).servers_only(), sandbox)


class Slice(NamedTuple):
    theme: str
    setup: Setup
    scenarios: int
    clauses: list[str]
    restarts: bool = False


ASKING = [faults.MESSAGES, faults.NO_LEAK, faults.SETTINGS, faults.ANSWERS, faults.RELATIONS, faults.SERVES]
ASKING += [faults.FAILURES]
WITH_TOOLS = [*ASKING, faults.TOOLS, faults.LISTS]
WITH_STATE = [*WITH_TOOLS, faults.STATE, faults.RACES]
OF_MCP = [
    faults.NO_LEAK,
    faults.ANSWERS,
    faults.TOOLS,
    faults.LISTS,
    faults.RELATIONS,
    faults.SERVES,
    faults.FAILURES,
]
SLICES = {
    "routes": Slice("routes", plain, 6, ASKING),
    "mcp": Slice("mcp", with_servers, 2, OF_MCP),
    "recipes": Slice("recipes", with_a_store, 5, WITH_TOOLS),
    "lists": Slice("lists", with_a_store, 2, WITH_TOOLS),
    "stores": Slice("conversations", with_a_store, 3, WITH_STATE),
    "executors": Slice("executors", with_a_store, 1, WITH_STATE),
    "conversations": Slice("conversations", with_another_config, 3, WITH_STATE, restarts=True),
    "changes": Slice("changes", with_another_config, 2, WITH_STATE),
}
BY_PROPERTY = {"CHAT-7": faults.MESSAGES, "CHAT-8": faults.SETTINGS}
_found = WeakKeyDictionary()


def filed_under(fault, clauses):
    """Return the clause whose case reports a fault. The properties of routes have clauses of their own."""
    usual = faults.FAILURES if fault.clause.startswith("ERR") else faults.ANSWERS
    own = fault.clause if fault.clause.startswith("SESSION") else BY_PROPERTY.get(fault.clause, usual)
    return own if own in clauses else faults.SERVES


def faults_of(name, sandbox, router):
    """Play a session, once for each router. Return each kind of fault, with the steps that showed it."""
    if name in _found.setdefault(sandbox, {}):
        return _found[sandbox][name]
    part, launch, found, violations = SLICES[name], sandbox.launch, {}, set()
    generator = Generator(
        f"{SEED} {name}", launch.claimed, set(launch.gateway.routes if launch.gateway else ())
    )
    for number in range(part.scenarios):
        steps = generator.scenario(
            stage_of(sandbox).first_world, part.theme, restarts=part.restarts and number == 0
        )
        for at, played in enumerate(play(steps, sandbox, router)):
            violations.update(played.violations)
            for fault in played.faults:
                if CLAUSES[fault.clause].level == "MUST":
                    found.setdefault(fault.words, (fault, steps[: at + 1]))
        if sandbox.stuck:
            break
    sandbox.noticed.update(violations)
    _found[sandbox][name] = found
    return found


def case(name, part, id):
    marks = [clause(id), needs(*THEMES[part.theme].needs), configured(part.setup)]
    return pytest.param((name, id), id=name, marks=marks)


@pytest.mark.parametrize(
    "session", [case(name, part, id) for name, part in SLICES.items() for id in part.clauses]
)
def test_a_generated_session(sandbox, router, session):
    name, id = session
    found = faults_of(name, sandbox, router)
    own = {
        words: each
        for words, each in sorted(found.items())
        if filed_under(each[0], SLICES[name].clauses) == id
    }

    if own:
        fault, steps = next(iter(own.values()))
        shown = partial(json.dumps, ensure_ascii=False, default=sorted)
        raise AssertionError(
            f"the session breaks these rules: {'; '.join(own)}\n"
            f"The first of these called for {shown(fault.expected)}, and got {shown(fault.received)}, in:\n"
            + "\n".join(lines_of(stage_of(sandbox).first_world, steps[-1:]))
            + f"\nIt is step {len(steps)} of its scenario. `diff` shrinks and saves such a fault."
        )
