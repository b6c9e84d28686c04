"""Checks that the `param` of a 400 is something that a client can find in its request, or add to it.

It must be a name that the client, a provider or the config gave, or one that a client may have to add. The
check applies only if `extras.hardening` is claimed, and not to a request that continues a stored history.
"""

import re
from collections.abc import Iterable, Iterator

from . import routes, sse
from .exchange import Exchange
from .violation import Violation

CLAUSE = "HARD-21"
DOCUMENTED = {
    *("body", "model", "messages", "input", "items", "max_tokens", "prompt", "metadata"),
    *("conversation", "conversation_id", "response_id", "item_id"),
    *("options", "num_ctx", "truncation", "max_completion_tokens", "max_output_tokens"),
    *("store", "stream", "tools", "previous_response_id", "variables"),
}
"""What may be at fault although no request spells it.

These are the body, the required members, the parts of a path, and what a client may be told to add.
"""


def check(exchange: Exchange, said: Iterable[bytes]) -> Iterator[Violation]:
    """Judge one reply. `said` is all that may have given the router the name, such as the request.

    One word of a path is enough, since the last may be that of a missing member.
    """
    if exchange.status != 400 or not routes.find(exchange.method, exchange.path, exchange.for_anthropic):
        return
    match sse.json_or_text(exchange.body.decode(errors="replace")):
        case {"error": {"param": str(param)}} if words := re.findall(r"[A-Za-z_][\w-]*", param, re.ASCII):
            pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(words)})(?![\w-])".encode())
            if DOCUMENTED.isdisjoint(words) and not any(map(pattern.search, said)):
                yield Violation(CLAUSE, "the `param` of a 400 names no member of the request")
