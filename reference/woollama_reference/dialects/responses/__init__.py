"""OpenAI's Responses API, on the client's side and on the provider's."""

from ..base import Dialect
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
