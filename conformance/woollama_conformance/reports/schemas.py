"""Builds the JSON Schemas of the report and the baseline.

Running this module rewrites them in the golden package.
"""

import json
from pathlib import Path

import msgspec

import woollama_golden

from ..verdict.baseline import Baseline
from ..verdict.results import Report

FOLDER = Path(woollama_golden.__file__).parent / "schemas"
FILES = {FOLDER / "report.json": Report, FOLDER / "baseline.json": Baseline}


def render(kind: type) -> str:
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "Written by `nox -s docs`.",
    }
    return json.dumps(head | msgspec.json.schema(kind), indent=2) + "\n"


if __name__ == "__main__":
    for path, kind in FILES.items():
        path.write_text(render(kind))
