"""The parts of the oracle that need no router."""

from concurrent.futures import Future
from itertools import groupby, islice, takewhile
from pathlib import Path

import msgspec
import pytest

from woollama_conformance import files
from woollama_conformance.contract import features_of
from woollama_conformance.contract.claim import DIALECTS
from woollama_conformance.oracle import sdk
from woollama_conformance.oracle.actions import Ask, Overlap, Request, Step
from woollama_conformance.oracle.compare import CHOICES, differences
from woollama_conformance.oracle.configs import Files, Happening
from woollama_conformance.oracle.data import as_builtins, as_json
from woollama_conformance.oracle.findings import Baseline, Kind, sightings
from woollama_conformance.oracle.generate import ACTIONS_A_WORLD, MOST_GROWTH, STEPS, THEMES, Generator
from woollama_conformance.oracle.generate.fields import with_rare_parts
from woollama_conformance.oracle.generate.styles import add_styles
from woollama_conformance.oracle.generate.values import Values
from woollama_conformance.oracle.model import Fault
from woollama_conformance.oracle.model.scheduling import Pool, Undecided
from woollama_conformance.oracle.play.player import Played
from woollama_conformance.oracle.reproduce import Reproducer
from woollama_conformance.oracle.scenario import World
from woollama_conformance.oracle.scripts import Answer, Call
from woollama_conformance.oracle.search import Search
from woollama_conformance.oracle.show import excerpts
from woollama_conformance.oracle.shrink import shrink, smaller_worlds
from woollama_conformance.oracle.traces import traces_in
from woollama_conformance.routes import Route

FORMATS = Path(__file__).with_name("formats")


def generated(seed, profile="all", themes=tuple(THEMES), count=9):
    scenarios = Generator(seed, features_of(profile)).endlessly(themes)
    return [step for _, steps in islice(scenarios, count) for step in steps]


def test_a_seed_fixes_the_scenarios():
    assert as_json(generated(1)) == as_json(generated(1)) != as_json(generated(2))


def test_more_scenarios_for_a_slow_router_leave_the_others_as_they_were():
    def scenarios(count, *slowness):
        endless = Generator(1, features_of("gateway")).endlessly(["routes"], *slowness)
        return list(islice(endless, count))

    count = ACTIONS_A_WORLD // STEPS + 1
    usual, longer = scenarios(count), scenarios(count + 1, lambda: 1.01)

    assert [each for each in longer if each in usual] == usual


@pytest.mark.parametrize("theme", ["routes", "reloads"])
def test_a_world_lasts_twice_as_long_for_a_router_that_is_twice_as_slow(theme):
    def scenarios_of_the_first_world(slowness):
        endless = Generator(1, features_of("all")).endlessly([theme], lambda: slowness)
        first, _ = next(endless)
        return 1 + len(list(takewhile(lambda each: each[0] is first, endless)))

    assert scenarios_of_the_first_world(2) == pytest.approx(2 * scenarios_of_the_first_world(1), abs=1)


def test_worlds_grow_as_a_search_goes_on(monkeypatch):
    monkeypatch.setattr("woollama_conformance.oracle.generate.EARLY_ACTIONS", ACTIONS_A_WORLD)
    scenarios = islice(Generator(1, features_of("woollama")).endlessly(["lists"]), 80)

    lengths = [len(list(same)) for _, same in groupby(scenarios, lambda each: each[0])][:-1]

    assert lengths == sorted(lengths)
    assert lengths[-1] == pytest.approx(MOST_GROWTH * lengths[0], abs=1)


def test_a_recipes_interleaved_calls_can_be_told_apart():
    values, styles = Values("1"), []
    for _ in range(2000):
        add_styles(answer := Answer(calls=[Call(), Call()]), values, Route("chat", "chat", True), True)
        styles.append({*answer.style})

    beside_interleaving = set().union(*(style for style in styles if "interleaved calls" in style))

    assert beside_interleaving & {"no index", "index zero", "index from one"} == {"index from one"}


def test_no_pattern_has_a_line_ending_that_a_router_may_change():
    generator = Generator(1, features_of("woollama"))

    texts = [text for _ in range(200) for text in generator.world("").patterns.values()]

    assert len(texts) == 400
    assert not [text for text in texts if "\r" in text]


def test_a_router_is_not_blamed_for_a_lost_model_that_it_could_not_learn_of():
    pool = Pool(Files(providers={"p": {}}), is_ollama=False, loaded=[], reported={})
    happenings = [
        *(Happening("ask", "p/a"), Happening("finish"), Happening("stall", call="list")),
        *(Happening("ask", "p/b", after_losing="a"), Happening("break", call="list"), Happening("resume")),
    ]
    for number, happening in enumerate(happenings):
        pool.foresee(number, happening)

    with pytest.raises(Undecided):
        pool.foresee(len(happenings), Happening("ask", "p/a"))


@pytest.mark.parametrize("beside", ["é", "\ud800", 10**30, float("nan")])
def test_traces_are_found_beside_any_value_that_a_router_can_send(beside):
    action = Ask(body={"input": ["User_1_", beside]}, answers=[Answer(text=["Answer_2_"])])

    assert traces_in([action, {"Label_3_": beside}]) == ["User_1_", "Answer_2_", "Label_3_"]


def test_every_generated_step_survives_a_file():
    steps = generated(3)

    assert as_json(msgspec.convert(as_builtins(steps), list[Step])) == as_json(steps)


def test_the_model_can_judge_some_requests_of_each_dialect():
    steps = Generator(5, features_of("all"), rarity=0.5).scenario(World(), "routes", length=100)

    judged = {step.dialect for step in steps if isinstance(step, Ask) and not step.unusual}

    assert judged == {"chat", "responses", "messages"}


@pytest.mark.parametrize("provider", DIALECTS)
@pytest.mark.parametrize("client", DIALECTS)
def test_a_gateway_with_one_more_route_is_asked_on_its_routes_alone(client, provider):
    routes = {"chat>chat", f"{client}>{provider}"}
    features = features_of("gateway") | {f"client.{client}", f"provider.{provider}"}

    steps = Generator(1, features, routes).scenario(World(), "routes", length=100)

    asks = [step for step in steps if isinstance(step, Ask) and not step.unusual]
    assert {f"{each.dialect}>{World().dialect_of(each.model)}" for each in asks} <= routes


def test_a_plain_gateway_is_asked_only_for_what_it_claims():
    steps = generated(4, "gateway", ["routes", "lists"])
    actions = [
        part
        for step in steps
        for part in ([step.first, step.second] if isinstance(step, Overlap) else [step])
    ]

    assert {(each.dialect, each.model) for each in actions if isinstance(each, Ask)} == {("chat", "fake/m")}
    assert {each.path for each in actions if isinstance(each, Request)} == {
        "/v1/embeddings",
        "/v1/images/generations",
    }


def test_the_kept_types_are_those_of_the_installed_sdks():
    assert sdk.FILE.read_text("utf-8") == sdk.from_the_sdks(), (
        "run `python -m woollama_conformance.oracle.sdk`"
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "aspects"),
    [
        ({"x_hop": 1, "logprobs": None}, {}, []),
        ({"x_hop": "User_1_"}, {}, ["reply.body.x_hop"]),
        ({"usage": {"cached_tokens": 0}}, {"usage": {}}, ["reply.body.usage.cached_tokens"]),
        ({"store": False}, {"store": 0}, ["reply.body.store"]),
        ({"output": [{"text": "a"}]}, {"output": [{"text": "a "}]}, ["reply.body.output.text"]),
    ],
)
def test_replies_differ_in_all_but_the_routers_own_fields(ours, theirs, aspects):
    one, other = {"reply": {"body": ours}}, {"reply": {"body": theirs}}

    assert [each.aspect for each in differences(one, other)] == aspects
    assert [each.aspect for each in differences(other, one)] == aspects


def test_a_provider_gets_no_field_for_free():
    found = differences({"provider": [{"body": {"x_hop": 1}}]}, {"provider": [{"body": {}}]})

    assert [each.aspect for each in found] == ["provider.body.x_hop"]


def test_after_free_choices_with_different_answers_only_the_model_judges():
    ours = [
        Played("chat", {"text": "a", CHOICES: ["a stream"]}),
        Played("chat", {"text": "aa"}, [Fault("CHAT-1", "a rule")]),
    ]
    theirs = [Played("chat", {"text": "b", CHOICES: ["a whole reply"]}), Played("chat", {"text": "bb"})]

    assert [(each.step, each.clause) for each in sightings(ours, theirs, strict=False)] == [(1, "CHAT-1")]


def test_long_values_are_shown_where_they_begin_to_differ():
    alike = "x" * 1000

    assert excerpts([{"a": alike, "b": 1}, {"b": 2, "a": alike}], 30) == ['…xx", "b": 1}', '…xx", "b": 2}']
    assert excerpts([[1, 2], [1, 3]], 30) == ["[1, 2]", "[1, 3]"]


def test_shrinking_keeps_the_cause_and_the_earlier_step_that_it_needs():
    body = {"messages": [{"role": "user", "content": "hi"}], "seed": 0, "top_p": 1}
    last = Ask(body=body, stream=True, answers=[Answer(thought=["x"])])
    steps = [Ask(), Request(path="/needed"), *[Ask()] * 20, last]

    small = shrink(steps, lambda fewer: "/needed" in as_json(fewer) and "seed" in as_json(fewer[-1]))

    assert small == [Request(path="/needed"), Ask(body={"messages": body["messages"], "seed": 0})]


def test_the_smallest_config_has_what_the_steps_name_and_what_that_names():
    recipes = {"used": {"inferencer": "lab/m"}, "spare": {"inferencer": "other/m"}}
    world = World(recipes=recipes, providers={"lab": {}, "other": {}}, store="rest")

    smallest, with_the_store = smaller_worlds(world, [Ask(model="woollama/used")])

    assert smallest == World(recipes={"used": recipes["used"]}, providers={"lab": {}})
    assert with_the_store == msgspec.structs.replace(smallest, store="rest")


class StickyRouter:
    """Stands for a router that answers `/probe` wrongly once it has seen `/poison`, until it is stopped."""

    lanes = 1

    def __init__(self, is_faulty):
        self.is_faulty, self.is_poisoned = is_faulty, False

    def start(self, world):
        return Future()

    def play(self, world, steps):
        record, done = [], Future()
        for step in steps:
            self.is_poisoned |= self.is_faulty and step.path == "/poison"
            record.append(
                Played("chat", {"outcome": "", "wrong": self.is_poisoned and step.path == "/probe"})
            )
        done.set_result(record)
        return done

    def stop(self):
        self.is_poisoned = False


def test_a_finding_is_saved_with_the_earlier_scenarios_step_that_left_its_state():
    search = Search(StickyRouter(True), StickyRouter(False), [])
    for paths in ["/a", "/poison", "/b"], ["/c", "/probe"]:
        search.examine(World(), [Request(path=path) for path in paths])
    search.finish()
    reproducer = Reproducer(search, set(), seconds=60)

    reproducer.reproduce()
    reproducer.confirm()

    [finding] = reproducer.findings.values()
    assert [step.path for step in finding.steps] == ["/poison", "/probe"]
    assert finding.replays


def test_rare_parts_reach_deep_types_and_refer_to_the_requests_own_names():
    values, tool = Values("1"), {"name": "own", "input_schema": {"type": "object"}}
    body = {"max_tokens": 9, "messages": [{"role": "user", "content": "hi"}], "tools": [tool]}

    drawn = [as_json(with_rare_parts(body, "messages request", values)["messages"]) for _ in range(1000)]

    assert any('"tool_removal"' in each and '"name": "own"' in each for each in drawn)


def test_a_version_1_baseline_keeps_its_notes_and_accepts_the_same_differences():
    settings, wire = files.read(FORMATS / "diff-baseline-1.json", Baseline).accepted

    assert settings.note == "Drops a seed of 0."
    assert settings.explains(Kind("recipes", "provider.body.seed", ["seed", "seed=0", "stream"]))
    assert not settings.explains(Kind("recipes", "provider.body.top_p", ["top_p"]))
    assert wire.explains(Kind("chat", "CHAT-1: chat_completion: lacks created", []))
