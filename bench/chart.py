"""The reference's lead over each peer, as dots on a logarithmic scale."""

import math
from pathlib import Path

from jinja2 import Template

from .report import leads
from .results import Results
from .routers import TITLES
from .workloads import COMPARED

LEFT, WIDTH = 240, 560
# Mid tones on a clear background read on white and on black. Shapes repeat what colours say.
MARKS = {
    "woollamad": ("#d9622b", "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0"),
    "woollama": ("#3b8eea", "M-4.5-4.5h9v9h-9z"),
    "litellm": ("#1f9e6e", "M0-6l6 10h-12z"),
    "portkey": ("#b866c9", "M0-6l6 6-6 6-6-6z"),
}


def svg(results: Results) -> str:
    rows = {w.title: {n: lead for n, lead in leads(results, w).items() if n in MARKS} for w in COMPARED}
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
        ticks=[2, *(10**power for power in range(low, high + 1))],
        x=lambda lead: round(LEFT + WIDTH * (math.log10(lead) - low) / (high - low)),
        marks=MARKS,
        titles=TITLES,
        left=LEFT,
        right=LEFT + WIDTH,
    )
