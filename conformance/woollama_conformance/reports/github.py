"""Writes the job summary of GitHub Actions."""

import os
from collections.abc import Iterator
from html import escape
from pathlib import Path

import click

from ..verdict.judge import summarise
from ..verdict.results import Report
from . import clients
from .causes import causes
from .text import conclusion, counted, grouped, outdated_notice, story, subject, visible

LIMIT = 1 << 20
"""The most bytes in a summary. GitHub drops the whole summary of a step that writes more."""
LONGEST_TEXT = 12_000
MOST_STORIES = 100
MARKS = {"conforms": "✅", "does not conform": "❌", "no verdict": "⚠️"}
CUT = "The rest is in the report that `--html` writes.\n\n"


def append_summary(report: Report) -> None:
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(name).open("ab") as file:
            file.write(summary(report, LIMIT - file.tell()))
    except OSError as error:
        click.echo(f"The job summary was not written: {error}", err=True)


def summary(report: Report, room: int) -> bytes:
    kept = bytearray(b"\n")
    for block in _blocks(report):
        data = f"{block}\n\n".encode()
        if len(kept) + len(data) + len(CUT) > room:
            kept += CUT.encode()
            break
        kept += data
    return bytes(kept) if len(kept) <= room else b""


def _blocks(report: Report) -> Iterator[str]:
    """Yield the blocks of the summary, the most important first."""
    yield f"## {MARKS[report.verdict]} {conclusion(report)}"
    yield f"<p>{_code(subject(report))} against {_code(', '.join(report.profiles))}</p>"
    if report.stopped:
        yield f"<pre>{_code(report.stopped)}</pre>"
    if areas := grouped((case for case in report.cases if case.outcome != "not_claimed"), lambda c: c.area):
        rows = ["| Area | Passed | Of which refused | Failed | Warned | Known |", "|---" + "|--:" * 5 + "|"]
        for area, cases in areas.items():
            n = summarise(cases)
            others = " | ".join(str(count or "") for count in (n.refused, n.failed, n.warned, n.known))
            rows.append(f"| {area} | {n.passed} | {others} |")
        yield "\n".join(rows)
    if by_client := clients.table(report.cases):
        heads = ["Client", *(f"Over {_code(provider)}" for provider in by_client.providers)]
        lines = [[title, *(_code(cell.words) for cell in cells)] for title, cells in by_client.rows.items()]
        yield "\n".join(f"| {' | '.join(line)} |" for line in [heads, ["---"] * len(heads), *lines])
    if report.outdated:
        yield f"<p>{outdated_notice(report)}</p>"
    for stale in report.stale:
        yield f"<p>{_code(stale.id)} {stale.why}: remove it from the baseline.</p>"
    failed = [cause for cause in causes(report.cases) if cause.example.outcome == "failed"]
    for cause in failed[:MOST_STORIES]:
        size = counted(len(cause.cases), "case")
        headline = f"<summary><b>{size}</b> {_code(cause.example.id)}</summary>"
        others = "".join(f"\nAlso      {case.id}" for case in cause.cases[1:])
        yield f"<details>{headline}<pre>{_code(story(cause.example, report) + others)}</pre></details>"
    if len(failed) > MOST_STORIES:
        yield CUT.strip()


def _code(text: str) -> str:
    """Format text as HTML code on one line.

    A blank line would end the HTML block, and GitHub would read the rest as Markdown.
    """
    if len(text) > LONGEST_TEXT:
        text = f"{text[: LONGEST_TEXT // 2]}\n…\n{text[-LONGEST_TEXT // 2 :]}"
    return "<code>" + escape(visible(text), quote=False).replace("\n", "&#10;") + "</code>"
