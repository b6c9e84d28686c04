"""Runs a scheduler against a real device: requests wait here, and its steps become management calls."""

import asyncio
import logging
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from ...config import Inferencer
from ...config.pooling import Protocol
from ...errors import InferenceError, busy, invalid
from ..capabilities import may_serve
from .residency import Loaded, Residency, residency_for
from .scheduler import Limits, Scheduler, Step, Ticket

if TYPE_CHECKING:
    from ..provider import Provider

# A name is put into a URL, a body and headers as it is. None of these characters can end it there.
_PLAIN_NAME = re.compile(r"(\w[\w .:@+-]{0,255}/){0,9}\w[\w .:@+-]{0,255}")

log = logging.getLogger(__name__)


class Device:
    """Holds the queue of all the providers that have one `management_url`."""

    residency: Residency

    def __init__(self) -> None:
        self._scheduler = Scheduler(Limits())
        self._queue_timeout = 0.0
        self._verdicts: dict[Ticket, asyncio.Future[Exception | None]] = {}
        self._stepping: asyncio.Task[None] | None = None

    def configure(self, residency: Residency, providers: list[Inferencer]) -> None:
        """Take the strictest limits of the providers. Requests that run or wait keep their places."""
        self.residency = residency
        self._queue_timeout = max(each.queue_timeout for each in providers)
        self._scheduler.limits = Limits(
            min(each.parallel or 1 for each in providers),
            min((each.pool_max for each in providers if each.pool_max), default=None),
            min((each.queue_max for each in providers if each.queue_max is not None), default=None),
        )
        self._advance()

    async def resolve(self, provider: Inferencer, name: str, capability: str) -> str:
        """Return the id that a name stands for. `default` is a model that is loaded already, if any fits."""
        if name != "default":
            return provider.virtual.get(name, name)
        try:
            loaded = await self.residency.loaded()
        except InferenceError:
            loaded = {model: [] for model in self._scheduler.loaded}
        if step := self._scheduler.step:  # In the middle of a swap the device may list nothing.
            loaded = loaded or {step.wanted: []}
        canonical, preferred = self.residency.canonical, provider.virtual.get(name)
        fit = [model for model in sorted(loaded) if may_serve(provider, model, capability, loaded[model])]
        fit = [model for model in fit if model in map(canonical, provider.models)] or fit
        if preferred and (not fit or canonical(preferred) in fit):
            return preferred
        if not fit:
            raise invalid("model", f"is `default`, but no {capability} model is loaded; set virtual.default")
        return fit[0]

    async def acquire(self, model: str) -> Ticket:
        """Wait until the model is loaded and has a free place. The caller must `release` the ticket."""
        if not _PLAIN_NAME.fullmatch(model):
            raise invalid("model", f"cannot be loaded: {model[:200]!r} is not a plain name")
        ticket = Ticket(self.residency.canonical(model))
        if not self._scheduler.join(ticket):
            raise _overloaded(f"the queue for {model!r} is full (queue_max)")
        verdict = self._verdicts[ticket] = asyncio.get_running_loop().create_future()
        try:
            self._advance()
            while not verdict.done():
                # The load of a request's own model has a time limit of its own, and the wait starts again.
                if self._stepping and self._is_loading(ticket):
                    await asyncio.wait([verdict, self._stepping], return_when=asyncio.FIRST_COMPLETED)
                    continue
                await asyncio.wait([verdict], timeout=self._queue_timeout)
                if not verdict.done() and not self._is_loading(ticket):
                    raise _overloaded(f"{model!r} had no free place within queue_timeout")
            if failure := verdict.result():
                raise failure
        except BaseException:
            self.release(ticket)
            raise
        finally:
            del self._verdicts[ticket]
        return ticket

    def release(self, ticket: Ticket, may_have_crashed: bool = False) -> None:
        if may_have_crashed:
            self._scheduler.doubt(ticket.model)
        self._scheduler.leave(ticket)
        self._advance()

    def close(self) -> None:
        if self._stepping:
            self._stepping.cancel()
            self._stepping = None

    def _is_loading(self, ticket: Ticket) -> bool:
        step = self._scheduler.step
        return step is not None and step.wanted == ticket.model

    def _advance(self) -> None:
        if step := self._scheduler.next_step():
            # The step has a task of its own, so it ends even if the request that caused it has gone.
            self._stepping = asyncio.create_task(self._take(step))
        for ticket in self._scheduler.admit():
            self._verdicts[ticket].set_result(None)

    async def _take(self, step: Step) -> None:
        try:
            self._scheduler.finish(await self._call(step))
        except Exception as error:  # The requests raise it. Even after a bug, the queue must go on.
            for ticket in self._scheduler.fail():
                self._verdicts[ticket].set_result(error)
        self._advance()

    async def _call(self, step: Step) -> Loaded:
        if step.action == "list":
            return await self.residency.loaded()
        log.info("%sing %r", step.action, step.model)
        return await (self.residency.load if step.action == "load" else self.residency.unload)(step.model)


def _overloaded(why: str) -> InferenceError:
    return busy(f"{why}; try again later", 5)


class Devices(dict[str, Device]):
    """Holds each device by its address. A device outlives a reload of the config, and so does its queue."""

    def attach(
        self, providers: Iterable["Provider"], protocols: Mapping[str, Protocol], environ: Mapping[str, str]
    ) -> None:
        """Give each pooled provider its device. The first provider of a device says how it is managed."""
        sharing: dict[str, list[Provider]] = {}
        for provider in providers:
            if address := provider.inferencer.device:
                provider.device = self.setdefault(address, Device())
                sharing.setdefault(address, []).append(provider)
        for address, [first, *others] in sharing.items():
            residency = residency_for(first, environ, protocols[first.inferencer.management_protocol])
            self[address].configure(residency, [each.inferencer for each in (first, *others)])
