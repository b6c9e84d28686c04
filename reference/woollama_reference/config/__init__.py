"""The environment and the config files, validated."""

from .files import Config, load_config
from .providers import Inferencer, Sampling
from .recipes import Pattern, Recipe, Variable
from .servers import HttpStore, McpStore, Server, Store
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
