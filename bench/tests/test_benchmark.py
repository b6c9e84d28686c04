import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bench import bodies, chart, load, report, routers
from bench.results import Cell, Footprint, Results, Sample
from bench.workloads import ALL, script

pytestmark = pytest.mark.xdist_group("bench")  # One worker then starts the reference, and only once.


@pytest.fixture(scope="module")
def reference():
    if not shutil.which("wrk"):
        pytest.skip("wrk is not installed")
    with routers.backend() as backend, routers.running(routers.contender("reference"), backend) as router:
        yield router


@pytest.mark.parametrize(
    ("text", "status"),
    [(script("chat", "say", 19), 200), (script("messages", "say", 20), 400), ("no script", 400)],
)
def test_a_short_answer_another_dialect_or_a_fast_error_yields_no_figure(reference, text, status):
    workload = replace(ALL["chat>chat,whole"], body=bodies.small("chat", text))

    with pytest.raises(load.Failed, match=f"a wrong reply: {status}"):
        load.driver(reference, workload)(0.01)


@pytest.mark.parametrize(
    "name",
    ["responses>messages,agent", "messages>ollama,agent", "store", "pool", "recipe", "mcp,call", "mcp,stdio"],
)
def test_each_kind_of_workload_gets_right_answers_from_the_reference(reference, name):
    sample = load.driver(reference, ALL[name])(0.01)

    assert sample.requests > 0
    assert sample.cpu_seconds > 0


def cell(*milliseconds):
    return Cell([Sample(1000, 1, each) for each in milliseconds])


RESULTS = Results(
    "here",
    {
        "chat>chat,whole": {"reference": cell(1.234), "portkey": cell(2), "floor": cell(1)},
        "chat>messages,whole": {
            "reference": cell(9, 1, 0.5),
            "cliproxyapi": cell(6),
            "portkey": cell(30),
            "litellm": Cell([Sample(1000, 1, 0.1)], "a wrong reply: 500"),
        },
    },
    [1.0],
)


def test_the_median_round_is_held_to_the_strictest_goal_among_the_routers_that_answered_rightly():
    lines = report.markdown(RESULTS).splitlines()

    assert "| `chat>chat,whole` | 1.2 |  | 2 |  | 1 | 1.1, **missed** |" in lines
    assert "| `chat>messages,whole` | 1 | 6 | 30 | failed |  | 2, met |" in lines


def test_a_goal_that_the_bare_relay_misses_too_is_marked():
    cells = {
        "chat>chat,whole": {"floor": cell(2)},
        "messages>chat,whole": {"reference": cell(3), "cliproxyapi": cell(3)},
    }

    assert "| 1, **missed**, below the bare relay |" in report.markdown(Results("here", cells, [1.0]))


def test_mcp_is_judged_by_its_rate_and_each_router_has_a_footprint():
    rates = {"reference": Cell([Sample(3000, 1, 1)]), "woollamad": Cell([Sample(4000, 2, 1)])}
    footprints = {"reference": Footprint(0.314, 50, 60), "nginx": Footprint(0.1, 5, 6)}
    results = Results("here", {"mcp,call": rates}, [1.0], footprints, {"reference": 2.2})

    lines = report.markdown(results).splitlines()

    assert "| `mcp,call` | 3000 | 2000 |  | 1.5 times, **missed** |" in lines
    assert "| Seconds until it answers | 0.31 | 0.1 |" in lines
    assert "| KiB for an idle MCP session | 2 |  |" in lines


def test_the_heading_says_how_busy_the_machine_was_and_how_far_the_rounds_differ():
    cells = {"store": {"reference": cell(1, 1.05, 1.1)}, "pool": {"reference": cell(7)}}

    heading = report.markdown(Results("here", cells, [9.0, 2.2, 1.0])).splitlines()[0]

    assert heading.endswith("load average was 2, and the rounds of a typical figure differ by 10%.")


def test_the_chart_puts_a_larger_lead_further_right():
    row = ElementTree.fromstring(chart.svg(RESULTS))[-1]

    at = {dot.get("fill"): int(dot.get("transform")[10:-1]) for dot in row if dot.get("fill")}
    assert sorted(at, key=at.get) == [chart.MARKS["cliproxyapi"][0], chart.MARKS["portkey"][0]]
