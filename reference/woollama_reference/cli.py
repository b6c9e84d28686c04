"""The command line. Each command imports only what it needs, so that all of them start quickly."""

import argparse
import gc
import logging

from yarl import URL

from .config import Config, ConfigError, Settings, load_config
from .serving import logs
from .version import VERSION

log = logging.getLogger(__name__)


def main() -> int:
    # Start-up makes no garbage, and collecting would make it 10% slower. serving/tuning.py enables it again.
    gc.disable()
    parser = argparse.ArgumentParser(
        prog="woollama-reference",
        description="Route OpenAI and MCP clients to models and tools. With no command, serve HTTP.",
        epilog="It listens on WOOLLAMA_ADDRESS (default: a free loopback port), and reads mcp.json, "
        "recipes.toml and inferencers.toml from WOOLLAMA_CONFIG_DIR (default: ~/.config/woollama).",
    )
    parser.add_argument("-V", "--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(dest="command", title="commands")
    commands.add_parser("mcp", help="serve MCP on stdin and stdout")
    commands.add_parser("check-config", help="validate the config files, and connect to nothing")
    arguments = parser.parse_args()

    logs.set_up()
    try:
        settings = Settings.from_env()
        config = load_config(settings)
        for warning in config.warnings:
            log.warning("%s", warning)
        if arguments.command == "check-config":
            _summarise(config, settings)
        else:
            from .serving.router import serve_http, serve_stdio

            (serve_stdio if arguments.command == "mcp" else serve_http)(config, settings)
    except (ConfigError, OSError) as error:
        log.error("%s", error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _summarise(config: Config, settings: Settings) -> None:
    files = {
        "mcp.json": config.servers,
        "recipes.toml": config.recipes,
        "inferencers.toml": config.inferencers,
    }
    for name, entries in files.items():
        path = settings.config_dir / name
        origin = "" if path.exists() else " (absent, so the bundled one is used)"
        print(logs.printable(f"{path}{origin}: {', '.join(entries) or 'nothing'}"))
    print(f"Ollama: {URL(config.inferencers['ollama'].base_url).with_user(None).with_query(None)}")
    print(logs.printable(f"example servers: {settings.examples_dir}"))
    print("config OK")
