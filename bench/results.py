"""What a run measured, as it is saved."""

from msgspec import Struct

from .load import Sample


class Cell(Struct, omit_defaults=True):
    """One workload on one router."""

    alone: Sample | None = None
    crowd: Sample | None = None
    """With many clients. Left out when a round of them would take too long."""
    first_token: float | None = None
    bystander: Sample | None = None
    """A plain chat, sent while one client runs this workload."""
    failure: str = ""

    @property
    def best(self) -> Sample | None:
        return max(filter(None, (self.alone, self.crowd)), key=lambda sample: sample.rate, default=None)


class Footprint(Struct):
    start_ms: float
    idle_mb: float
    loaded_mb: float


class Results(Struct):
    machine: str
    seconds: float
    cells: dict[str, dict[str, Cell]] = {}
    """By workload, then by router. The router `direct` is the backend alone."""
    footprints: dict[str, Footprint] = {}
