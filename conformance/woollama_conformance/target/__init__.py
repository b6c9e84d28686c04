"""Launching the router under test, cut off from everything but the fakes."""

from .config import KEY, Config, recipe
from .process import Process
from .router import Router
from .sandbox import Launch, NeverStarted, Sandbox, Setup, is_portable, portable

__all__ = [
    "KEY",
    "Config",
    "Launch",
    "NeverStarted",
    "Process",
    "Router",
    "Sandbox",
    "Setup",
    "is_portable",
    "portable",
    "recipe",
]
