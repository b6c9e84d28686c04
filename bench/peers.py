"""Finds the other routers, or installs each from its registry into an environment of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
HOME = ROOT / ".nox/routers"
GATEWAYS = ROOT / "examples/gateways"
LOOPBACK_ONLY = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
"""Runs the command that follows in a network namespace, which has only the loopback interface."""


class Peer(NamedTuple):
    program: str
    """Its path inside its environment."""
    installer: tuple[str, ...]
    """Run in that environment's folder."""
    manifest: Path | None = None


def _conda(*packages: str) -> tuple[str, ...]:
    return ("micromamba", "create", "--yes", "--quiet", "--prefix", "./env", "-c", "conda-forge", *packages)


WOOLLAMAS = {"woollama": "0.17.0", "woollamad": "0.16.0"}
"""The peers that take woollama's config, and their versions."""
_PIP = ("bin/pip", "install", "--quiet")
_NPM = ("npm", "install", "--prefix", ".")
# Its baseline holds for these libraries. It needs fastmcp without saying so, and cannot start on fastmcp 4.
_WOOLLAMA = (
    *(f"woollama[agents]=={WOOLLAMAS['woollama']}", "woollama-core==0.9.0", "anthropic==2.25.0"),
    *("fastmcp==3.4.18", "mcp==1.29.1", "jsonschema==4.26.0", "pydantic==2.14.4"),
    *("fastapi==0.170.9", "starlette==1.11.2", "sse-starlette==5.0.1", "uvicorn==0.58.0", "h11==0.16.0"),
    *("httpx==0.29.0", "httpcore==1.0.9", "httpx2==2.18.4", "anyio==4.17.0"),
)
# `go install` refuses a module that has replace directives, so it is built from a copy.
_BUILD_CLIPROXYAPI = """
module=github.com/router-for-me/CLIProxyAPI/v6@v6.9.28
go mod download $module
rm -rf source && cp -R "$(go list -m -f '{{.Dir}}' $module)" source && chmod -R u+w source
CGO_ENABLED=0 go build -C source -ldflags '-X main.Version=6.9.28' -o ../bin/cli-proxy-api ./cmd/server
rm -rf source
"""
PEERS = {
    "woollamad": Peer(
        "bin/woollamad", ("cargo", "install", "--root", ".", f"woollama-server@{WOOLLAMAS['woollamad']}")
    ),
    "woollama": Peer("bin/woollama", (*_PIP, *_WOOLLAMA)),
    "litellm": Peer("bin/litellm", (*_PIP, "litellm[proxy]==1.108.22")),
    "portkey": Peer("node_modules/.bin/gateway", ("npm", "install"), GATEWAYS / "package.json"),
    "nginx": Peer("env/bin/nginx", _conda("nginx=1.31.1")),
    "aichat": Peer("env/bin/aichat", _conda("aichat=0.30.0")),
    "tensorzero": Peer("bin/python", (*_PIP, "tensorzero==2026.6.0")),
    "mlflow": Peer("bin/uvicorn", (*_PIP, "mlflow[gateway]==3.18.0")),
    "cliproxyapi": Peer("bin/cli-proxy-api", ("sh", "-ec", _BUILD_CLIPROXYAPI)),
    "fastmcp": Peer("bin/fastmcp", (*_PIP, "fastmcp==4.2.12")),
    "mcp-proxy-py": Peer("bin/mcp-proxy", (*_PIP, "mcp-proxy==0.13.0", "mcp==1.30.0")),
    "mcp-proxy-npm": Peer("node_modules/.bin/mcp-proxy", (*_NPM, "mcp-proxy@6.7.19")),
    "supergateway": Peer("node_modules/.bin/supergateway", (*_NPM, "supergateway@4.0.0")),
    "mcp-hub": Peer("node_modules/.bin/mcp-hub", (*_NPM, "mcp-hub@4.2.1")),
}


class Unavailable(Exception):
    pass


def program(name: str) -> Path:
    """Return the peer's executable: $PEER_<NAME>, else the one on PATH, else one that it installs."""
    variable, folder, peer = f"PEER_{name.upper().replace('-', '_')}", HOME / name, PEERS[name]
    if given := os.environ.get(variable):
        if not (found := shutil.which(given)):
            raise Unavailable(f"{variable} is {given!r}, which is not an executable")
        return Path(found).absolute()
    if found := shutil.which(name):
        return Path(found).absolute()
    done, recipe = folder / "installed", " ".join(peer.installer)
    if not done.exists() or done.read_text() != recipe:
        print(f"installing {name} into {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            if peer.manifest:
                shutil.copy(peer.manifest, folder)
            if peer.installer[0] == _PIP[0]:
                subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run(peer.installer, cwd=folder, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise Unavailable(f"cannot install {name} ({error}); set {variable} to its program") from error
        done.write_text(recipe)
    return folder / peer.program


def search_path(name: str) -> str:
    """Return a PATH on which the peer's programs come first, so that its gateway file finds them by name."""
    return os.pathsep.join([str(program(name).parent), *os.get_exec_path()])
