"""One locked-down run of the `claude` program, which speaks JSON lines both ways.

On every run and every resume, this is what could get in or out, and what stops it:

- The shell, files and the web: no built-in tool is offered.
- `@/path` in a prompt: attachments are off. The CLI would read the file with no tool at all.
- A prompt that starts with `-`, or a long one: prompts travel on standard input, and the system prompt in a
  private file.
- A prompt that starts with `/`: it gets a leading space, and commands are off.
- Hooks, CLAUDE.md and the user's own MCP servers: no settings are loaded, and the folder is a temporary one.
- The router's keys: the environment holds only HOME, PATH, the locale, proxies and the like.
- Tools that the recipe does not list: the CLI is never shown them.
"""

import asyncio
import errno
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO
from weakref import WeakKeyDictionary

from msgspec.json import decode, encode

from ... import children
from ...children import LONGEST_MESSAGE, Child
from ...config import Settings
from ...errors import NO_RETRY, InferenceError, Kind, busy

# The CLI remembers none of this, so a resumed conversation needs it as much as a new one.
_LOCKDOWN = (
    "--tools=",
    "--setting-sources=",  # No hooks and no CLAUDE.md, neither the user's nor a folder's.
    "--strict-mcp-config",
    "--permission-mode=dontAsk",
    "--disable-slash-commands",
)
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Otherwise `@/path` in a prompt reads that file.
    "ENABLE_TOOL_SEARCH": "false",
}
_JSON_LINES = ("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
SAVING_SECONDS = 2
QUEUE_SECONDS = 60
"""How long a request waits for another `claude` to finish, when too many are running."""
_SLOTS = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore]()
"""A semaphore works in one event loop only, and a program that uses the library API may run several."""


def fault(what: str, kind: Kind = "upstream_error") -> InferenceError:
    """Build an error that invites no retry: the CLI has retried, and a new run would repeat its tools."""
    return InferenceError(kind, f"claude {what}", headers=NO_RETRY)


class Cli:
    def __init__(self, child: Child, log: Path, silence: float | None) -> None:
        self.child, self._log, self._silence = child, log, silence

    def send(self, message: object) -> None:
        self.child.send(encode(message))

    async def receive(self) -> Any:
        try:
            async with asyncio.timeout(self._silence):
                line = await self.child.output.readline()
        except TimeoutError:
            limit = f"{self._silence:g} s (WOOLLAMA_BACKEND_TIMEOUT_SECS)"
            raise fault(f"timed out: it was silent for {limit}", "timeout") from None
        except ValueError:
            raise fault(f"printed a line over the limit of {LONGEST_MESSAGE >> 20} MiB") from None
        if not line:
            raise fault(f"ended without an answer (status {await self.finish()}): {self._last_words()}")
        try:
            return decode(line) if line.startswith(b"{") else None
        except (ValueError, RecursionError) as error:
            raise fault(f"printed a line that cannot be read: {error}") from error

    def _last_words(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(self._log.stat().st_size - 2000, 0))
            return log.read(2000).decode(errors="replace").strip() or "it printed no error"

    async def finish(self) -> int | None:
        """Let it save its transcript and exit."""
        return await self.child.finish(SAVING_SECONDS)


@asynccontextmanager
async def running(
    settings: Settings, options: Sequence[str], system: str, folder: str | None, max_tokens: int | None = None
) -> AsyncIterator[Cli]:
    """Run `claude`. No prompt goes on the command line, where it could be seen or be read as an option."""
    program = _find(settings)
    async with AsyncExitStack() as stack:
        slots = await _take_slot(settings.claude_processes)
        stack.callback(slots.release)
        try:
            directory = TemporaryDirectory("", "woollama-claude-", ignore_cleanup_errors=True)
            stack.callback(_remove, directory)
            scratch = directory.name
            prompt, log = Path(scratch, "system"), Path(scratch, "log")
            command = [program, *_JSON_LINES, *_LOCKDOWN, *options, f"--system-prompt-file={prompt}"]
            env = settings.child_environ | _ENVIRONMENT | {"TMPDIR": scratch}
            if max_tokens:
                env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(max_tokens)
            with _prepare(prompt, system, log) as errors:
                launch = children.running(
                    command, env, folder or scratch, gently=False, stderr=errors.fileno()
                )
                child = await stack.enter_async_context(launch)
        except (OSError, ValueError) as error:
            if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE, errno.EAGAIN):
                raise busy(f"claude could not be started: {error.strerror}", 5) from error
            raise fault(f"could not be started: {error}") from error
        yield Cli(child, log, settings.backend_timeout)


async def _take_slot(limit: int) -> asyncio.Semaphore:
    """Wait until fewer than `limit` are running, since each one takes hundreds of megabytes."""
    slots = _SLOTS.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(limit))
    try:
        async with asyncio.timeout(QUEUE_SECONDS):
            await slots.acquire()
    except TimeoutError:
        raise busy(f"{limit} claude programs are already running (WOOLLAMA_CLAUDE_PROCESSES)", 5) from None
    return slots


def _remove(directory: TemporaryDirectory[str], delay: float = 1) -> None:
    """Remove the scratch folder. That takes descriptors, so try again later if there were none."""
    with suppress(OSError):
        directory.cleanup()
    if Path(directory.name).exists():
        asyncio.get_running_loop().call_later(delay, _remove, directory, delay * 2)


def _find(settings: Settings) -> str:
    if not (program := shutil.which(settings.claude_bin, path=settings.environ.get("PATH"))):
        raise fault(f"is not at {settings.claude_bin!r}; install Claude Code, or set WOOLLAMA_CLAUDE_BIN")
    return str(Path(program).absolute())


def _prepare(prompt: Path, system: str, log: Path) -> BinaryIO:
    prompt.write_text(system, encoding="utf-8")
    return log.open("wb")
