"""A small request for each route that asks a model."""

from ..messages import CHAT, HI, Json

RUN = "/w1/patterns/plain/run"


def asking(model: str, streams: bool = False) -> list[tuple[str, Json]]:
    """Return each path with its body. With `streams`, a route that can stream is there both ways."""
    talks: dict[str, Json] = {
        CHAT: {"messages": HI},
        "/v1/responses": {"input": "hi", "store": False},
        "/v1/messages": {"messages": HI, "max_tokens": 9},
        RUN: {"input": "hi"},
    }
    others = {"/v1/embeddings": {"input": "hi"}, "/v1/images/generations": {"prompt": "hi"}}
    streamed = [(path, body | {"stream": True}) for path, body in talks.items() if streams]
    return [(path, {"model": model, **body}) for path, body in [*talks.items(), *others.items(), *streamed]]
