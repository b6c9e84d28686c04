"""Renders reports as one self-contained HTML page."""

import re
from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...contract import AREAS, FEATURES
from ...verdict.ids import CaseId, is_finding
from ...verdict.judge import summarise
from ...verdict.results import Case, Report
from .. import clients, scoreboard, text
from ..causes import causes, tally
from ..comparison import NEWS, Comparison

HERE = Path(__file__).parent
KINDS = ("failed", "warned", "known", "refused", "passed", "not_claimed")
"""The outcomes, worst first, with a pass by refusal set apart."""


def of_report(report: Report) -> str:
    by_area = text.grouped(report.cases, lambda case: case.area)
    worst_first = sorted(by_area.items(), key=lambda item: _severity(item[1]))
    areas = {area: text.grouped(cases, lambda case: case.clause) for area, cases in worst_first}
    found = causes(report.cases)
    return _render(
        "report.html", report=report, areas=areas, causes=found, tally=tally(found), clients=clients
    )


def _severity(cases: list[Case]) -> tuple[int, ...]:
    counts = summarise(cases)
    return -counts.failed, -counts.warned, -counts.known, counts.not_claimed == len(cases)


def of_comparison(comparison: Comparison) -> str:
    return _render("comparison.html", comparison=comparison, tables=scoreboard.tables(comparison.reports))


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.visible(value) if type(value) is str else value,
    )
    environment.filters |= {"prose": _prose, "source": _source, "digest": _digest, "worst": _worst}
    environment.filters |= {
        "named": _named,
        "summary": summarise,
        "kind": _kind,
        "label": _label,
        "anchor": _anchor,
    }
    environment.globals |= {"text": text, "AREAS": AREAS, "FEATURES": FEATURES, "KINDS": KINDS}
    environment.globals |= {"NEWS": NEWS, "LEGEND": scoreboard.LEGEND}
    style, script = ((HERE / name).read_text(encoding="utf-8") for name in ("style.css", "script.js"))
    return environment.get_template(template).render(style=Markup(style), script=Markup(script), **values)


def _digest(source: str) -> Markup:
    """Return the hash by which the page's security policy allows its one script or its one style sheet."""
    return Markup("'sha256-{}'").format(b64encode(sha256(source.encode()).digest()).decode())


def _prose(sentence: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text.visible(sentence)))))


def _source(citation: str) -> Markup:
    title, linked, address = text.visible(citation).partition(", https://")
    return Markup('<a href="https://{}">{}</a>').format(address, title) if linked else escape(title)


def _kind(case: Case) -> str:
    return "refused" if case.refused else case.outcome


def _worst(cases: Iterable[Case]) -> str:
    return min(map(_kind, cases), key=KINDS.index)


def _label(kind: str) -> str:
    return "refused by name" if kind == "refused" else kind.replace("_", " ")


def _anchor(id: str) -> str:
    """Spell a case's id so that it works in an address, also one that is pasted into a chat or an issue."""
    return quote(id, safe="/,", errors="backslashreplace")


def _named(case: Case) -> tuple[str, str]:
    """Return a case's name as words, and its parameters."""
    id = CaseId.parse(case.id)
    if is_finding(case.id):
        return ",".join(id.parameters), "wire finding"
    return id.name.replace("-", " ") or case.id, ", ".join(id.parameters)
