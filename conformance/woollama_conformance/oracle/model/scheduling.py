"""Predicts what a pooled device must see as clients come and go, by the rules of docs/pooling.md.

`Pool` simulates the router's queue and the device. For each event of a contest, `foresee` applies the event,
and then lets the simulation run until it can only wait. What must happen on the way is listed in `effects`,
as short sentences such as "unload a" or "client 3 gets 503". The player waits for exactly these effects, so
it needs no clock.

The simulation repeats three things. It picks the next call to the device: list its models (a *reading*),
unload one or load one. It admits the waiting clients whose models are ready. And it ends the call, unless the
device is stalled. Where the manual leaves the router a choice, it raises `Undecided`.
"""

import json
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

from msgspec.structs import replace

from ..configs import Files, Happening
from ..data import Json
from .tables import Provider, capability_for

CRASHES = (404, 500, 502, 503)
"""After a model has failed with one of these statuses, it is loaded again."""
NOT_CHAT = {"embedding", "rerank", "reranking", "tts", "asr", "speech"}


class Undecided(Exception):
    """The manual leaves the router a choice here, so the contest ends without a fault."""


@dataclass(eq=False)
class Client:
    number: int
    model: str
    status: int


class Call(NamedTuple):
    """Describes a call to the device. `wanted` is the model that it helps to load."""

    action: str
    model: str
    wanted: str


def asked(number: int, model: str) -> str:
    return f"{model} is asked by client {number}"


def ended(number: int, status: int) -> str:
    return f"client {number} gets {status}"


def changed(action: str, model: str, loaded: list[str]) -> str:
    return f"load {model} beside {sorted(loaded)}" if action == "load" else f"unload {model}"


class Pool:
    def __init__(
        self, files: Files, is_ollama: bool, loaded: list[str], reported: Mapping[str, list[str]]
    ) -> None:
        self.files, self._is_ollama, self._reported = files, is_ollama, reported
        self.on_the_device = [self.canonical(model) for model in loaded]
        self.waiting: list[Client] = []
        self.running: list[Client] = []
        self.call: Call | None = None
        self.stalled: set[str] = set()
        self.broken: set[str] = set()
        self.effects: list[str] = []
        self.choices: list[str] = []
        """Names the rules that have just decided something, so that a generator can seek out rare ones."""
        self.readings = 0
        """How often the reference has read the device. Another router may need fewer readings."""
        self.outsiders_view: list[str] | None = None
        """What the device holds just before the router acts, if an outsider has changed that."""
        self._known: list[str] = []
        """What the router has last read, the least recently used first."""
        self._used: set[str] = set()
        self._crashed: set[str] = set()
        self._has_read = False

    def copy(self) -> Self:
        twin = copy(self)
        vars(twin).update(
            {name: copy(part) for name, part in vars(self).items() if isinstance(part, list | set)}
        )
        return twin

    def foresee(self, number: int, happening: Happening) -> Client | None:
        """Work out the effects of a happening. Return the client that finishes or leaves, if one does."""
        self.effects, self.choices, self.readings, self.outsiders_view, client = [], [], 0, None, None
        clients = self.running + self.waiting * (happening.what == "leave")
        match happening.what:
            case "ask":
                self._ask(number, happening)
            case "finish" | "leave" if clients:
                client = clients[happening.client % len(clients)]
                (self._finish if happening.what == "finish" else self._leave)(client)
            case "stall":
                # A load or an unload ends with a reading, so it cannot end while readings are stalled.
                self.stalled |= {"list", "load", "unload"} if happening.call == "list" else {happening.call}
            case "resume":
                self.stalled = set()
            case "break":
                self.broken.add(happening.call)
            case "mend":
                self.broken = set()
            case "outsider" if not (self.waiting or self.call):
                self.on_the_device = [*dict.fromkeys([*self.on_the_device, self.canonical(happening.model)])]
                self.outsiders_view = list(self.on_the_device)
            case "reload":
                self._reload(happening.limits)
            case "list":
                self.effects.append(json.dumps(self._listing(), sort_keys=True))
        self._settle()
        return client

    def canonical(self, model: str) -> str:
        return f"{model}:latest" if self._is_ollama and ":" not in model else model

    def _limit(self, key: str, usual: int | None) -> float:
        """Return the strictest limit of the providers. Only `queue_max` can be 0."""
        given = [table.get(key, usual) for table in self.files.providers.values()]
        limits = [each if each or key == "queue_max" else usual for each in given]
        return min((each for each in limits if each is not None), default=float("inf"))

    def _ask(self, number: int, happening: Happening) -> None:
        provider_name, _, name = happening.model.partition("/")
        provider, path = Provider(provider_name, self.files, {}), happening.path
        target = None if provider.is_for_other_things(name, path) else self._resolved(provider, name, path)
        self.choices += ["alias"] * (target != name) + ["crashed"] * (
            self.canonical(target or "") in self._crashed
        )
        if not target or provider.is_for_other_things(target, path):
            self.effects.append(ended(number, 400))
            return
        model, lost = self.canonical(target), self.canonical(happening.after_losing)
        ahead = sum(client.model == model for client in (*self.running, *self.waiting))
        if ahead >= self._limit("parallel", 1) + self._limit("queue_max", None):
            self.effects.append(ended(number, 503))
            return
        will_read = not (
            self.waiting or self.call or self.broken or name == "default" or self._is_ready(model)
        )
        if will_read and lost in self.on_the_device:
            self.on_the_device.remove(lost)
            self.outsiders_view = list(self.on_the_device)
            self.choices.append(
                "lost while busy" if any(each.model == lost for each in self.running) else "lost"
            )
        self.waiting.append(Client(number, model, happening.status))

    def _resolved(self, provider: Provider, name: str, path: str) -> str | None:
        """Return the model that an alias or `default` stands for, or None if no model fits."""
        preferred: str | None = provider.table.get("virtual", {}).get(name)
        if name != "default":
            return preferred or name
        self.readings += 1
        if "list" in self.broken | self.stalled or (self.call and not self.on_the_device):
            raise Undecided
        fit = [model for model in self.on_the_device if self._fits(provider, model, capability_for(path))]
        own = [self.canonical(model) for model in provider.table.get("models", [])]
        fitting, fit = len(fit), [model for model in fit if model in own] or fit
        is_preferred = preferred and self.canonical(preferred) in fit
        unfit = fitting < len(self.on_the_device)
        self.choices.append(f"default {path} {self._is_ollama} {unfit} {len(fit) < fitting} {is_preferred}")
        if preferred and (not fit or self.canonical(preferred) in fit):
            return preferred
        if len(fit) > 1:
            raise Undecided
        return fit[0] if fit else None

    def _fits(self, provider: Provider, model: str, capability: str) -> bool:
        if declared := provider.capabilities_of(model):
            return capability in declared
        reported = {word.lower() for word in self._reported.get(model, [])}
        return capability in reported or (capability == "chat" and not reported & NOT_CHAT)

    def _finish(self, client: Client) -> None:
        self.effects.append(ended(client.number, client.status))
        if client.status in CRASHES and client.model in self._known:
            self._crashed.add(client.model)
        self._leave(client)

    def _leave(self, client: Client) -> None:
        if client in self.waiting:
            self.waiting.remove(client)
            return
        self.running.remove(client)
        if client.model in self._known:
            self._known.remove(client.model)
            self._known.append(client.model)
            self._used.add(client.model)

    def _reload(self, limits: Mapping[str, Json]) -> None:
        providers = {name: table | limits.get(name, {}) for name, table in self.files.providers.items()}
        self.files = replace(self.files, providers=providers)

    def _listing(self) -> Json:
        """Return what /v1/models says of each model beyond its id."""
        if "list" in self.stalled:
            raise Undecided
        listed: Json = {}
        for name, table in self.files.providers.items():
            self.readings += 1
            is_known, own = "list" not in self.broken, table.get("models", [])
            for model in own:
                listed[f"{name}/{model}"] = [
                    self.canonical(model) in self.on_the_device if is_known else None,
                    None,
                ]
            others = set(self.on_the_device) - {self.canonical(model) for model in own}
            listed |= {f"{name}/{model}": [True, True] for model in others if is_known}
        return listed

    def _settle(self) -> None:
        """Run the simulation until the next step is up to a client, a model or the stalled device."""
        while True:
            self.call = self.call or self._next_call()
            self._admit()
            if self.call and self.call.action not in self.stalled:
                self._end(self.call)
            elif not self._time_out():
                return

    def _time_out(self) -> bool:
        """Refuse the clients that may not wait, and say whether there were any.

        Only a `queue_timeout` of 0 in every provider is simulated. A client then waits only for its own
        model's load.
        """
        if any(table.get("queue_timeout", 30) for table in self.files.providers.values()):
            return False
        late = [client for client in self.waiting if not self.call or client.model != self.call.wanted]
        self._refuse(late, 503)
        return bool(late)

    def _refuse(self, clients: list[Client], status: int) -> None:
        self.effects += [ended(client.number, status) for client in clients]
        self.choices += ["some go on waiting"] * (0 < len(clients) < len(self.waiting))
        self.waiting = [client for client in self.waiting if client not in clients]

    def _is_ready(self, model: str) -> bool:
        return model in self._known and model not in self._crashed

    def _excess(self, model: str) -> float:
        """Count the models that have to go before this one can be loaded."""
        held = {model, *self._known, *(client.model for client in self.running)}
        return 0 if model in self._known else max(len(held) - self._limit("pool_max", None), 0)

    def _admit(self) -> None:
        """Start each waiting client, in order, whose model is ready and has a free place."""
        is_swapping = self.call and self.call.action != "list"
        for client in list(self.waiting):
            if not self._is_ready(client.model):
                if self._excess(client.model) and not is_swapping:
                    return  # Later clients are held back, so that a busy model becomes idle.
            elif sum(other.model == client.model for other in self.running) < self._limit("parallel", 1):
                if client.model not in self.on_the_device:
                    raise Undecided  # The device has lost the model, and the router has not learned of it.
                self.waiting.remove(client)
                self.running.append(client)
                self.effects.append(asked(client.number, client.model))

    def _next_call(self) -> Call | None:
        """Return the call that the first client without a ready model needs: list, then unload, then load."""
        first = next((client for client in self.waiting if not self._is_ready(client.model)), None)
        if not first:
            self._has_read = False
            return None
        if not self._has_read:
            self.readings += 1
            return Call("list", first.model, first.model)
        action, model = (
            ("unload", self._victim(first)) if self._excess(first.model) else ("load", first.model)
        )
        if not model:
            return None
        if action == "unload":
            self._known.remove(model)
        self.effects.append(changed(action, model, self.on_the_device))
        return Call(action, model, first.model)

    def _victim(self, first: Client) -> str | None:
        """Choose the idle model that was used longest ago, and if possible one that nobody waits for."""
        needed = {client.model for client in (*self.running, *self.waiting[: self.waiting.index(first)])}
        idle = [model for model in self._known if model not in needed]
        choices = [model for model in idle if all(client.model != model for client in self.waiting)] or idle
        unused = [model for model in choices if model not in self._used]
        if len(unused) > 1 and (len(unused) > self._excess(first.model) or self.stalled or self.broken):
            raise Undecided
        self.choices.append(f"victim {min(len(idle), 2)} {choices[:1] == idle[:1]} {bool(unused)}")
        return choices[0] if choices else None

    def _end(self, call: Call) -> None:
        """Apply a call that the device has answered, and read the device again. A failure gives 502."""
        self.call = None
        if call.action not in self.broken and call.action != "list":
            others = [model for model in self.on_the_device if model != call.model]
            self.on_the_device = others + [call.model] * (call.action == "load")
        self.readings += call.action not in {"list", *self.broken}
        self._has_read = not self.broken & {call.action, "list"}
        if not self._has_read:
            self._refuse([client for client in self.waiting if client.model == call.wanted], 502)
            return
        new = [model for model in self.on_the_device if model not in self._known]
        self._known = new + [model for model in self._known if model in self.on_the_device]
        self._used = self._used.intersection(self._known).difference(new)
        self._crashed.intersection_update(self._known)
        if call.action == "load":
            self._crashed.discard(call.model)
            # All who wait for this model share its load.
            self.waiting.sort(key=lambda client: client.model != call.model)
