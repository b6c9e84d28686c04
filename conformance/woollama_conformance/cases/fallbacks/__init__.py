"""Retries and fallbacks, for any gateway that claims them. Each model's name says what it stands for."""

from woollama_fixtures.provider import Answer, Provider
from woollama_fixtures.toolbox import Toolbox

from ...routes import RouteDriver
from ...routes.driver import Address
from ...target import Config, Router, Sandbox, portable, recipe
from ...target.fallbacks import Chain, Upstream

RETRIES = 2
TIMEOUT_SECONDS = 0.3


def chains_for(sandbox: Sandbox) -> list[Chain]:
    """Build the chains for what the run claims, so that no gateway is given a config that it cannot read."""
    claimed = sandbox.launch.claimed

    def upstream(name: str, kind: str = "chat", timeout: float | None = None) -> Upstream:
        return Upstream(name, sandbox.provider.base_url(name), kind, timeout)

    chains = [Chain([upstream("retried")], RETRIES)] if "retries" in claimed else []
    if "fallbacks" in claimed:
        second = upstream("second")
        chains += [
            Chain([upstream("first"), second, upstream("third")]),
            Chain([Upstream("dead", f"http://{sandbox.free_address()}/v1"), second]),
            *(
                Chain([upstream(f"before-{kind}"), upstream(f"{kind}-second", kind)])
                for kind in ("chat", "ollama", "responses", "messages")
                if f"provider.{kind}" in claimed
            ),
        ]
        if "fallbacks.timeout" in claimed:
            chains.append(Chain([upstream("slow", timeout=TIMEOUT_SECONDS), second]))
    return chains


@portable
def with_fallbacks(sandbox: Sandbox) -> Config:
    if not {"recipes", "fallbacks"} <= sandbox.launch.claimed:
        return Config(fallbacks=chains_for(sandbox))
    return Config(
        providers={"first": {"extra_body": {"seed": 1, "top_k": 1}}, "third": {"extra_body": {"seed": 3}}},
        recipes={
            "own": recipe("first/first", fallbacks=["third/third"]),
            "tools": recipe("first/first", ["box.ping"]),
        },
        servers={"box": sandbox.fake(Toolbox).serve("box")},
        fallbacks=chains_for(sandbox),
    )


def aim(route: RouteDriver, router: Router, chain: str) -> None:
    """Send the route's requests to the public model of a chain."""
    route.address = Address(router.model("fallbacks", chain))


def answer_by_model(provider: Provider, otherwise: Answer, **answers: Answer) -> None:
    provider.always(lambda request: answers.get(request.json["model"], otherwise))


def models_asked(provider: Provider) -> list[str]:
    """List the models that were asked, in order. A gateway may try each of them more than once."""
    return list(dict.fromkeys(request.json["model"] for request in provider.requests))
