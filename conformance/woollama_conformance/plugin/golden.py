"""Stores each golden as one text file, under the path of the case that owns it."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.extensions.single_file import SingleFileSnapshotExtension
from syrupy.location import PyTestLocation

from .plan import PLAN

TRANSCRIPTS = Path(str(files("woollama_golden"))) / "transcripts"


class TranscriptFile(SingleFileSnapshotExtension):
    """Writes a golden as bytes, because text mode would change a CRLF."""

    file_extension = "txt"

    def serialize(self, data: Any, **options: Any) -> bytes:
        return str(data).encode()

    @classmethod
    def dirname(cls, *, test_location: PyTestLocation) -> str:
        item = test_location.item
        root = Path(item.config.stash[PLAN].transcripts or TRANSCRIPTS)
        return str(root / item.path.relative_to(item.config.rootpath).with_suffix(""))


def pytest_itemcollected(item: pytest.Item) -> None:
    if "golden" in getattr(item, "fixturenames", ()):
        item.add_marker("golden")


@pytest.fixture
def golden(snapshot: SnapshotAssertion) -> SnapshotAssertion:
    return snapshot.use_extension(TranscriptFile)
