"""Runs a few cases on one build as cheaply as possible, and tells a failed case from a crashed router."""

import multiprocessing
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from typing import TypeVar

import pytest

from woollama_conformance.plugin.plan import PLAN
from woollama_conformance.target.pool import Pool
from woollama_conformance.verdict.reasons import CRASH
from woollama_conformance.verdict.results import Failure

T = TypeVar("T")

# A tool server may print a traceback of its own, so one counts only if it passes through the build.
_TRACEBACK = re.compile(
    r'File "[^"]*/(woollama_reference|proof)/[^\n]*\n(?:  .*\n)*?(?:  )?(\w[\w.]*(?:: .*)?)\n'
)


def crash_in(log: str, failure: Failure | None = None) -> str:
    """Describe the router's death, or a traceback in its log. Return "" if there is neither."""
    if traceback := _TRACEBACK.search(log):
        return f"the router logged a traceback: {traceback[2][:200]}"
    # A router that refuses to start on a config has not crashed, and its reason goes on after the status.
    return failure.reason if failure and re.fullmatch(rf"{CRASH} \S+", failure.reason) else ""


def in_a_new_process(function: Callable[..., T], *arguments: object) -> T:
    """Call a function in a fork, since pytest can run only once in a process.

    The imports are done already.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([f"{__package__}.preloaded"])
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(function, *arguments).result()


class OnDemandLaunches:
    """A pytest plugin that skips the suite's first start on the plain config, which most trials never use."""

    @pytest.fixture(scope="session")
    def pool(self, pytestconfig: pytest.Config) -> Iterator[Pool]:
        with closing(Pool(pytestconfig.stash[PLAN].launch)) as pool:
            pool.has_served = True
            yield pool
