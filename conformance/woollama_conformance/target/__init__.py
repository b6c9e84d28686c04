"""The router under test: how it is described, started and reached, cut off from everything but the fakes."""

from .config import KEY, Config, recipe
from .launch import REFERENCE, Launch, NeverStarted, Target, launching
from .process import Process
from .router import Router
from .sandbox import Sandbox
from .setups import Setup, plain, portable

__all__ = [
    "KEY",
    "REFERENCE",
    "Config",
    "Launch",
    "NeverStarted",
    "Process",
    "Router",
    "Sandbox",
    "Setup",
    "Target",
    "launching",
    "plain",
    "portable",
    "recipe",
]
