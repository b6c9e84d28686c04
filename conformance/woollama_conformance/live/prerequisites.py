"""Finds, installs and starts what the live cases need. Everything is installed into one cache folder."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path

import click
import httpx

from woollama_fixtures.journal import Journal

from ..real_clients import NPM_VERSIONS, PYPI_VERSIONS
from ..target import Process, ports
from . import CLAUDE, CLIENTS_PYTHON, FOLDER, MCP_PACKAGES, MODEL, NODE, NPM_PACKAGES, OLLAMA_URL

WEIGHTS, SMALL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "smollm2"
OLDEST_NODE = 22
FROM_CONDA = ["ollama=*=cpu*", f"nodejs={OLDEST_NODE}"]
# These judge the router, so their versions are fixed. Ollama is taken as it comes.
MCP_TOOLS = {"server-everything": "2026.8.31", "conformance": "0.2.0-alpha.12"}
CLAUDE_CODE, CODEX = "@anthropic-ai/claude-code", "@openai/codex"
STARTS_WITHIN = 60


class Missing(Exception):
    pass


def usual_cache() -> Path:
    return (
        Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "woollama-conformance"
    )


@dataclass
class Prerequisites:
    """Prepares the live tier. Each part has a method, which returns the variables that its cases read."""

    cache: Path
    may_install: bool
    own_ollama: str | None = None
    model: str | None = None
    running: ExitStack = field(default_factory=ExitStack)

    def ollama(self) -> dict[str, str]:
        url, model = self._ollama_url, self.model or SMALL_MODEL
        if (models := _models(url)) is None:
            raise Missing(f"no Ollama answers at {url}; `ollama serve` starts one")
        if not {model, f"{model}:latest"} & set(models):
            if self.own_ollama:
                raise Missing(f"{url} has no model {model}; it has: {', '.join(models) or 'none'}")
            self._create_model(url)
        return {OLLAMA_URL: url, MODEL: model}

    def mcp(self) -> dict[str, str]:
        for name, version in MCP_TOOLS.items():
            self._npm_package(f"@modelcontextprotocol/{name}", version)
        return {NODE: self._node(), MCP_PACKAGES: str(self.cache / "npm/node_modules/@modelcontextprotocol")}

    def claude(self) -> dict[str, str]:
        if own := os.environ.get(CLAUDE):
            if not (found := shutil.which(own)):
                raise Missing(f"{CLAUDE} names {own}, which is not a program")
            return {CLAUDE: str(Path(found).absolute())}
        self._npm_package(CLAUDE_CODE, NPM_VERSIONS[CLAUDE_CODE])
        return {CLAUDE: str(self.cache / "npm/node_modules/.bin/claude")}

    def clients(self) -> dict[str, str]:
        return self._npm_clients(*NPM_VERSIONS) | {CLIENTS_PYTHON: self._python_with_libraries()}

    def coding(self) -> dict[str, str]:
        return self._npm_clients(CLAUDE_CODE, CODEX) | self.ollama()

    def _npm_clients(self, *names: str) -> dict[str, str]:
        for name in names:
            self._npm_package(name, NPM_VERSIONS[name])
        return {NODE: self._node(), NPM_PACKAGES: str(self.cache / "npm/node_modules")}

    def _python_with_libraries(self) -> str:
        """Return an interpreter that has the agent libraries. They never enter the suite's environment."""
        folder, pins = (
            self.cache / "python",
            [f"{name}=={version}" for name, version in PYPI_VERSIONS.items()],
        )
        python, installed = folder / "bin/python", folder / "installed.txt"
        if not (python.exists() and installed.exists() and installed.read_text().split() == pins):
            self._begin_installing(", ".join(PYPI_VERSIONS))
            _run(sys.executable, "-m", "venv", folder)
            _run(python, "-m", "pip", "install", *pins)
            installed.write_text("\n".join(pins))
        return str(python)

    @property
    def _path(self) -> str:
        return os.pathsep.join([str(self.cache / "programs/bin"), *os.get_exec_path()])

    def _begin_installing(self, what: str) -> None:
        if not self.may_install:
            raise Missing(f"{what} is not installed; --install puts it in {self.cache}")
        click.echo(f"Installing {what} in {self.cache}", err=True)
        self.cache.mkdir(parents=True, exist_ok=True)

    def _from_conda(self, name: str, what: str) -> str:
        self._begin_installing(what)
        if not shutil.which("micromamba"):
            raise Missing(f"{what} is not on PATH, and neither is micromamba, which could install it")
        _run("micromamba", "create", "-y", "-p", self.cache / "programs", "-c", "conda-forge", *FROM_CONDA)
        return str(self.cache / "programs/bin" / name)

    def _node(self) -> str:
        node = shutil.which("node", path=self._path)
        if node and int(_run(node, "--print", "parseInt(process.versions.node)")) >= OLDEST_NODE:
            return node
        return self._from_conda("node", f"Node.js {OLDEST_NODE}")

    def _npm_package(self, name: str, version: str) -> None:
        manifest = self.cache / "npm/node_modules" / name / "package.json"
        if not manifest.exists() or f'"{version}"' not in manifest.read_text():
            self._begin_installing(name)
            self._node()
            env = {**os.environ, "PATH": self._path}
            _run(
                "npm", "install", "--save-exact", "--prefix", self.cache / "npm", f"{name}@{version}", env=env
            )

    def _ollama_program(self) -> str:
        return shutil.which("ollama", path=self._path) or self._from_conda("ollama", "Ollama")

    def _ollama_environment(self, url: str) -> dict[str, str]:
        home = self.running.enter_context(tempfile.TemporaryDirectory())
        models = str(self.cache / "models")
        return {"HOME": home, "OLLAMA_HOST": url, "OLLAMA_MODELS": models, "OLLAMA_NO_CLOUD": "1"}

    @cached_property
    def _ollama_url(self) -> str:
        return self.own_ollama or self._start_ollama()

    def _start_ollama(self) -> str:
        url = "http://{}:{}".format(*self.running.enter_context(ports.reserve()).getsockname())
        server = Process([self._ollama_program(), "serve"], self._ollama_environment(url), "/", Journal())
        self.running.callback(server.end)
        deadline = time.monotonic() + STARTS_WITHIN
        while _models(url) is None:
            if server.status is not None or time.monotonic() > deadline:
                raise Missing(f"Ollama did not start:\n{server.output[-2000:]}")
            time.sleep(0.1)
        return url

    def _create_model(self, url: str) -> None:
        self._begin_installing(f"{WEIGHTS} (a download of 3.4 GB)")
        weights = self.cache / "weights"
        try:
            download = import_module("huggingface_hub").snapshot_download
            download(WEIGHTS, local_dir=weights, allow_patterns=["*.json", "model.safetensors", "merges.txt"])
        except (ImportError, OSError) as error:
            raise Missing(f"{WEIGHTS} was not downloaded (the `live` extra is needed): {error}") from None
        modelfile = shutil.copy(FOLDER / "Modelfile", self.cache)
        env = self._ollama_environment(url)
        _run(self._ollama_program(), "create", SMALL_MODEL, "--quantize", "q8_0", "-f", modelfile, env=env)
        shutil.rmtree(weights)


def _models(url: str) -> list[str] | None:
    """List the models of the Ollama at this URL.

    Return None if the server there does not answer as Ollama does.
    """
    with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
        return [model["name"] for model in httpx.get(f"{url}/api/tags", trust_env=False).json()["models"]]
    return None


def _run(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise Missing(f"{command[0]} cannot be run: {error}") from None
    if done.returncode:
        raise Missing(f"`{' '.join(map(str, command))}` failed:\n{done.stderr[-2000:]}")
    return done.stdout
