"""Runs the reference under coverage.py, noting which case each line ran for.

It is also the pytest plugin that tells the router when a case begins.
"""

import os
import runpy
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import coverage

if TYPE_CHECKING:
    import pytest

FOLDER = Path(__file__).parent.parent / "build/reach"
# A process that is not yet listening for this signal ignores it.
NEXT_CASE = signal.SIGURG


def pytest_runtest_call(item: "pytest.Item") -> None:
    from woollama_conformance.plugin.ids import case_id
    from woollama_conformance.plugin.outcomes import SANDBOX

    if sandbox := item.stash.get(SANDBOX, None):
        with (FOLDER / f"{sandbox.folder.name}.cases").open("a", encoding="utf-8") as cases:
            print(case_id(item), file=cases)
        for process in sandbox.processes:
            process.popen.send_signal(NEXT_CASE)


def main() -> None:
    """Run the reference. The lines of its start-up are credited to all the cases of its sandbox."""
    cases = FOLDER / f"{Path(os.environ.get('TMPDIR', '')).parent.name}.cases"
    tracer = coverage.Coverage(
        FOLDER / "data", data_suffix=True, branch=True, config_file=False, source_pkgs=["woollama_reference"]
    )
    tracer.start()
    tracer.switch_context(cases.name)
    signal.signal(NEXT_CASE, lambda *_: tracer.switch_context(cases.read_text("utf-8").splitlines()[-1]))
    try:
        sys.argv[0] = "woollama-reference"
        runpy.run_module("woollama_reference", run_name="__main__")
    finally:
        signal.signal(NEXT_CASE, signal.SIG_IGN)
        tracer.stop()
        tracer.save()


if __name__ == "__main__":
    main()
