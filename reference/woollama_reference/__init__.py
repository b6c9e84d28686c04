"""The reference router, and its library API."""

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
