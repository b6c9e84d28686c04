"""The pytest plugin that runs the cases. It is loaded by name, never through an entry point.

The command line passes it one `Plan`. The first group of modules chooses the cases and their order. The
second gives each case its fixtures, and turns its end into a `Result`, which `runner.Run` collects.
"""

import atexit
import gc
from functools import partial

import pytest

from .plan import PLAN, Plan

_CHOOSING = ("collection", "ids", "selection", "scheduling", "history")
_RUNNING = ("fixtures", "routes", "golden", "outcomes")
pytest_plugins = [f"{__name__}.{name}" for name in (*_CHOOSING, *_RUNNING)]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--plan", required=True, help="what to run, as JSON")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[PLAN] = Plan.decode(config.getoption("plan"))
    # The collected cases and the SDKs' classes are many, and live on. By default they are scanned too often.
    config.add_cleanup(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # Python would otherwise spend a second on freeing them as it exits.
