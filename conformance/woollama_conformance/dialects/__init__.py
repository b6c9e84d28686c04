"""The client's side of each dialect, without I/O. Each folder here is one, and defines its `DIALECT`.

The provider's side is in `woollama_fixtures.dialects`.
"""

import pkgutil
from importlib import import_module

from .dialect import ClientDialect

__all__ = ["CLIENT_DIALECTS", "ClientDialect"]

CLIENT_DIALECTS: dict[str, ClientDialect] = {
    folder.name: import_module(f"{__name__}.{folder.name}").DIALECT
    for folder in pkgutil.iter_modules(__path__)
    if folder.ispkg
}
