"""Keeps the requests that a real client sent, and makes them into requests for any gateway.

A capture holds none of the client's prose, only its length. What the client sent back of the gateway's
replies is a placeholder too, since that differs from one gateway to the next.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

import woollama_golden
from woollama_fixtures.http import Request
from woollama_fixtures.prompts import Json

from .script import NOTE, QUESTIONS

FOLDER = Path(woollama_golden.__file__).parent / "clients"
OF_ONE_CONNECTION = {
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "host",
    "keep-alive",
    "transfer-encoding",
}
"""The headers that are not passed on, since each sender sets them for itself."""

_REPLY, _CALL_ID, _MODEL = "<reply>", "<call id>", "<model>"
_PROSE = re.compile(r"<(\d+) characters of prose>")
_FILLER = "This text stands in for the words of the client. "
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32,}")
_BILLING_LINE = "x-anthropic-billing-header:"
"""Claude Code sends this as a system block. It is protocol, and gateways look for it."""


class Capture(msgspec.Struct):
    target: str
    headers: dict[str, str]
    tools: list[Json]
    bodies: list[Json]
    """One for each step, without the tools, which are the same in all."""

    def body(self, step: int, model: str, echoes: Sequence[Sequence[Json]], call_id: str) -> Json:
        """Build the request of one step. `echoes` are what the client sends back of each earlier reply."""

        def fill(text: str) -> str:
            if prose := _PROSE.fullmatch(text):
                return (_FILLER * (int(prose[1]) // len(_FILLER) + 1))[: int(prose[1])]
            return {_MODEL: model, _CALL_ID: call_id}.get(text, text)

        body: Json = _with_strings(self.bodies[step] | {"tools": self.tools}, fill)
        field, replies = _history_field(body), iter(echoes)
        body[field] = [each for item in body[field] for each in (next(replies) if item == _REPLY else [item])]
        return body


@cache
def load(client: str) -> Capture:
    return msgspec.json.decode((FOLDER / f"{client}.json").read_bytes(), type=Capture)


def save(client: str, capture: Capture) -> None:
    (FOLDER / f"{client}.json").write_bytes(
        msgspec.json.format(msgspec.json.encode(capture), indent=1) + b"\n"
    )


def capture_of(requests: Sequence[Request], call_id: str) -> Capture:
    """Take all that is prose, random or the gateway's own out of the requests of one conversation."""
    first, ids = requests[0], dict[str, str]()

    def steady(text: str) -> str:
        """Number the random ids, and keep their form."""
        return _RANDOM_ID.sub(
            lambda id: ids.setdefault(id[0], f"{re.sub(r'[^-]', '0', id[0])[:-3]}{len(ids):03}"), text
        )

    def scrub(text: str) -> str:
        if NOTE in text:
            return NOTE
        if re.search(r"\s", text) and text not in QUESTIONS and not text.startswith(_BILLING_LINE):
            return f"<{len(text)} characters of prose>"
        return {first.json["model"]: _MODEL, call_id: _CALL_ID}.get(text) or steady(text)

    bodies = []
    for request in requests:
        field, body = _history_field(request.json), dict(request.json)
        runs = groupby(body[field], _is_by_model)
        body[field] = [item for by_model, run in runs for item in ([_REPLY] if by_model else run)]
        del body["tools"]
        bodies.append(_with_strings(body, scrub))
    headers = {name: steady(text) for name, text in first.headers.items() if name not in OF_ONE_CONNECTION}
    return Capture(first.target, headers, _with_strings(first.json["tools"], scrub), bodies)


def echoes_in(body: Json) -> list[list[Json]]:
    """Return what a request sends back of each earlier reply."""
    return [list(run) for by_model, run in groupby(body[_history_field(body)], _is_by_model) if by_model]


def _history_field(body: Json) -> str:
    return "input" if "input" in body else "messages"


def _is_by_model(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in (
        "reasoning",
        "function_call",
        "item_reference",
    )


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {name: _with_strings(each, change) for name, each in value.items()}
    if isinstance(value, list):
        return [_with_strings(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
