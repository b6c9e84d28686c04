"""Conversations that Claude Code keeps. A turn forks the last one, so a turn that fails leaves no trace."""

import asyncio
import os
import re
import shutil
import stat
import tempfile
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NoReturn

from ...config import Settings
from ...engine import loop
from ...errors import InferenceError
from ...lm import RunEvent, System
from ...providers.claude.model import ClaudeCode, Thread
from ..backend import Executor, Turn
from ..handle import Handle
from ..storage import Storage

_PREFIX = "woollama-conv-"


class ClaudeResume(Executor):
    name = "claude-resume"

    def __init__(self, storage: Storage, settings: Settings) -> None:
        super().__init__(storage)
        self._settings = settings
        self._projects = Path(settings.environ.get("HOME", "~"), ".claude", "projects").expanduser()

    async def turn(self, draft: Handle, turn: Turn) -> AsyncGenerator[RunEvent]:
        reused = _usable(draft.workdir)
        draft.workdir = reused or tempfile.mkdtemp(prefix=_PREFIX)
        thread = Thread(draft.workdir, draft.native_id)
        model = ClaudeCode(self._settings, draft.model.partition("/")[2], thread=thread)
        messages = [System(turn.instructions), *turn.messages]
        await asyncio.to_thread(self._remove_transcripts, draft.workdir, keep=draft.native_id)
        try:
            async with aclosing(loop.run(model, messages, turn.params, turn.tools)) as events:
                async for event in events:
                    draft.native_id = thread.id
                    yield event
        except BaseException:
            if not reused:
                self._remove(draft.workdir)
            raise

    async def read(self, handle: Handle, through: str | None = None) -> NoReturn:
        raise InferenceError("not_implemented", "Claude Code keeps this transcript, and does not show it")

    async def delete(self, handle: Handle) -> None:
        if handle.workdir and _is_named_by_us(handle.workdir):
            await asyncio.to_thread(self._remove, handle.workdir)

    def _remove(self, workdir: str) -> None:
        self._remove_transcripts(workdir)
        shutil.rmtree(workdir, ignore_errors=True)

    def _remove_transcripts(self, workdir: str, keep: str | None = None) -> None:
        """Remove the CLI's transcripts for a working folder. Each fork holds the whole history again."""
        project = re.sub(r"[\W_]", "-", Path(workdir).name)
        for transcript in self._projects.glob(f"*-{project}/*.jsonl"):
            try:
                if transcript.stem != keep:
                    transcript.unlink(missing_ok=True)
            except OSError as error:
                raise InferenceError(
                    "server_error", f"cannot remove {transcript}: {error.strerror}"
                ) from error


def _is_named_by_us(workdir: str) -> bool:
    return bool(re.fullmatch(rf"/.*/{_PREFIX}[\w-]+", workdir))


def _usable(workdir: str | None) -> str | None:
    """Give the folder if it is still ours. After a reboot, another user may have taken its name."""
    if workdir and _is_named_by_us(workdir):
        with suppress(OSError):
            Path(workdir).mkdir(0o700, exist_ok=True)
            found = Path(workdir).lstat()
            if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid():
                return workdir
    return None
