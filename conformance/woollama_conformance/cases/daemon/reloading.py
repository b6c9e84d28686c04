"""Gives a running router other config files, and reads in its log what it made of them."""

import re
import signal
from collections.abc import Iterable
from itertools import count
from typing import Any, TypeAlias

import tomli_w

from ...target import Router, Sandbox

Content: TypeAlias = dict[str, Any] | str | bytes
RECIPE = {"inferencer": "ollama/m"}
_numbers = count()


def names(file: str, place: str, log: str) -> bool:
    """Say whether the log's lines about a file have each key of a dotted place as a whole word.

    Where a file has no key to blame, the place is the number of a line, or is empty.
    """
    said = "\n".join(line.replace(file, "") for line in log.splitlines() if file in line)
    keys = filter(None, place.split("."))
    return file in log and all(re.search(rf"(?<!\w){re.escape(key)}(?!\w)", said) for key in keys)


class Files:
    """Gives the router other files, and tells what came of that."""

    def __init__(self, sandbox: Sandbox, router: Router) -> None:
        self._sandbox, self._router = sandbox, router
        self._before = {path: path.read_bytes() for path in sandbox.config_dir.glob("*.*")}

    def reload(self, name: str, content: Content, word: str | None = None) -> tuple[bool, str]:
        """Return whether the router took the files, and its log. With `word`, wait for the log to name it."""
        self.restore()
        mark, process = f"mark-{next(_numbers)}", self._router.process
        text = tomli_w.dumps(content) if isinstance(content, dict) else content
        data = text.encode() if isinstance(text, str) else text
        if name != "recipes.toml":
            self._sandbox.write(name, data)
            data = b""
        self._sandbox.write("recipes.toml", data + tomli_w.dumps({"recipes": {mark: RECIPE}}).encode())

        def log() -> str:
            return "".join(process.written_in_case())

        def is_taken() -> bool:
            return mark.encode() in self._router.get("/w1/patterns").body

        process.begin_case()
        process.send_signal(signal.SIGHUP)
        self._sandbox.poll("the reload to end", lambda: name in log() or is_taken())
        if word:
            self._sandbox.journal.wait_for(f"the log to name {word}", lambda: names(name, word, log()))
        return is_taken(), log()

    def mishandled(self, name: str, mistakes: Iterable[tuple[str, Content]]) -> list[str]:
        """Try each content, and list those that were not refused with the place that goes with them."""
        wrong = []
        for word, content in mistakes:
            is_taken, log = self.reload(name, content)
            if is_taken or not names(name, word, log) or "Traceback" in log:
                wrong.append(f"{'taken' if is_taken else 'not explained'}: {content!r:.200}")
        return wrong

    def restore(self) -> None:
        for path, data in self._before.items():
            path.write_bytes(data)
