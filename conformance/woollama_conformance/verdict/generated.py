"""Keeps a baseline usable when the generated sessions change.

A written case sends the same requests in every release. A generated case keeps its id, but any change to the
oracle gives it other requests. It may then pass, or fail for another reason, though the router is the same.
So an entry names the oracle that it was written with. Under another oracle it is treated as the entry of a
renamed case is: it is accepted without a full check, and reported as outdated until it is written again.
"""

import zlib
from functools import cache
from pathlib import Path

from msgspec.structs import replace

import woollama_fixtures

from .baseline import Baseline, Entry

_SUITE = Path(__file__).parent.parent
_FAKES = Path(woollama_fixtures.__file__).parent
_CLAUSE_PREFIX = "SESSION-"


@cache
def oracle_checksum() -> str:
    """Return a checksum of the code that decides what generated cases send, and how they word a fault."""
    paths = [path for folder in (_SUITE / "oracle", _FAKES) for path in sorted(folder.rglob("*.py"))]
    paths.append(_SUITE / "cases/scenarios/test_generated.py")
    source = "".join(path.read_text(encoding="utf-8") for path in paths)
    return f"{zlib.crc32(source.encode()):08x}"


def _is_generated(entry: Entry) -> bool:
    """Tell whether only generated cases show this failure. A wire finding names the cases that showed it."""
    return all(id.startswith(_CLAUSE_PREFIX) for id in entry.seen_in or [entry.id])


def stamped(baseline: Baseline) -> Baseline:
    """Name this oracle in each new entry of a generated case."""
    known = [
        replace(entry, oracle=oracle_checksum())
        if _is_generated(entry) and not entry.migrated_from
        else entry
        for entry in baseline.known
    ]
    return replace(baseline, known=known)


def under_this_oracle(baseline: Baseline) -> Baseline:
    """Mark the entries that another oracle wrote as migrated."""
    known = [
        replace(entry, migrated_from=entry.migrated_from or [entry.id])
        if _is_generated(entry) and entry.oracle != oracle_checksum()
        else entry
        for entry in baseline.known
    ]
    return replace(baseline, known=known)
