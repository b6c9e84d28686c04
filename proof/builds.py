"""Altered copies of the reference, and the suite's verdict on them."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from woollama_conformance import files
from woollama_conformance.target.sandbox import REFERENCE
from woollama_conformance.verdict.results import Report

T = TypeVar("T")

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "reference/woollama_reference"


class Edit(NamedTuple):
    file: str
    old: str
    """Must occur exactly once."""
    new: str


def catalogue(paths: Iterable[Path], kind: type[T]) -> dict[str, T]:
    entries: dict[str, T] = {}
    for path in sorted(paths):
        for name, entry in tomllib.loads(path.read_text(encoding="utf-8")).items():
            if name in entries:
                raise ValueError(f"{path.name} uses the name {name} again")
            entries[name] = msgspec.convert(entry, kind)
    return entries


def edited(edits: Iterable[Edit]) -> dict[str, str]:
    """The new text of each file that changes."""
    texts: dict[str, str] = {}
    for file, old, new in edits:
        text = texts.get(file) or (PACKAGE / file).read_text(encoding="utf-8")
        if text.count(old) != 1:
            raise ValueError(f"{old!r} occurs {text.count(old)} times in {file}, not once")
        texts[file] = text.replace(old, new)
    return texts


@contextmanager
def build(texts: dict[str, str], source: Path = PACKAGE) -> Iterator[str]:
    """The command of a reference in which these files read so."""
    with tempfile.TemporaryDirectory(prefix="build-") as folder:
        package = shutil.copytree(source, Path(folder) / PACKAGE.relative_to(ROOT))
        (Path(folder) / "examples").symlink_to(ROOT / "examples")
        for file, text in texts.items():
            (package / file).write_text(text, encoding="utf-8")
        path = os.pathsep.join([str(package.parent), str(ROOT)])
        yield f"{shlex.join(['env', f'PYTHONPATH={path}'])} {REFERENCE}"


def judged(command: str | Path, *options: str, under: Iterable[str] = ()) -> Report:
    """Judge a command or a gateway file as a user would. `under` is a command that runs the suite."""
    target = ["--gateway" if isinstance(command, Path) else "--cmd", str(command)]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        run = [sys.executable, "-m", "woollama_conformance", "run", *target, "--json", str(report)]
        # Away from the checkout, where a build could find its files by luck.
        done = subprocess.run(
            [*under, *run, *options], cwd=folder, capture_output=True, text=True, check=False
        )
        if not report.exists():
            raise RuntimeError(done.stderr)
        return files.read(report, Report)
