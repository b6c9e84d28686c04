"""What a wire check finds."""

from typing import NamedTuple


class Violation(NamedTuple):
    clause: str
    detail: str
    """Holds no value that changes from run to run, so that one defect is one violation."""
