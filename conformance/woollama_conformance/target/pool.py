"""Routers that cases share, one for each set-up."""

from concurrent.futures import ThreadPoolExecutor

from .launch import Launch, NeverStarted
from .router import Router
from .sandbox import Sandbox
from .setups import Setup
from .setups import plain as plain


class Pool:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.has_served = False
        """Whether the target has started on any config."""
        self._sandboxes: dict[Setup, Sandbox] = {}
        self._routers: dict[Sandbox, Router | NeverStarted] = {}

    def sandbox(self, setup: Setup) -> Sandbox:
        if setup not in self._sandboxes:
            sandbox = self._sandboxes[setup] = Sandbox(self.launch)
            sandbox.configure(setup(sandbox))
        return self._sandboxes[setup]

    def router(self, sandbox: Sandbox) -> Router:
        """Return the sandbox's router, and start it on first use. A config that fails is tried once."""
        if sandbox not in self._routers:
            try:
                self._routers[sandbox] = sandbox.start()
                self.has_served = True
                sandbox.journal.clear()
            except NeverStarted as failure:
                self._routers[sandbox] = failure
        if isinstance(router := self._routers[sandbox], NeverStarted):
            raise router
        return router

    def is_fit_for_another_case(self, sandbox: Sandbox) -> bool:
        """Tell whether the last case left the router alive, idle, and willing to call its provider."""
        router = self._routers.get(sandbox)
        return sandbox.settle() and (not isinstance(router, Router) or sandbox.driver.recovers(router))

    def retire(self, setup: Setup) -> None:
        """End this set-up's router, so that the next case gets a new one."""
        sandbox = self._sandboxes.pop(setup)
        self._routers.pop(sandbox, None)
        sandbox.close()

    def close(self) -> None:
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(self.retire, list(self._sandboxes)))
