"""Makes contests: a pooled device with random limits, and clients that come and go.

For each event a few candidates are drawn, and their effects are predicted. The one that leads to the least
tested situation is taken.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from woollama_fixtures.device import CUSTOM_PROTOCOL, PLAIN_PROTOCOL

from ..actions import Contest
from ..configs import CHAT, EMBEDDINGS, IMAGES, MESSAGES, RESPONSES, Files, Happening
from ..data import Json
from ..model.scheduling import Pool, Undecided
from .values import Values

CANDIDATES = 4
MODELS = ("a", "b", "org/c:1b", "d")
PROTOCOLS: dict[str, Json] = {
    "custom": CUSTOM_PROTOCOL,
    "plain": PLAIN_PROTOCOL,
    "warm": {"kind": "ollama", "keep_alive": -1},
}
STYLES: dict[str, dict[str, float]] = {
    "one at a time": {"ask": 10, "outsider": 1.5, "list": 0.5, "reload": 0.5},
    "crowded": {"ask": 10, "finish": 7, "leave": 2, "reload": 0.7, "outsider": 0.3},
    "impatient": {"ask": 10, "finish": 5, "stall": 1, "resume": 1},
    "slow": {"ask": 10, "finish": 6, "leave": 2, "stall": 4, "resume": 2.5, "reload": 0.4, "list": 0.3},
    "faulty": {"ask": 10, "finish": 7, "stall": 3, "resume": 2, "break": 2, "mend": 3, "list": 0.7},
    "named": {"ask": 10, "outsider": 3, "list": 1.5},
    "bursts": {},
}
"""The weights of the happenings. Where no model finishes by chance, each does so as soon as it is asked."""
BURST = ("stall", "ask", "ask", "ask", "resume", "finish", "finish", "finish")
BURSTS = ("ask", "finish", "ask", "finish", *BURST, *BURST, *BURST[:4], "break", "resume", "mend", "finish")
"""In this order, several clients arrive while one call to the device is under way."""


def contest(values: Values, style: str, met: Counter[object]) -> Contest:
    """Return a contest that seeks out the situations which have been `met` least often, and count its own."""
    protocol = values.choice(["device", "device", "ollama", "ollama", *PROTOCOLS])
    is_ollama = protocol in ("ollama", "warm")
    files = Files(protocols={protocol: PROTOCOLS[protocol]} if protocol in PROTOCOLS else {})
    if values.chance(0.1):
        # A table with a built-in protocol's name is ignored.
        files.protocols |= {"device": CUSTOM_PROTOCOL, "ollama": PLAIN_PROTOCOL}
    for name in ["p", "q"][: values.choice([1, 1, 2])]:
        files.providers[name] = _limits(values) | (
            _names(values, is_ollama) if style == "named" or values.chance(0.3) else {}
        )
        files.providers[name] |= values.some(0.2, queue_timeout=values.choice([0, 0, 300]))
        if style == "impatient":
            files.providers[name]["queue_timeout"] = 0
        if style == "bursts":
            files.providers[name] = {
                "pool_max": values.choice([1, 2, 2, 3]),
                "parallel": values.choice([1, 2]),
            }
    if protocol != "device" or values.chance(0.5):
        files.providers["p"]["management_protocol"] = protocol
    loaded = values.several([*MODELS, "embed"], values.choice([0, 0, 1, 3]), least=0)
    if style == "named" and values.chance(0.5):
        # `default` has a choice only among several loaded models.
        loaded = values.sample(MODELS, 3)
    words = [["chat"], ["Embedding"], ["tts", "image"], ["vision"], ["chat", "embedding"], ["rerank"], []]
    reported = {model: values.choice(words) for model in (*MODELS, "embed") if protocol == "device"}
    pool = Pool(files, is_ollama, loaded, reported)
    happenings, weights = list[Happening](), STYLES[style]
    for number in range(len(BURSTS)):
        if style == "bursts":
            kinds = [BURSTS[number]] * CANDIDATES
        elif pool.running and "finish" not in weights:
            kinds = ["finish"]
        else:
            kinds = values.choices(list(weights), list(weights.values()), k=CANDIDATES)
        candidates = [_happening(values, what, files, style) for what in kinds]
        if futures := list(_futures(pool, number, candidates)):
            happening, pool, situation = min(futures, key=lambda future: met[future[2]])
            met[situation] += 1
            happenings.append(happening)
    return Contest(config=files, loaded=loaded, reported=reported, happenings=happenings)


def _futures(
    pool: Pool, number: int, candidates: list[Happening]
) -> Iterator[tuple[Happening, Pool, object]]:
    """Yield each happening that has a fixed effect, with the pool after it and its situation."""
    for happening in candidates:
        with suppress(Undecided):
            after = pool.copy()
            after.foresee(number, happening)
            state = _state_of(after)
            if after.effects or state != _state_of(pool) or happening.what in ("reload", "outsider"):
                effects = sorted(
                    re.sub(r"client \d+|^\S+ is|(?<=load) .*|{.*", "", each) for each in after.effects
                )
                yield happening, after, (happening.what, *effects, *after.choices, state)


def _state_of(pool: Pool) -> object:
    """Describe a pool without the names of its models, and without counting far."""
    crowds = [
        (min(len(each), 3), min(len({c.model for c in each}), 2)) for each in (pool.waiting, pool.running)
    ]
    # A queue such as a, b, a shows whether the two clients of `a` share one load.
    runs = [model for model, _ in groupby(client.model for client in pool.waiting)]
    return (
        *crowds,
        len(runs) > len(set(runs)),
        pool.call and pool.call.action,
        bool(pool.stalled),
        bool(pool.broken),
    )


def _limits(values: Values) -> Json:
    limits = values.some(0.9, pool_max=values.choice([0, 1, 1, 2, 2, 2, 3]))
    limits |= values.some(0.6, parallel=values.choice([0, 1, 2, 2, 3]))
    return limits | values.some(0.35, queue_max=values.choice([0, 1, 2]))


def _names(values: Values, is_ollama: bool) -> Json:
    def spelled(model: str) -> str:
        return f"{model}:latest" if is_ollama and ":" not in model and values.chance(0.4) else model

    # The target of an alias is not looked up again, and an alias may hide a model.
    aliases = values.some(
        0.6, fast=values.choice([*MODELS, "embed"]), default=values.choice(MODELS), d="a", e="fast"
    )
    kinds = values.some(
        0.6, embedding=["embed", "fast"][: values.randint(1, 2)], chat=["a", "org/*"], image=["b"]
    )
    aliases = {alias: spelled(model) for alias, model in aliases.items()}
    models = [spelled(model) for model in values.several([*MODELS, "embed"], 3, 0)]
    return values.some(0.75, virtual=aliases, models=models, capabilities=kinds)


def _happening(values: Values, what: str, files: Files, style: str) -> Happening:
    happening = Happening(what)  # type: ignore[arg-type]
    provider = values.choice(list(files.providers))
    if what == "ask":
        names, paths = (
            [*MODELS, "a", "a", "b", "a:latest"],
            [CHAT, CHAT, CHAT, MESSAGES, RESPONSES, EMBEDDINGS],
        )
        if style == "named":
            names, paths = (
                [*MODELS, *["default"] * 5, "fast", "fast", "e", "embed"],
                [*paths, EMBEDDINGS, IMAGES],
            )
        happening.model, happening.path = f"{provider}/{values.choice(names)}", values.choice(paths)
        happening.stream = happening.path not in (EMBEDDINGS, IMAGES) and values.chance(0.3)
        happening.status = values.choice([400, 404, 429, 500, 502, 503]) if values.chance(0.15) else 200
        happening.after_losing = values.choice(MODELS) if values.chance(0.15) else ""
    elif what in ("finish", "leave"):
        happening.client = values.choice([0, 0, 1, 2, -1])
    elif what in ("break", "stall"):
        happening.call = values.choice(["list", "list", "load", "load", "unload"])
    elif what == "outsider":
        happening.model = values.choice([*MODELS, "embed", "foreign"])
    elif what == "reload":
        happening.limits = {provider: _limits(values)}
    return happening
