import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bench import chart, load, report, routers
from bench.load import Sample
from bench.measure import measure
from bench.results import Cell, Results
from bench.workloads import ALL, HELLO

needs_wrk = pytest.mark.skipif(not shutil.which("wrk"), reason="wrk is not installed")


@needs_wrk
@pytest.mark.parametrize(("model", "status"), [("say-19", 200), ("unscripted", 400)])
def test_a_short_answer_or_a_fast_error_yields_no_figure(model, status):
    workload = replace(ALL["chat"], body={"model": model, "messages": HELLO})

    with routers.backend() as address, pytest.raises(load.Failed, match=f"a wrong reply: {status}"):
        load.over_http(address, None, workload)(4, 0.1)


@needs_wrk
def test_each_driver_gets_right_answers_from_the_reference():
    names, results = ["recipe", "turn", "mcp-http", "mcp-stdio", "library"], Results("here", 0.05)

    measure([routers.contender("reference")], [ALL[name] for name in names], results)

    cells = [results.cells[name]["reference"] for name in names]
    assert [cell.failure for cell in cells] == [""] * len(names)
    assert all(cell.crowd.cpu > 0 for cell in cells)


def cell(alone, crowd):
    return Cell(Sample(alone, 1, 2, 3), Sample(crowd, 1, 2, 3))


RESULTS = Results(
    "here",
    1,
    {
        "chat": {
            "direct": cell(9000, 9000),
            "reference": cell(200, 300),
            "floor": cell(900, 900),
            "woollamad": cell(100, 100),
            "portkey": cell(200, 50),
            "litellm": Cell(failure="a wrong reply: 500"),
        }
    },
)


def test_the_goal_is_judged_against_the_fastest_peer_at_its_best():
    lines = report.markdown(RESULTS).splitlines()

    assert "| Chat: rate against Portkey | at least 2x | 1.5x | **no** |" in lines
    assert "| Chat | 300 | 100 (3x) |  |  | 50 (6x) | 900 (0.33x) |" in lines
    assert "- LiteLLM failed on Chat: `a wrong reply: 500`" in lines


def test_the_chart_puts_a_larger_lead_further_right():
    row = ElementTree.fromstring(chart.svg(RESULTS))[-1]

    at = {dot.get("fill"): int(dot.get("transform")[10:-1]) for dot in row if dot.get("fill")}
    assert sorted(at, key=at.get) == [chart.MARKS["portkey"][0], chart.MARKS["woollamad"][0]]
