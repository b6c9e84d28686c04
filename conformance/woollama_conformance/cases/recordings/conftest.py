from functools import cache
from pathlib import Path

import pytest

from ...plugin.plan import PLAN
from ...plugin.routes import parametrize_routes
from ...recording import SHIPPED, Recording, load
from . import dialect_of


@cache
def _recordings(own: str | None) -> dict[str, Recording]:
    return load(SHIPPED) | {f"own/{name}": each for name, each in (load(Path(own)) if own else {}).items()}


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("recorded")
    assert marker is not None
    routes, kinds = marker.args
    rows = [
        # A dash would part the name into several parameters of the case's id.
        (route, name.replace("-", "_"), recording, {"calls"} if recording.answer.calls else set())
        for route in routes
        for name, recording in _recordings(metafunc.config.stash[PLAN].recordings).items()
        if dialect_of(recording) == route.provider and any(kind(recording) for kind in kinds)
    ]
    parametrize_routes(metafunc, "recording", rows)
