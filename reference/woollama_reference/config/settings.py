"""Everything the router reads from its environment."""

import ipaddress
import math
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

_PACKAGE = Path(__file__).parents[1]
ADDRESS = re.compile(r"(?:\[(.+)\]|([^:]*))(?::(\d{0,5}))?", re.ASCII)
_INHERITED = {"HOME", "LANG", "LANGUAGE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"}
_INHERITED |= {spell(f"{name}_proxy") for name in ("http", "https", "no") for spell in (str.lower, str.upper)}
# Behind a proxy that inspects TLS, a child also needs its CA. Each runtime has its own variable for that.
_INHERITED |= {"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}
_ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://(\*|(\*\.)?[\w.-]+|\[[\da-f:]+\])(:(\d+|\*))?", re.ASCII)
_OLLAMA_PORT = 11434
_OLLAMA_URL = f"http://localhost:{_OLLAMA_PORT}"


class ConfigError(Exception):
    """The router cannot start as configured. The message names the place and the cause."""


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    token: str | None = field(repr=False)
    origins: str
    """A regular expression for the origins of the web pages that may call the router, or empty for none."""
    request_log: bool
    runtime_dir: Path
    config_dir: Path
    state_dir: Path
    examples_dir: Path
    ollama_url: str
    backend_timeout: float | None
    """Seconds of silence allowed to a backend. Here and below, None is no limit."""
    keep_alive: float | None
    """Seconds of silence after which a client's stream gets a sign of life."""
    tool_timeout: float | None
    connect_timeout: float | None
    retry_max: float
    """The longest wait before reconnecting to a tool server. 0 never reconnects."""
    max_nesting: int
    """A tool that came through this many routers is not offered again. 0 is no limit."""
    claude_bin: str
    claude_processes: int
    """How many `claude` programs may run at once."""
    anthropic_api_key: str | None = field(repr=False)
    anthropic_base_url: str
    agent_networking: str
    environ: Mapping[str, str] = field(repr=False)

    @property
    def child_environ(self) -> dict[str, str]:
        """Return the variables that a program started by the router inherits. No API key is among them."""
        return {k: v for k, v in self.environ.items() if k in _INHERITED or k.startswith("LC_")}

    @classmethod
    def from_env(cls, environ: Mapping[str, str] = os.environ) -> Self:
        env = {name: value for name, value in environ.items() if value}

        def number(name: str, default: float) -> float:
            try:
                if math.isfinite(value := float(env.get(name, default))):
                    return max(value, 0)
            except ValueError:
                pass
            raise ConfigError(f"{name} must be a number, not {env[name]!r}")

        def folder(name: str, xdg_name: str, under_home: str) -> Path:
            base = Path(env.get(xdg_name) or Path(env.get("HOME", "~"), under_home))
            return Path(env.get(name, base / "woollama")).expanduser().absolute()

        host, port = _address(env.get("WOOLLAMA_ADDRESS", ""))
        ollama_url = env.get("WOOLLAMA_OLLAMA_URL") or local_ollama(env.get("OLLAMA_HOST", "")) or _OLLAMA_URL
        installed = _PACKAGE / "examples"
        examples = installed if installed.is_dir() else _PACKAGE.parents[1] / "examples"
        return cls(
            host=host,
            port=port,
            token=env.get("WOOLLAMA_TOKEN"),
            origins=_origins(env.get("WOOLLAMA_ORIGINS", ""), has_token="WOOLLAMA_TOKEN" in env),
            request_log=env.get("WOOLLAMA_REQUEST_LOG", "").lower() not in ("0", "false", "no", "off"),
            runtime_dir=Path(env.get("XDG_RUNTIME_DIR") or tempfile.gettempdir()),
            config_dir=folder("WOOLLAMA_CONFIG_DIR", "XDG_CONFIG_HOME", ".config"),
            state_dir=folder("WOOLLAMA_STATE_DIR", "XDG_STATE_HOME", ".local/state"),
            examples_dir=Path(env.get("WOOLLAMA_EXAMPLES_DIR", examples)).expanduser().absolute(),
            ollama_url=ollama_url.rstrip("/").removesuffix("/v1"),
            backend_timeout=number("WOOLLAMA_BACKEND_TIMEOUT_SECS", 600) or None,
            keep_alive=number("WOOLLAMA_KEEP_ALIVE_SECS", 15) or None,
            tool_timeout=number("WOOLLAMA_TOOL_TIMEOUT", number("WOOLLAMA_MCP_CALL_TIMEOUT_SECS", 180))
            or None,
            connect_timeout=number("WOOLLAMA_MCP_CONNECT_TIMEOUT_SECS", 30) or None,
            retry_max=number("WOOLLAMA_MCP_RETRY_MAX_SECS", 60),
            max_nesting=int(number("WOOLLAMA_MCP_MAX_NESTING", 2)),
            claude_bin=env.get("WOOLLAMA_CLAUDE_BIN", "claude"),
            claude_processes=int(number("WOOLLAMA_CLAUDE_PROCESSES", 16)) or sys.maxsize,
            anthropic_api_key=env.get("ANTHROPIC_API_KEY"),
            anthropic_base_url=env.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
            agent_networking=env.get("WOOLLAMA_AGENT_NETWORKING", "limited"),
            environ=dict(environ),
        )


def _address(text: str) -> tuple[str, int]:
    match = ADDRESS.fullmatch(text)
    if not match or (port := int(match[3] or 0)) > 65535:
        raise ConfigError(f"WOOLLAMA_ADDRESS must look like 127.0.0.1:8080 or [::1]:8080, not {text!r}")
    return match[1] or match[2] or "127.0.0.1", port


def _origins(listed: str, has_token: bool) -> str:
    patterns = []
    for origin in listed.lower().replace(",", " ").split():
        origin = origin.removesuffix("/")
        if origin != "*" and not _ORIGIN.fullmatch(origin):
            examples = "https://chat.example, http://localhost:* or vscode-webview://*"
            raise ConfigError(f"WOOLLAMA_ORIGINS must list origins such as {examples}, not {origin!r}")
        if not has_token and re.fullmatch(r"\*|https?://\*(:.*)?", origin):
            raise ConfigError(f"{origin} in WOOLLAMA_ORIGINS admits every website, so set WOOLLAMA_TOKEN too")
        patterns.append(re.escape(origin).replace(r"\*", ".+"))
    return "|".join(patterns)


def local_ollama(ollama_host: str) -> str | None:
    """Return the URL that Ollama's own OLLAMA_HOST stands for, if it is on this machine.

    The variable was set for another program, so it may choose a port but never sends prompts elsewhere.
    """
    scheme, _, authority = ollama_host.strip().rstrip("/").rpartition("://")
    if not (match := ADDRESS.fullmatch(authority)):
        return None
    host = match[1] or match[2]
    if host in ("", "0.0.0.0", "::"):  # Ollama listens on every address.
        host = "localhost"
    if not is_loopback(host):
        return None
    port = match[3] or {"http": 80, "https": 443}.get(scheme, _OLLAMA_PORT)
    return f"{scheme or 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def is_loopback(host: str) -> bool:
    """Tell whether `host` is this machine. No name is resolved, since its owner decides where it points."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
