"""What the harness tells a launcher: where to listen, and which models to serve."""

import os
import shutil
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple


class Model(NamedTuple):
    id: str
    """What clients ask for."""
    name: str
    """What the provider calls it."""
    base_url: str
    key: str


def models() -> list[Model]:
    config = Path(_variable("WOOLLAMA_CONFIG_DIR"), "inferencers.toml")
    providers = tomllib.loads(config.read_text(encoding="utf-8-sig"))["inferencers"]
    return [
        Model(f"{provider}/{name}", name, table["base_url"], _key(table))
        for provider, table in providers.items()
        for name in table.get("models", [])
    ]


def address() -> tuple[str, str]:
    host, _, port = _variable("WOOLLAMA_ADDRESS").rpartition(":")
    if host != "127.0.0.1":
        sys.exit("the gateway will ask its clients for no key, so WOOLLAMA_ADDRESS must be 127.0.0.1:PORT")
    return host, port


def program(usual_name: str) -> str:
    """The launcher's argument, or else the usual name on PATH."""
    name = sys.argv[1] if sys.argv[1:] else usual_name
    return shutil.which(name) or sys.exit(f"cannot find {name}: put it on PATH, or give its path as argument")


def _key(table: dict[str, str]) -> str:
    # Gateways insist on a key even for a provider that takes none.
    return _variable(table["api_key_env"]) if "api_key_env" in table else "unused"


def _variable(name: str) -> str:
    return os.environ.get(name) or sys.exit(f"{name} is not set: give this launcher to woollama-conformance")
