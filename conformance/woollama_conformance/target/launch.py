"""What to judge, and the scratch folder and time limits of one run against it."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..contract import features_of
from ..interrupts import interruptible
from .gateway import Gateway
from .strays import guarded

REFERENCE = shlex.join([sys.executable, "-P", "-m", "woollama_reference"])


@dataclass(frozen=True)
class Target:
    """A woollama-style command, or a described gateway. `commands.targets` makes one from the options."""

    command: str = REFERENCE
    """For a described gateway, its command's template or its URL."""
    gateway: Gateway | None = None
    claimed: frozenset[str] = frozenset()
    """Every feature that the run may use."""

    @classmethod
    def of(cls, gateway: Gateway) -> "Target":
        return cls(gateway.url or gateway.command or gateway.mcp.stdio_command, gateway, gateway.offered)


@dataclass(frozen=True)
class Launch:
    command: str
    cwd: str
    scratch: str
    timeout: float
    time_to_start: float
    gateway: Gateway | None = None
    claimed: frozenset[str] = frozenset()

    @property
    def features(self) -> frozenset[str]:
        """Return what the target has. A woollama-style router is taken to have what the reference has."""
        return self.gateway.offered if self.gateway else features_of("all") | self.claimed

    @property
    def serves_http(self) -> bool:
        return not self.gateway or bool(self.gateway.command or self.gateway.url)

    @property
    def serves_models(self) -> bool:
        return not self.gateway or bool(self.gateway.ways_in)

    @property
    def is_running(self) -> bool:
        """Tell whether the gateway runs by itself, so that the suite can neither start nor configure it."""
        return bool(self.gateway and self.gateway.url)


class NeverStarted(AssertionError):
    def __init__(self, why: str, output: str = "") -> None:
        super().__init__(f"the router {why}")
        self.output = output


@contextmanager
def launching(target: Target | str, timeout: float = 10, time_to_start: float = 30) -> Iterator[Launch]:
    """Open a run against a target or a command. However it ends, nothing that was launched lives on."""
    # A bare command starts the reference or a build of it, which must be given every kind of provider.
    target = Target(target, claimed=features_of("all")) if isinstance(target, str) else target
    # A router's unix socket lies under this folder, and its whole path must fit in about 100 bytes.
    too_deep = len(os.fsencode(tempfile.gettempdir())) > 60
    with interruptible():
        scratch = tempfile.mkdtemp(prefix="wc-", dir="/tmp" if too_deep else None)
        with guarded(Path(scratch)):
            cwd = str(Path.cwd())
            yield Launch(target.command, cwd, scratch, timeout, time_to_start, target.gateway, target.claimed)
