"""Routers that cases share, one for each setup."""

from concurrent.futures import ThreadPoolExecutor

from .config import Config
from .router import Router
from .sandbox import Launch, NeverStarted, Sandbox, Setup, portable


@portable
def plain(sandbox: Sandbox) -> Config:
    return Config()


class Pool:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._sandboxes: dict[Setup, Sandbox] = {}
        self._routers: dict[Sandbox, Router | NeverStarted] = {}

    def sandbox(self, setup: Setup) -> Sandbox:
        if setup not in self._sandboxes:
            sandbox = self._sandboxes[setup] = Sandbox(self.launch)
            sandbox.configure(setup(sandbox))
        return self._sandboxes[setup]

    def router(self, sandbox: Sandbox) -> Router:
        """A config that will not start is tried once."""
        if sandbox not in self._routers:
            try:
                self._routers[sandbox] = sandbox.start()
                sandbox.journal.clear()
            except NeverStarted as failure:
                self._routers[sandbox] = failure
        if isinstance(router := self._routers[sandbox], NeverStarted):
            raise router
        return router

    def retire(self, setup: Setup) -> None:
        """The next case with this setup gets a new router."""
        sandbox = self._sandboxes.pop(setup)
        self._routers.pop(sandbox, None)
        sandbox.close()

    def close(self) -> None:
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(self.retire, list(self._sandboxes)))
