"""Says what a model is for, so that a request of another kind is refused before anything is loaded."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from ..config import Inferencer
from ..errors import invalid

_BY_ROUTE = {"embeddings": "embedding", "generations": "image"}
_NOT_CHAT = frozenset({"embedding", "rerank", "reranking", "tts", "asr", "speech"})


def needed_for(path: str) -> str:
    """Return the capability that a request to this path of a provider needs."""
    return _BY_ROUTE.get(path.rpartition("/")[2], "chat")


def declared(provider: Inferencer, model: str) -> list[str]:
    """List the capabilities of a model. If no pattern matches `NAME:latest`, it has those of `NAME`."""
    return _matching(provider, model) or _matching(provider, model.removesuffix(":latest"))


def _matching(provider: Inferencer, model: str) -> list[str]:
    """List the capabilities whose patterns match the model. Only `*` and `?` are special in a pattern."""
    return [
        capability
        for capability, patterns in provider.capabilities.items()
        if any(fnmatchcase(model, pattern.replace("[", "[[]")) for pattern in patterns)
    ]


def check(provider: Inferencer, model: str, capability: str) -> None:
    """Refuse a model that is declared to be for other things. One that is not declared at all is served."""
    if (known := declared(provider, model)) and capability not in known:
        raise invalid("model", f"names {model[:200]!r}, which is for {', '.join(known)} and not {capability}")


def may_serve(provider: Inferencer, model: str, capability: str, reported: Collection[str]) -> bool:
    """Tell whether `default` may stand for a model. The config outranks what the device reports."""
    if known := declared(provider, model):
        return capability in known
    return capability in reported or (capability == "chat" and _NOT_CHAT.isdisjoint(reported))
