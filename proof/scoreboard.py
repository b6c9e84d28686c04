"""Writes the page that scores every peer, from their reports."""

from collections.abc import Iterator

from bench.peers import WOOLLAMAS
from woollama_conformance.reports.scoreboard import LEGEND, Score, markdown
from woollama_conformance.reports.text import subject
from woollama_conformance.verdict.results import Report

from .builds import ROOT

PAGE = ROOT / "docs/scoreboard.md"
INTRODUCTION = """\
# Scoreboard

`nox -s peers` generates this page. [Findings](findings.md) gives the method, and the worst defects.

The counts are of cases and wire findings, and one defect often fails many. A gateway is judged only on what
it claims, and one that serves more routes meets more cases. So the counts do not rank gateways.
"""


def page(reports: dict[str, Report]) -> str:
    groups: dict[str, list[Report]] = {"woollama": [], "Model gateways": [], "MCP gateways": []}
    for name, report in reports.items():
        groups[_group_of(name, report)].append(report)
    sections = [
        f"## {heading}{markdown(group).removeprefix(LEGEND)}" for heading, group in groups.items() if group
    ]
    return "\n".join([INTRODUCTION, *_totals(reports), "", LEGEND, "", *sections])


def _group_of(name: str, report: Report) -> str:
    if name in WOOLLAMAS:
        return "woollama"
    claimed = (case for case in report.cases if case.outcome != "not_claimed")
    return "Model gateways" if any("client.chat" in case.features for case in claimed) else "MCP gateways"


def _totals(reports: dict[str, Report]) -> Iterator[str]:
    yield "| Gateway | Passed | Failed MUST | Failed SHOULD |"
    yield "|---|---|---|---|"
    for name, report in reports.items():
        score = Score.of(report.cases)
        link = f"[{subject(report)}](../examples/baselines/{name}.json)"
        yield f"| {link} | {score.passed} | {score.must} | {score.should} |"
