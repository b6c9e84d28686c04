"""Reports as one self-contained page."""

import re
from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...contract import AREAS
from ...verdict.judge import summarise
from ...verdict.results import Case, Report
from .. import text
from ..comparison import Comparison

HERE = Path(__file__).parent
OUTCOMES = ("failed", "warned", "known", "passed", "not_claimed")
"""The worst first."""


def of_report(report: Report) -> str:
    areas = {
        area: text.grouped(cases, lambda case: case.clause)
        for area, cases in text.grouped(report.cases, lambda case: case.area).items()
    }
    return _render("report.html", report=report, areas=areas)


def of_comparison(comparison: Comparison) -> str:
    return _render("comparison.html", comparison=comparison)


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
    environment.filters |= {"named": _named, "summary": summarise}
    environment.globals |= {"text": text, "AREAS": AREAS, "OUTCOMES": OUTCOMES}
    style, script = ((HERE / name).read_text(encoding="utf-8") for name in ("style.css", "script.js"))
    return environment.get_template(template).render(style=Markup(style), script=Markup(script), **values)


def _digest(source: str) -> Markup:
    """How the page's policy names the one script and the one style sheet that it allows."""
    return Markup("'sha256-{}'").format(b64encode(sha256(source.encode()).digest()).decode())


def _prose(sentence: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text.visible(sentence)))))


def _source(citation: str) -> Markup:
    title, linked, address = text.visible(citation).partition(", https://")
    return Markup('<a href="https://{}">{}</a>').format(address, title) if linked else escape(title)


def _worst(cases: Iterable[Case]) -> str:
    return min((case.outcome for case in cases), key=OUTCOMES.index)


def _named(case: Case) -> tuple[str, str]:
    """A case's name as words, and its variant."""
    name, _, variant = case.id.partition("::")[2].removesuffix("]").partition("[")
    if case.failure and case.failure.seen_in:
        return variant, "wire finding"
    return name.removeprefix("test_").replace("_", " ") or case.id, variant
