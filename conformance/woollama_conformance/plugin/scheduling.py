"""Which worker runs which case. Starting a router costs far more than running a case on it."""

from functools import cached_property

import pytest
from xdist.remote import Producer  # type: ignore[import-untyped]
from xdist.scheduler import LoadScopeScheduling  # type: ignore[import-untyped]

from .. import files
from .plan import PLAN, Inventory


class ByBatch(LoadScopeScheduling):  # type: ignore[misc]
    @cached_property
    def _batches(self) -> dict[str, str]:
        return files.read(self.config.stash[PLAN].inventory_file, Inventory).batches

    def _split_scope(self, nodeid: str) -> str:
        return self._batches[nodeid]


def pytest_xdist_make_scheduler(config: pytest.Config, log: Producer) -> ByBatch:
    return ByBatch(config, log)
