"""The client's side of each dialect, without I/O. Each folder here is one, and defines its `DIALECT`.

The provider's side is in `woollama_fixtures.dialects`.

To add a dialect, give it a folder here and one in `woollama_fixtures/dialects/`. Both are discovered. Then
add its features, its row in `routes/limits.toml`, and its wire checks in `wire/routes.py`. The suite's reader
and writer could share a mistake, so each dialect also has cases with literal bytes.

A new quirk of a provider is one function in `woollama_fixtures/quirks/`. It becomes a case, and the oracle
uses it too.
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
