"""Defines what a wire check reports."""

from typing import NamedTuple


class Violation(NamedTuple):
    clause: str
    detail: str
    """What is wrong. It holds no value that changes from run to run, so that one defect is one violation."""
