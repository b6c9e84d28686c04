"""Checks that every exchange must pass, whatever its case is about. No I/O."""

from .exchange import Exchange, check
from .violation import Violation

__all__ = ["Exchange", "Violation", "check"]
