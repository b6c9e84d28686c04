"""OpenAI's Responses API, on the client's side and on the provider's."""

from dataclasses import replace

from ..base import Dialect, WholeReplyWatcher
from .items import NAME
from .provider import ResponsesReader, build_request
from .relay import ResponsesWatcher, has_effects, runs_tools

DIALECT = Dialect(
    NAME,
    "responses",
    build_request,
    ResponsesReader,
    ResponsesWatcher,
    has_effects=has_effects,
    runs_tools=runs_tools,
)
COUNTING, COMPACTING = (
    replace(
        DIALECT,
        route=route,
        watcher=WholeReplyWatcher,
        has_effects=lambda _: False,
        runs_tools=lambda _: False,
    )
    for route in ("responses/input_tokens", "responses/compact")
)
