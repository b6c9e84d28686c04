"""A fixed slice of the oracle's sessions, judged by its model.

Each session is played once, and has one case for each clause that it can break. So a defect fails one case
in each session that meets it, and a known defect hides no other. A reason lists the kinds of fault and holds
none of their values, so it stays the same when other steps change.
"""

import json
from functools import partial
from typing import NamedTuple

import pytest
from msgspec.structs import replace

from ...contract import CLAUSES
from ...oracle.generate import THEMES, Generator
from ...oracle.generate.values import Values
from ...oracle.mcp.data import Connect, Restart
from ...oracle.mcp.worlds import world as gateway_world
from ...oracle.model import faults
from ...oracle.play.events import HANG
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
    # Pages have written cases. A gateway that reads only the first would get no further in this session.
    world = Generator(SEED, sandbox.launch.claimed).servers_only()
    servers = {name: replace(server, page_size=None) for name, server in world.servers.items()}
    return set_up(replace(world, servers=servers), sandbox)


def as_a_whole_gateway(sandbox):
    return set_up(gateway_world(Values(str(SEED))), sandbox)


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
    "gateway": Slice("gateway", as_a_whole_gateway, 6, [each for each in OF_MCP if each != faults.RELATIONS]),
    "recipes": Slice("recipes", with_a_store, 5, WITH_TOOLS),
    "lists": Slice("lists", with_a_store, 2, WITH_TOOLS),
    "pooling": Slice("pooling", with_a_store, 1, ASKING),
    "fallbacks": Slice("fallbacks", with_a_store, 1, ASKING),
    "stores": Slice("conversations", with_a_store, 3, WITH_STATE),
    "races": Slice("races", with_a_store, 3, WITH_STATE),
    "executors": Slice("executors", with_a_store, 1, WITH_STATE),
    "agents": Slice("agents", with_a_store, 1, WITH_STATE),
    "conversations": Slice("conversations", with_another_config, 3, WITH_STATE, restarts=True),
    "changes": Slice("changes", with_another_config, 2, WITH_STATE),
}
BY_PROPERTY = {"CHAT-7": faults.MESSAGES, "CHAT-8": faults.SETTINGS, "STATE-16": faults.NO_LEAK}
_found = {}


def filed_under(fault, clauses):
    """Return the clause whose case reports a fault. The properties of routes have clauses of their own."""
    usual = faults.FAILURES if fault.clause.startswith("ERR") else faults.ANSWERS
    own = fault.clause if fault.clause.startswith("SESSION") else BY_PROPERTY.get(fault.clause, usual)
    return own if own in clauses else faults.SERVES


def rule_of(fault):
    """Name a fault in a reason. The words of a route's property come from its assertion, and may change."""
    return fault.words if fault.clause.startswith("SESSION") else fault.clause


def faults_of(name, sandbox, router):
    """Play a session, once in a run.

    Return each kind of fault with the steps up to it and the traffic of the last of them. Also return whether
    any step reached a backend.
    """
    if (key := (sandbox.launch.scratch, name)) in _found:
        return _found[key]
    part, launch, found, violations = SLICES[name], sandbox.launch, {}, {}
    was_served = False
    routes = set(launch.gateway.routes if launch.gateway else ())
    generator = Generator(f"{SEED} {name}", launch.claimed, routes, rarity=0.5)
    generator.keep_apart(list(SLICES).index(name))
    for number in range(part.scenarios):
        steps = generator.scenario(
            stage_of(sandbox).first_world, part.theme, restarts=part.restarts and number == 0
        )
        for at, played in enumerate(play(steps, sandbox, router)):
            violations = dict.fromkeys(played.violations, played.traffic) | violations
            was_served |= played.reached_a_backend
            for fault in played.faults:
                if CLAUSES[fault.clause].level == "MUST":
                    found.setdefault(rule_of(fault), (fault, steps[: at + 1], played.traffic))
        if sandbox.stuck:
            break
    sandbox.earlier_violations = violations
    _found[key] = found, was_served
    return _found[key]


def report(name, id, sandbox, router):
    """Raise the faults of one session that belong to one clause."""
    (found, was_served), clauses = faults_of(name, sandbox, router), SLICES[name].clauses
    own = {words: each for words, each in sorted(found.items()) if filed_under(each[0], clauses) == id}
    if not own:
        # A router that serves nothing breaks few rules, which is no evidence that it keeps them.
        assert was_served, "some request of the session reaches a backend"
        return
    fault, steps, traffic = next(iter(own.values()))
    # The report shows the journal, which by now holds only the session's last step.
    sandbox.journal.entries = list(traffic)
    shown = partial(json.dumps, ensure_ascii=False, default=sorted)
    values = f"It called for {shown(fault.expected)}, and got {shown(fault.received)}, in:"
    lines = [
        f"the session breaks these rules: {'; '.join(own)}",
        *([f"The first of these is: {fault.words}."] if len(own) > 1 else []),
        *(["That is, a client got no complete reply within --timeout."] if HANG in fault.words else []),
        "It happened in:" if fault.expected is fault.received is None else values,
        *lines_of(stage_of(sandbox).first_world, steps[-1:]),
        f"That is step {len(steps)} of its scenario. To shrink and save such a fault, give the same target",
        "to `woollama-conformance diff`.",
    ]
    raise AssertionError("\n".join(lines))


def in_each_session(id):
    """Return the case of a clause, with a parameter for each session that can break it."""
    sessions = [
        pytest.param(name, id=name, marks=[needs(*THEMES[part.theme].needs), configured(part.setup)])
        for name, part in SLICES.items()
        if id in part.clauses
    ]

    @clause(id)
    @pytest.mark.parametrize("session", sessions)
    def case(sandbox, router, session):
        report(session, id, sandbox, router)

    return case


test_messages_arrive = in_each_session(faults.MESSAGES)
test_nothing_leaks = in_each_session(faults.NO_LEAK)
test_settings_arrive = in_each_session(faults.SETTINGS)
test_answers_arrive = in_each_session(faults.ANSWERS)
test_tools_run_once = in_each_session(faults.TOOLS)
test_state_is_kept = in_each_session(faults.STATE)
test_lists_are_current = in_each_session(faults.LISTS)
test_repeats_agree = in_each_session(faults.RELATIONS)
test_races_have_a_serial_order = in_each_session(faults.RACES)
test_the_router_goes_on_serving = in_each_session(faults.SERVES)
test_failures_are_seen = in_each_session(faults.FAILURES)


@clause(faults.LISTS)
@needs(*THEMES["gateway"].needs)
@configured(as_a_whole_gateway)
def test_a_servers_death_and_return_are_announced(sandbox, router):
    clients = [Connect(client=transport, transport=transport) for transport in ("http", "sse")]
    steps = [*clients, Restart(server="beta", stays_down=True), Restart(server="beta")]

    record = play(steps, sandbox, router)

    assert sorted({fault.words for each in record for fault in each.faults}) == [], "no rule is broken"
    assert record[-1].seen.get("is back") is True, "the server is connected again"
