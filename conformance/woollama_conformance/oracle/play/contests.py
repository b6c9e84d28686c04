"""Plays a contest, and compares the router with the prediction of `scheduling` after each event.

The order in which the router reads the requests decides everything, so clients use plain connections without
threads. Nothing shows from outside that a request is queued. So each event ends with two requests for
/health: a router that has answered them has also read what was sent before.
"""

import json
import select
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from http.client import HTTPConnection, HTTPException

from msgspec import structs

from woollama_fixtures import Gate, refuses, says
from woollama_fixtures.device import Action, Device
from woollama_fixtures.http import Request, json_response
from woollama_fixtures.journal import Overdue
from woollama_fixtures.provider import Answer, succeeds

from ...target import KEY
from ..actions import Contest
from ..configs import CHAT, IMAGES, MESSAGES, RESPONSES, Files, Happening
from ..data import Json
from ..model import scheduling
from ..model.scheduling import Pool, Undecided
from .events import Event
from .session import Session

TIME_TO_READ = 0.3
"""How long to wait for the router to list the device's models. It need not; the wait only keeps the order."""
TIME_TO_NOTICE = 0.5
"""How long a router may take to notice that a client has left. Only a contest's second play waits for it."""
UNLIMITED = 1000
_BROKEN = json_response({"error": "it is broken"}, 500)


def perform(contest: Contest, event: Event, session: Session) -> None:
    session.cleanup.callback(session.stage.take_back, session.router)
    event.document = _first_surprise(contest, session, patience=0)
    if event.document and any(each.what == "leave" for each in contest.happenings):
        event.document = _first_surprise(contest, session, TIME_TO_NOTICE)
    event.seen = {"surprise": event.document}


def _first_surprise(contest: Contest, session: Session, patience: float) -> Json | None:
    """Play the contest on a new device. `patience` is the time to wait after each client that leaves."""
    with closing(_Play(contest, session, patience)) as play, suppress(Undecided):
        return play.first_surprise()
    return None


@dataclass
class _Client:
    connection: HTTPConnection
    status: int
    gate: Gate


class _Play:
    def __init__(self, contest: Contest, session: Session, patience: float) -> None:
        self._patience = patience
        self._contest, self._session, self._journal = contest, session, session.sandbox.journal
        self._provider, self._clients = session.sandbox.provider, dict[int, _Client]()
        self._seen: list[str] = []
        self._readings = 0
        self._gates: dict[Action, Gate] = {"list": Gate(), "unload": Gate(), "load": Gate()}
        """Each is closed while the device stalls that kind of call."""
        protocol = (
            contest.config.providers["p"].get("management_protocol", "device").replace("warm", "ollama")
        )
        self._pool = Pool(contest.config, protocol == "ollama", contest.loaded, contest.reported)
        # A router remembers a device by its address, so each contest has a new one.
        url = f"{self._provider.url}/{session.stage.new_device_name()}"
        device = self._device = Device(url, self._journal, KEY, protocol, parallel=UNLIMITED)
        device.loaded, device.reported = list(self._pool.on_the_device), contest.reported
        device.before_a_call = self._note_a_call
        self._provider.devices[device.name] = device
        self._reload(contest.config)
        self._router_retries = self._find_out_whether_it_retries()
        self._provider.always(self._answer)

    def _reload(self, files: Files) -> None:
        url, providers = self._device.url, {}
        for number, (name, table) in enumerate(files.providers.items()):
            # The first provider's key manages the device, and a slash does not make it another device.
            key = "SECOND_KEY" if number else "FAKE_API_KEY"
            providers[name] = table | {
                "base_url": f"{url}/v1",
                "management_url": url + "/" * number,
                "api_key_env": key,
            }
        self._session.stage.lend(structs.replace(files, providers=providers), self._session.router)

    def _find_out_whether_it_retries(self) -> bool:
        """Say whether the router repeats a failed request. If so, its queue after a failure is not judged."""
        self._provider.always(refuses(503, "busy"))
        self._session.router.chat("ollama/m")
        return len(self._provider.requests) > 1

    def _note_a_call(self, action: Action, model: str) -> None:
        if action == "list":
            self._readings += 1
            self._journal.wake()
        else:
            self._note(scheduling.changed(action, model, self._device.loaded))
        self._gates[action].wait()

    def _note(self, effect: str) -> None:
        self._seen.append(effect)
        self._journal.wake()

    def _answer(self, request: Request) -> Answer:
        number = int(request.body.partition(b"client-")[2].partition(b'"')[0])
        client = self._clients[number]
        self._note(scheduling.asked(number, self._pool.canonical(request.json["model"])))
        if client.status == 200 and request.prompt:
            return says("Half", client.gate, " and the rest")
        answer = succeeds if client.status == 200 else refuses(client.status, "no")
        return replace(self._provider.render(answer, request), before=[client.gate])

    def first_surprise(self) -> Json | None:
        """Play each event. Return the first whose effects differ from the prediction, or None."""
        for number, happening in enumerate(self._happenings()):
            self._seen, self._readings = [], 0
            client = self._pool.foresee(number, happening)
            expected = sorted(self._pool.effects)
            if self._router_retries and any("gets" in each and "gets 200" not in each for each in expected):
                return None
            self._carry_out(number, happening, client)
            if (seen := self._effects(expected)) != expected:
                return {"after": [number, happening.parts], "expected": expected, "seen": seen}
        return None

    def _happenings(self) -> Iterator[Happening]:
        """Yield the contest's own happenings, and then those that let every client finish."""
        yield from (*self._contest.happenings, Happening("mend"), Happening("resume"))
        while self._pool.running:
            yield Happening("finish")

    def _carry_out(self, number: int, happening: Happening, client: scheduling.Client | None) -> None:
        pool, device = self._pool, self._device
        if pool.outsiders_view is not None:
            device.loaded = pool.outsiders_view
        device.failing = {call: _BROKEN for call in self._gates if call in pool.broken}
        for call, gate in self._gates.items():
            (gate.clear if call in pool.stalled else gate.open)()
        match happening.what:
            case "ask":
                self._ask(number, happening)
            case "finish" if client:
                self._clients[client.number].gate.open()
            case "leave" if client:
                self._clients.pop(client.number).connection.close()
                time.sleep(self._patience)
            case "reload":
                self._reload(pool.files)
            case "list":
                self._list_the_models()

    def _connect(self) -> HTTPConnection:
        return HTTPConnection(self._session.router.address, timeout=self._journal.timeout)

    def _ask(self, number: int, happening: Happening) -> None:
        text = f"client-{number}"
        body: Json = {"model": happening.model, "prompt" if happening.path == IMAGES else "input": text}
        if happening.path in (CHAT, MESSAGES):
            body = {
                "model": happening.model,
                "messages": [{"role": "user", "content": text}],
                "max_tokens": 16,
            }
        body |= {"store": False} if happening.path == RESPONSES else {}
        body |= {"stream": True} if happening.stream else {}
        client = self._clients[number] = _Client(self._connect(), happening.status, Gate())
        headers = {"content-type": "application/json", **self._session.router.headers}
        client.connection.request("POST", happening.path, json.dumps(body).encode(), headers)

    def _list_the_models(self) -> None:
        entries = self._session.router.get("/v1/models").json["data"]
        own = [each for each in entries if each["id"].partition("/")[0] in self._pool.files.providers]
        listed = {each["id"]: [each.get("loaded"), each.get("undeclared")] for each in own}
        self._note(json.dumps(listed, sort_keys=True))

    def _effects(self, expected: list[str]) -> list[str]:
        """Wait for the expected effects, or for any other. Then return all that there have been."""
        pool = self._pool
        staying = {client.number for client in (*pool.running, *pool.waiting)}
        at_the_fakes = Counter(each for each in expected if not each.startswith("client"))
        with suppress(Overdue):
            self._journal.wait_for("the effects", lambda: not Counter(self._seen) < at_the_fakes)
        if Counter(self._seen) == at_the_fakes:
            for number in self._clients.keys() - staying:
                self._read_the_reply(number)
            with suppress(Overdue):
                self._journal.wait_for("the readings", self._has_been_read, TIME_TO_READ)
        self._let_the_router_catch_up()
        for client in pool.waiting:
            if select.select([self._clients[client.number].connection.sock], [], [], 0)[0]:
                self._read_the_reply(client.number)
        return sorted(self._seen)

    def _has_been_read(self) -> bool:
        is_answering = any(request in self._provider.in_flight for request in self._device.last_call.values())
        return self._readings >= self._pool.readings and not is_answering

    def _read_the_reply(self, number: int) -> None:
        client = self._clients.pop(number)
        with suppress(OSError, HTTPException):
            reply = client.connection.getresponse()
            reply.read()
            # The router's own 503 says when to try again.
            lacks_advice = (
                reply.status == 503 and not client.gate.is_set() and not reply.getheader("retry-after")
            )
            self._note(scheduling.ended(number, reply.status) + " without Retry-After" * lacks_advice)
        client.connection.close()

    def _let_the_router_catch_up(self) -> None:
        connection = self._connect()
        with suppress(OSError, HTTPException):
            for _ in range(2):
                connection.request("GET", "/health", headers=self._session.router.headers)
                connection.getresponse().read()
        connection.close()

    def close(self) -> None:
        for client in self._clients.values():
            client.connection.close()
        self._let_the_router_catch_up()
        for gate in (*self._gates.values(), *(client.gate for client in self._clients.values())):
            gate.open()
