"""Draws the reference's lead over each peer, as dots on a logarithmic scale."""

import math
from pathlib import Path

from jinja2 import Template

from .results import Results
from .routers import TITLES

LEFT, WIDTH = 240, 560
# Mid tones on a clear background read on white and on black. Shapes repeat what colours say.
MARKS = {
    "cliproxyapi": ("#d9622b", "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0"),
    "tensorzero": ("#3b8eea", "M-4.5-4.5h9v9h-9z"),
    "litellm": ("#1f9e6e", "M0-6l6 10h-12z"),
    "portkey": ("#b866c9", "M0-6l6 6-6 6-6-6z"),
    "woollamad": ("#a88a12", "M0 6l6-10h-12z"),
}


def leads(costs: dict[str, float]) -> dict[str, float]:
    """Return each gateway's CPU time as a multiple of the reference's."""
    return {name: costs[name] / costs["reference"] for name in MARKS if {name, "reference"} <= costs.keys()}


def svg(results: Results) -> str:
    rows = {workload: leads(results.costs(workload)) for workload in results.cells}
    powers = [math.log10(lead) for row in rows.values() for lead in row.values()]
    low, high = math.floor(min([0, *powers])), math.ceil(max([1, *powers]))
    template: Template = Template(
        Path(__file__).with_suffix(".svg.j2").read_text(),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return template.render(
        rows={title: row for title, row in rows.items() if row},
        ticks=[3, *(10**power for power in range(low, high + 1))],
        x=lambda lead: round(LEFT + WIDTH * (math.log10(lead) - low) / (high - low)),
        marks=MARKS,
        titles=TITLES,
        left=LEFT,
        right=LEFT + WIDTH,
    )
