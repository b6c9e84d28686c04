import asyncio
import os

import pytest

from woollama_reference.config import Settings
from woollama_reference.conversations.backends.claude_resume import ClaudeResume
from woollama_reference.conversations.handle import Handle
from woollama_reference.errors import InferenceError
from woollama_reference.lm import GenParams, User
from woollama_reference.providers.claude.model import ClaudeCode

DELTA = '{"type": "stream_event", "event": {"delta": {"text": "par"}}}'


def settings(folder, script=""):
    program = folder / "my claude"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return Settings.from_env({"HOME": str(folder), "PATH": os.defpath, "WOOLLAMA_CLAUDE_BIN": str(program)})


def test_cancel_ends_the_generation_with_an_error(tmp_path):
    model = ClaudeCode(settings(tmp_path, f"echo '{DELTA}'; sleep 600"), "haiku")

    async def generate():
        async with model.generate([User("hi")], GenParams()) as stream:
            async for _ in stream:
                model.cancel()

    with pytest.raises(InferenceError, match="without an answer"):
        asyncio.run(generate())


def test_a_cli_that_never_reads_a_long_prompt_reports_its_own_error(tmp_path):
    model = ClaudeCode(settings(tmp_path, "echo 'unknown option' >&2; exit 1"), "haiku")

    async def generate():
        async with model.generate([User("x" * 1_000_000)], GenParams()) as stream:
            await anext(stream.deltas)

    with pytest.raises(InferenceError, match=r"status 1.*unknown option"):
        asyncio.run(generate())


@pytest.mark.parametrize("workdir", ["work", "woollama-conv-link", "woollama-conv-a/../work"])
def test_a_state_file_cannot_have_another_folder_deleted(tmp_path, workdir):
    (tmp_path / "woollama-conv-a").mkdir()
    (tmp_path / "work").mkdir()
    (tmp_path / "work/thesis").touch()
    (tmp_path / "woollama-conv-link").symlink_to("work")
    handle = Handle(id="c", backend="", model="", workdir=f"{tmp_path}/{workdir}", created_at=0, updated_at=0)

    asyncio.run(ClaudeResume(None, settings(tmp_path)).delete(handle))

    assert (tmp_path / "work/thesis").exists()
