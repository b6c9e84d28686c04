"""What a run measured, as it is saved."""

import statistics

from msgspec import Struct


class Sample(Struct):
    """One round of one workload on one router."""

    requests: int
    seconds: float
    cpu_seconds: float


class Cell(Struct):
    samples: list[Sample] = []
    failure: str = ""
    """A wrong reply voids all of the cell's samples."""

    @property
    def cpu_ms(self) -> float | None:
        """Return the CPU time of one request in the median round."""
        if self.failure or not self.samples:
            return None
        return statistics.median(each.cpu_seconds / each.requests for each in self.samples) * 1e3

    @property
    def rate(self) -> float | None:
        """Return the requests a second in the median round."""
        if self.failure or not self.samples:
            return None
        return statistics.median(each.requests / each.seconds for each in self.samples)


class Footprint(Struct):
    seconds_to_start: float
    megabytes_at_start: float
    megabytes_at_end: float


class Results(Struct):
    machine: str
    cells: dict[str, dict[str, Cell]] = {}
    """By workload, then by router."""
    loads: list[float] = []
    """The machine's load average after each workload."""
    footprints: dict[str, Footprint] = {}
    session_kilobytes: dict[str, float] = {}
    """The memory of one idle MCP session, by router."""

    @property
    def spread(self) -> float:
        """Return by what share the dearest round of a typical figure exceeds its cheapest round."""
        rounds = [
            [each.cpu_seconds / each.requests for each in cell.samples]
            for cells in self.cells.values()
            for cell in cells.values()
        ]
        return statistics.median([max(costs) / min(costs) - 1 for costs in rounds if len(costs) > 1] or [0])

    def costs(self, workload: str) -> dict[str, float]:
        """Return the CPU milliseconds a request of each router that answered rightly."""
        return {name: cost for name, cell in self.cells.get(workload, {}).items() if (cost := cell.cpu_ms)}
