"""Runs a real client in a home of its own, with a dummy key and with a proxy that refuses everything."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from woollama_fixtures.journal import Journal

from ..real_clients.script import NOTE, NOTE_FILE
from ..target import Process, Sandbox
from ..target.environment import Folders, hermetic_environment
from . import CLIENTS_PYTHON, FOLDER, NODE, NPM_PACKAGES

PROGRAMS = FOLDER / "programs"
DUMMY_KEY = "dummy"


class Workplace:
    """Holds the folders and the environment of one client, which is to ask for `model` at `url`."""

    def __init__(self, sandbox: Sandbox, url: str, model: str) -> None:
        self._folders = Folders(Path(tempfile.mkdtemp(dir=sandbox.folder)))
        self._url, self._model, self._timeout = url, model, sandbox.launch.timeout
        self._packages = Path(os.environ[NPM_PACKAGES])
        self.folder = self._folders.mkdir("work")
        (self.folder / NOTE_FILE).write_text(NOTE)
        self.env = hermetic_environment(self._folders, sandbox.outside.url)
        self.env.pop("PYTHONPATH", None)
        self.env["PATH"] = os.pathsep.join([str(Path(os.environ[NODE]).parent), os.defpath])

    def ask(self, client: str, questions: Sequence[str], options: Sequence[str] = ()) -> list[str]:
        """Ask the questions in one conversation, and return the answers. `options` are for a command line."""
        if client == "codex":
            return self._ask_codex(questions, options)
        if client == "claude_code":
            return self._ask_claude_code(questions, options)
        return self._ask_library(client, questions)

    def _ask_codex(self, questions: Sequence[str], options: Sequence[str]) -> list[str]:
        provider = {"name": "gateway", "base_url": f"{self._url}/v1", "wire_api": "responses"}
        config = {"model": self._model, "model_provider": "gateway", "model_providers": {"gateway": provider}}
        (self._folders.mkdir("home/.codex") / "config.toml").write_text(tomlkit.dumps(config))
        command = [str(self._packages / ".bin/codex"), "exec", "--skip-git-repo-check", *options]
        first, *later = questions
        return [self._run(*command, first), *(self._run(*command, "resume", "--last", q) for q in later)]

    def _ask_claude_code(self, questions: Sequence[str], options: Sequence[str]) -> list[str]:
        self.env |= {
            "ANTHROPIC_BASE_URL": self._url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "ANTHROPIC_MODEL": self._model,
            "ANTHROPIC_DEFAULT_HAIKU_MODEL": self._model,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # By default it tries a failing gateway for minutes.
            "CLAUDE_CODE_MAX_RETRIES": "1",
        }
        command = [str(self._packages / ".bin/claude"), *options, "--print"]
        first, *later = questions
        return [self._run(*command, first), *(self._run(*command, "--continue", q) for q in later)]

    def _ask_library(self, client: str, questions: Sequence[str]) -> list[str]:
        self.env |= {
            "OPENAI_BASE_URL": f"{self._url}/v1",
            "OPENAI_API_KEY": DUMMY_KEY,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }
        if client == "vercel_ai":
            # Node looks for packages beside the script.
            (self.folder / "node_modules").symlink_to(self._packages)
            command = [os.environ[NODE], str(shutil.copy(PROGRAMS / "vercel_ai.mjs", self.folder))]
        else:
            command = [os.environ[CLIENTS_PYTHON], "-I", str(PROGRAMS / f"with_{client}.py")]
        return self._run(*command, self._model, *questions).splitlines()

    def _run(self, *command: str) -> str:
        journal = Journal(self._timeout)
        process = Process(command, self.env, str(self.folder), journal)
        try:
            journal.wait_for("the client to finish", lambda: process.status is not None)
        finally:
            process.end()
        if process.status:
            last_words = (process.stderr + process.stdout).strip().rpartition("\n")[2][:300]
            raise AssertionError(f"expected the client to finish, received its error: {last_words}")
        return process.stdout.strip()
