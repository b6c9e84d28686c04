from functools import cache
from pathlib import Path

import pytest

from ...plugin.plan import PLAN
from ...recording import SHIPPED, Recording, load


@cache
def _recordings(own: str | None) -> dict[str, Recording]:
    return load(SHIPPED) | {f"own/{name}": each for name, each in (load(Path(own)) if own else {}).items()}


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    wanted = [marker.args[0] for marker in metafunc.definition.iter_markers("recorded")]
    recordings = _recordings(metafunc.config.stash[PLAN].recordings)
    chosen = {name: each for name, each in recordings.items() if any(wants(each) for wants in wanted)}
    metafunc.parametrize("recording", chosen.values(), ids=list(chosen))
