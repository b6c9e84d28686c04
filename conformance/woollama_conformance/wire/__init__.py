"""Checks what every exchange must get right, whatever its case is about. This package does no I/O."""

from .exchange import Exchange, check
from .violation import Violation

__all__ = ["Exchange", "Violation", "check"]
