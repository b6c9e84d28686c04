"""How each kind of target is configured, started and found ready."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, ClassVar, TypeAlias, TypeVar
from urllib.parse import urlsplit

from .config import KEY, Config
from .gateway import Gateway, Mistake, Route
from .greeting import Greeting, greet
from .launch import NeverStarted
from .process import Process
from .readiness import answers_http, exited_early, wait_while_alive
from .router import Router
from .templates import MODEL, Templates

if TYPE_CHECKING:
    from .sandbox import Sandbox

T = TypeVar("T")
Env: TypeAlias = Mapping[str, str | None]
"""Changes to the environment. None unsets a variable."""

RETRY_PAUSE = 0.1
LONGEST_PAUSE = 2


class Driver(ABC):
    """Gives the target of one sandbox its config, and starts it."""

    def __init__(self, sandbox: "Sandbox") -> None:
        self.sandbox = sandbox

    @abstractmethod
    def configure(self, config: Config) -> None: ...

    @abstractmethod
    def start(self, env: Env) -> Router: ...

    @abstractmethod
    def spawn_stdio(self, env: Env) -> Process: ...

    @abstractmethod
    def version(self) -> str: ...

    def recovers(self, router: Router) -> bool:
        """Tell whether the router serves again after a case in which its provider may have failed."""
        return True


class WoollamaDriver(Driver):
    """A command that reads woollama's variables and config files. docs/launch-protocol.md describes them."""

    def __init__(self, sandbox: "Sandbox") -> None:
        super().__init__(sandbox)
        sandbox.env |= {
            "WOOLLAMA_CONFIG_DIR": str(sandbox.config_dir),
            "WOOLLAMA_STATE_DIR": str(sandbox.state_dir),
            "WOOLLAMA_OLLAMA_URL": sandbox.provider.url,
            "WOOLLAMA_CLAUDE_BIN": str(sandbox.bin_dir / "claude"),
            "FAKE_API_KEY": KEY,
        }

    def configure(self, config: Config) -> None:
        self.sandbox.env |= {**config.chain_keys, **config.env}
        for name, text in config.files(self.sandbox.provider, self.sandbox.launch.claimed).items():
            self.sandbox.write(name, text)

    def start(self, env: Env) -> Router:
        address = self.sandbox.free_address()
        return self.sandbox.connect(self.sandbox.spawn(env={"WOOLLAMA_ADDRESS": address, **env}), address)

    def spawn_stdio(self, env: Env) -> Process:
        return self.sandbox.spawn("mcp", env=env, talks=True)

    def version(self) -> str:
        return _version_in(self.sandbox.run("--version"))


class DescribedDriver(Driver):
    """What a gateway that the suite starts and one that is already running have in common."""

    def __init__(self, sandbox: "Sandbox", gateway: Gateway) -> None:
        super().__init__(sandbox)
        self.gateway = gateway
        self.config = Config()
        sandbox.provider.expects_probes = True
        if gateway.url:
            # For a running gateway, /v1 at the root is a plain chat provider, and not Ollama's.
            sandbox.provider.ollama_paths = r"/ollama[^/]*/v1/"

    def configure(self, config: Config) -> None:
        self.config = config
        self.sandbox.env |= config.chain_keys
        # The benchmark brings a provider of its own.
        self._own_provider = config.providers.get("fake", {}).get("base_url")
        url = self._own_provider or self.sandbox.provider.base_url("fake")
        with _as_failure_to_start():
            self.templates = Templates(self.gateway, config, url, self.sandbox.config_dir)
        # Some gateways serve only the models that they discover.
        self.sandbox.provider.catalogues["fake"] = list(dict.fromkeys([MODEL, *config.models]))

    def version(self) -> str:
        if self.gateway.version or not self.gateway.version_command:
            return self.gateway.version
        with _as_failure_to_start():
            argv = self.templates.command("version_command", self.gateway.version_command)
            process = self.sandbox.execute(argv, self.templates.table("env", self.gateway.env))
        process.wait(self.sandbox.launch.time_to_start)
        return _version_in(process)

    def connect(self, url: str, process: Process | None) -> Router:
        """Wait until the gateway answers, with success if it has a path that tells its readiness."""
        router = Router(url, process, self.sandbox.journal, self.sandbox.replies)
        with _as_failure_to_start():
            headers = self.templates.table("headers", self.gateway.headers)
        router.adapt_to(self.gateway, headers, self.templates.model_id)
        path = self.gateway.ready_path

        def is_ready(seconds: float) -> bool:
            with suppress(AssertionError):
                return router.get(path or "/v1/models", wait=False).status < 300 or not path
            return False

        what = f"answer GET {path} with success" if path else "answer"
        self._wait(process, f"{what} at {url}", is_ready, RETRY_PAUSE)
        return router

    def _wait(
        self, process: Process | None, what: str, attempt: Callable[[float], T | None], pause: float
    ) -> T:
        if value := wait_while_alive(process, what, attempt, self.sandbox.launch.time_to_start, pause):
            return value
        assert process
        raise exited_early(process, "{{ host }}:{{ port }}")

    def _greet_until(self, router: Router, route: Route, seconds: float) -> Greeting:
        deadline, pause = time.monotonic() + seconds, RETRY_PAUSE
        while not (greeting := greet(router, self.sandbox.provider, route)).arrived:
            # A success that did not come from the fake came from another provider, which may charge for it.
            if greeting.status == 200 or self.sandbox.crashed or time.monotonic() + pause > deadline:
                break
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
        return greeting

    def _astray(self, router: Router, route: Route, greeting: Greeting) -> str:
        return (
            f"did not pass a {route.client} request for the model {router.model(route.kind)!r} "
            f"to the fake provider. It answered: {greeting.outcome}"
        )

    def _finish_starting(self) -> None:
        self.sandbox.replies.clear()
        self.sandbox.provider.reset()
        self.sandbox.enforce_tool_names()

    def _recovers_within(self, router: Router, seconds: float) -> bool:
        """Wait for any circuit breaker that the case opened, so that it cannot fail the next case."""
        requests, replies = self.sandbox.provider.requests, list(self.sandbox.replies)
        failed = any(not each.response or each.response.status >= 400 for each in requests) or any(
            reply.broken or reply.abandoned or b"error" in reply.received for reply in replies
        )
        if not (requests and failed):
            return True
        asked = [reply.asked.get("model") for reply in replies]
        routes = {router.model(route.kind): route for route in reversed(self.gateway.ways_in)}
        return all(
            self._greet_until(router, route, seconds).arrived for id, route in routes.items() if id in asked
        )


class LaunchedDriver(DescribedDriver):
    """A gateway that the suite starts from a command, on a config that it fills in from templates."""

    def start(self, env: Env) -> Router:
        began = time.monotonic()
        address = self.sandbox.free_address()
        process = self._spawn("command", self.gateway.command, address, env)
        if pattern := self.gateway.address_pattern:
            address = self._wait(
                process, "print its address", lambda _: re.search(pattern, process.output), 0.01
            )[1]
        self._wait(process, f"answer at {address}", lambda left: answers_http(address, left), 0.01)
        router = self.connect(f"http://{address}", process)
        # Some gateways answer before they have loaded their models.
        for route in [] if self._own_provider else self.gateway.ways_in[:1]:
            greeting = self._greet_until(router, route, self.sandbox.launch.timeout)
            if not greeting.arrived:
                raise NeverStarted(self._astray(router, route, greeting), process.output)
        self._finish_starting()
        self._seconds_to_start = time.monotonic() - began
        return router

    def spawn_stdio(self, env: Env) -> Process:
        address = self.sandbox.free_address()
        return self._spawn("mcp.stdio_command", self.gateway.mcp.stdio_command, address, env, talks=True)

    def recovers(self, router: Router) -> bool:
        # A new process has a closed breaker, so it is not worth waiting longer than a start takes.
        return self._recovers_within(router, self._seconds_to_start)

    def _spawn(self, key: str, command: str, address: str, env: Env, talks: bool = False) -> Process:
        self.sandbox.write("mcp.json", json.dumps({"mcpServers": self.config.servers}, indent=2))
        self.templates.listen_at(address)
        with _as_failure_to_start():
            self.templates.write_files()
            argv, own = self.templates.command(key, command), self.templates.table("env", self.gateway.env)
        return self.sandbox.execute(argv, {**own, **env}, talks)


class RunningDriver(DescribedDriver):
    """A gateway at a URL. It may be wired to a paid provider, so no case runs until it has reached ours."""

    _unrecovered: ClassVar[set[str]] = set()
    """The URLs of the gateways that did not call the provider again after its last failure."""

    def start(self, env: Env) -> Router:
        url = urlsplit(self.gateway.url)
        router = self.connect(f"{url.scheme}://{url.netloc}", None)
        first_routes: dict[str, Route] = {}
        for route in self.gateway.ways_in:
            first_routes.setdefault(route.kind, route)
        for route in first_routes.values():
            if not (greeting := greet(router, self.sandbox.provider, route)).arrived:
                raise NeverStarted(self._astray(router, route, greeting), self._advice(greeting))
            # The fake lists only its own names, so another one would be blamed on the gateway's model list.
            if route.kind == "chat" and greeting.asks_for(router.model()) and router.model() != MODEL:
                raise NeverStarted(
                    f"asked the fake provider for {router.model()!r}, but its name there is {MODEL!r}",
                    f"Have the gateway rename the model. If it passes names through, give --model {MODEL}.",
                )
        self._finish_starting()
        return router

    def _advice(self, greeting: Greeting) -> str:
        if self.gateway.url in self._unrecovered:
            return (
                "It served that model until a case made the provider fail, and has avoided the provider "
                "since. Turn off its cooldown or circuit breaker, and restart it. If that pause is short, "
                "allow for it with --start-timeout."
            )
        aim = f"point that model at http://{self.gateway.fakes}/v1 with the model name {MODEL!r}"
        how = "in a variable, and name that with --api-key-env NAME (in a gateway file, `api_key_env`)"
        if greeting.status in (401, 403):
            problem = "refuses the client key" if self.gateway.client_key else "asks for a client key"
            return (
                f"Nothing more was sent. The gateway probably {problem}. Put the right one {how}. "
                f"If the refusal came from another provider, {aim}."
            )
        advice = f"Nothing more was sent, since a paid provider may serve the model. Claim less, or {aim}."
        # Some gateways answer a request without a key with 400 or 500.
        may_need_a_key = greeting.status != 200 and not self.gateway.client_key
        return advice + f" If the gateway needs a client key, put that {how}." * may_need_a_key

    def spawn_stdio(self, env: Env) -> Process:
        raise NeverStarted("is already running, so the suite cannot start it on stdio")

    def recovers(self, router: Router) -> bool:
        if self._recovers_within(router, self.sandbox.launch.time_to_start):
            self._unrecovered.discard(self.gateway.url)
            return True
        self._unrecovered.add(self.gateway.url)
        return False


def driver_for(sandbox: "Sandbox") -> Driver:
    if not (gateway := sandbox.launch.gateway):
        return WoollamaDriver(sandbox)
    return RunningDriver(sandbox, gateway) if gateway.url else LaunchedDriver(sandbox, gateway)


def _version_in(process: Process) -> str:
    """Return the first version number that a successful command printed."""
    found = re.search(r"\d+\.\d[\w.+-]{0,40}", process.output) if process.status == 0 else None
    return found[0] if found else ""


@contextmanager
def _as_failure_to_start() -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise NeverStarted(f"cannot be started, since {mistake}") from None
