"""The reference router, and its library API.

docs/library.md explains the API, and docs/architecture.md the layers. Each of these rules has one place:

- `providers/dialects.py`: a request is relayed or translated, by the provider's `dialect` key.
- `providers/exchange.py`: every request to a provider is one `Exchange`, which holds its place in the queue
  until the reply ends.
- `providers/devices/scheduler.py`: who runs next on a pooled device, and what is loaded.
- `providers/fallbacks.py`: a fallback is tried only while the client has received nothing.
- `dialects/native.py`: a field of one dialect is forwarded to that dialect. Another dialect drops it if it
  cannot change the answer, and otherwise refuses it.
- `dialects/history.py`: a history has the order and shape that providers accept.
- `dialects/signatures.py`: signed reasoning crosses a client of another dialect in one opaque string.
- `effects.py`: after a tool has run or a turn was stored, no failure invites a retry.

To follow a chat request from end to end, read the first three steps. Each later step can be read without the
others.

1. `lm/{parts,messages,settings,model,events}.py`, `errors.py`.
2. Relayed: `surfaces/http/{endpoint,replies}.py`, `surfaces/openai/chat.py`, `surfaces/relaying.py`,
   `providers/{registry,dialects,relay,exchange}.py`.
3. Translated: `engine/`, `providers/remote.py`, `dialects/base.py`, `dialects/chat/`.
4. Tools: `mcp_protocol/`, `downstream/`, then `surfaces/mcp/`.
5. State: `dialects/responses/`, `surfaces/openai/responses.py`, then `conversations/`.
6. Claude: `dialects/messages/`, `providers/claude/`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .config import Recipe
    from .engine.tools import ToolProvider
    from .errors import InferenceError
    from .library import complete, complete_stream, orchestrate, orchestrate_events
    from .lm import Answer, Done, ToolFinished, ToolOutput, ToolStarted
    from .providers.registry import ModelRegistry

__all__ = [
    "Answer",
    "Done",
    "InferenceError",
    "ModelRegistry",
    "Recipe",
    "ToolFinished",
    "ToolOutput",
    "ToolProvider",
    "ToolStarted",
    "complete",
    "complete_stream",
    "orchestrate",
    "orchestrate_events",
]


def __getattr__(name: str) -> Any:
    """Import a name on first use, so that `woollama_reference.lm` needs only the standard library."""
    if name in __all__:
        for path in (".lm", ".errors", ".library"):
            if hasattr(module := import_module(path, __name__), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
