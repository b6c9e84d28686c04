"""The scheduler of a pooled device, as a state machine: requests, steps and failures come in any order."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from woollama_reference.providers.devices.scheduler import Limits, Scheduler, Step, Ticket

MODELS = st.sampled_from("abcd")
LIMITS = st.builds(Limits, st.integers(1, 2), st.none() | st.integers(1, 2), st.none() | st.integers(0, 3))


class World:
    """Plays the scheduler's caller and its device, and checks each decision as it is made."""

    def __init__(self, limits, loaded=()):
        self.scheduler = Scheduler(limits)
        self.device = list(loaded)
        self.running, self.waiting, self.served, self.steps = [], [], [], []

    def advance(self):
        scheduler, limits = self.scheduler, self.scheduler.limits
        if step := scheduler.next_step():
            self.steps.append(step)
            if step.action == "unload":
                assert step.model not in [ticket.model for ticket in self.running], (
                    "no busy model is unloaded"
                )
                assert limits.pool_max is not None, "nothing is unloaded without a pool_max"
            if step.action == "load" and limits.pool_max and step.model not in self.device:
                assert len(self.device) < limits.pool_max, "the device is never overfull"
        for ticket in scheduler.admit():
            self.waiting.remove(ticket)
            self.running.append(ticket)
            self.served.append(ticket)
            assert ticket.model in self.device, "no model is asked while it is unloaded"
            assert not scheduler.step or scheduler.step[:2] != ("unload", ticket.model), "or being unloaded"
            assert Counter(each.model for each in self.running)[ticket.model] <= limits.parallel

    def join(self, model):
        if joined := self.scheduler.join(ticket := Ticket(model)):
            self.waiting.append(ticket)
        self.advance()
        return ticket if joined else None

    def leave(self, ticket):
        (self.running if ticket in self.running else self.waiting).remove(ticket)
        self.scheduler.leave(ticket)
        self.advance()

    def apply(self):
        action, model, _ = self.scheduler.step
        if action != "list":
            self.device = [name for name in self.device if name != model] + [model] * (action == "load")

    def finish(self):
        self.apply()
        self.scheduler.finish(self.device)
        self.advance()

    def settle(self):
        while self.scheduler.step:
            self.finish()


class Machine(RuleBasedStateMachine):
    world = None

    @initialize(limits=LIMITS, loaded=st.lists(MODELS, unique=True))
    def begin(self, limits, loaded):
        self.world = World(limits, loaded)

    @rule(model=MODELS)
    def arrive(self, model):
        world = self.world
        parallel, _, queue_max = world.scheduler.limits
        ahead = sum(ticket.model == model for ticket in world.running + world.waiting)
        assert bool(world.join(model)) == (queue_max is None or ahead < parallel + queue_max)

    @precondition(lambda self: self.world.running)
    @rule(which=st.integers(0, 9), crashed=st.booleans())
    def end(self, which, crashed):
        ticket = self.world.running[which % len(self.world.running)]
        if crashed:
            self.world.scheduler.doubt(ticket.model)
        self.world.leave(ticket)

    @precondition(lambda self: self.world.waiting)
    @rule(which=st.integers(0, 9))
    def give_up(self, which):
        self.world.leave(self.world.waiting[which % len(self.world.waiting)])

    @precondition(lambda self: self.world.scheduler.step)
    @rule()
    def step_ends(self):
        self.world.finish()

    @precondition(lambda self: self.world.scheduler.step)
    @rule(took_effect=st.booleans())
    def step_fails(self, took_effect):
        world, wanted = self.world, self.world.scheduler.step.wanted
        if took_effect:
            world.apply()
        for ticket in world.scheduler.fail():
            assert ticket.model == wanted, "only the requests for that model fail"
            world.waiting.remove(ticket)
        world.advance()

    @rule(limits=LIMITS)
    def reload(self, limits):
        self.world.scheduler.limits = limits
        self.world.advance()

    @invariant()
    def no_place_is_lost(self):
        world = self.world
        assert world.scheduler.running == set(world.running)
        assert set(world.scheduler.waiting) == set(world.waiting)
        assert world.running or world.scheduler.step or not world.waiting, "nobody waits on an idle device"

    def teardown(self):
        """Show that nobody starves, even if each request that ends is replaced by one for the same model."""
        if world := self.world:
            owed = set(world.waiting)
            for _ in range(20 * (len(owed) + len(world.running))):
                world.settle()
                if owed.isdisjoint(world.waiting):
                    break
                world.join(world.running[0].model)
                world.leave(world.running[0])
            assert owed <= set(world.served)


TestMachine = Machine.TestCase
TestMachine.settings = settings(
    max_examples=120, stateful_step_count=40, derandomize=True, deadline=None, database=None
)


def serve(world, model):
    ticket = world.join(model)
    world.settle()
    world.leave(ticket)


def test_the_least_recently_used_model_makes_room():
    world = World(Limits(pool_max=2))
    for model in "abac":
        serve(world, model)

    assert world.device == ["a", "c"]


def test_a_loaded_model_costs_no_call():
    world = World(Limits())
    for model in "aaa":
        serve(world, model)

    assert world.steps == [Step("list", "a", "a"), Step("load", "a", "a")]


def test_requests_that_wait_together_share_a_load():
    world = World(Limits(pool_max=1))
    for model in "ababab":
        world.join(model)
    while world.waiting:
        world.settle()
        world.leave(world.running[0])

    assert "".join(ticket.model for ticket in world.served) == "aaabbb"
