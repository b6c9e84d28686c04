"""The environment and the config files, validated."""

from .files import load_config
from .schema import (
    Config,
    HttpStore,
    Inferencer,
    McpStore,
    Pattern,
    Recipe,
    Sampling,
    Server,
    Store,
    Variable,
)
from .settings import ConfigError, Settings, is_loopback

__all__ = [
    "Config",
    "ConfigError",
    "HttpStore",
    "Inferencer",
    "McpStore",
    "Pattern",
    "Recipe",
    "Sampling",
    "Server",
    "Settings",
    "Store",
    "Variable",
    "is_loopback",
    "load_config",
]
