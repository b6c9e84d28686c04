"""Runs the real Claude Code CLI with a dummy key, the sandbox's home and a scripted model on loopback."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from woollama_fixtures.claude.messages_api import MessagesApi

from ..cases.claude_code import with_claude
from ..target import Config, Sandbox
from . import CLAUDE


def real_claude(sandbox: Sandbox) -> Path:
    """Write a script that starts the real CLI with the dummy key and the fake's address.

    A router would not pass these on.
    """
    api = sandbox.fake(MessagesApi)
    variables = {
        "HOME": sandbox.home,
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": api.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
        "CLAUDE_CODE_MAX_RETRIES": 1,
    }
    exports = shlex.join(f"{name}={value}" for name, value in variables.items())
    program = api.folder / "claude"
    program.write_text(f'#!/bin/sh\nexport {exports}\nexec {shlex.quote(os.environ[CLAUDE])} "$@"\n')
    program.chmod(0o755)
    return program


def with_real_claude(sandbox: Sandbox) -> Config:
    return replace(with_claude(sandbox), env={"WOOLLAMA_CLAUDE_BIN": str(real_claude(sandbox))})
