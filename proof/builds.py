"""Builds changed copies of the reference, and runs the suite's commands on them."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from woollama_conformance import files
from woollama_conformance.verdict.results import Report

from . import proxy
from .edits import PACKAGE as PACKAGE
from .edits import ROOT as ROOT
from .edits import Edit as Edit
from .edits import edited as edited

T = TypeVar("T")


def catalogue(paths: Iterable[Path], kind: type[T]) -> dict[str, T]:
    """Read the tables of some TOML files, by their names. A name may be used only once."""
    entries: dict[str, T] = {}
    for path in sorted(paths):
        for name, entry in tomllib.loads(path.read_text(encoding="utf-8")).items():
            if name in entries:
                raise ValueError(f"{path.name} uses the name {name} again")
            entries[name] = msgspec.convert(entry, kind)
    return entries


def packed(entries: dict[str, T], fit: Callable[[dict[str, T]], bool]) -> list[dict[str, T]]:
    """Pack the entries into few builds. Each goes into the first group that would still `fit` with it."""
    groups: list[dict[str, T]] = []
    for name, entry in entries.items():
        group = next((group for group in groups if fit(group | {name: entry})), None)
        if group is None:
            groups.append(group := {})
        group[name] = entry
    return groups


@contextmanager
def build(texts: dict[str, str], source: Path = PACKAGE, rules: Sequence[str] = ()) -> Iterator[str]:
    """Give the command of a reference whose files have these texts, behind a proxy with these rules."""
    with tempfile.TemporaryDirectory(prefix="build-") as folder:
        if texts:
            source = shutil.copytree(source, Path(folder) / PACKAGE.relative_to(ROOT))
            (Path(folder) / "examples").symlink_to(ROOT / "examples")
        for file, text in texts.items():
            (source / file).write_text(text, encoding="utf-8")
        env = ["env", f"PYTHONPATH={os.pathsep.join([str(source.parent), str(ROOT)])}"]
        python = [sys.executable, "-P", "-m"]
        in_front = [*python, proxy.__name__, ",".join(rules)] if rules else []
        yield shlex.join([*env, *in_front, *python, PACKAGE.name])


def _suite(*arguments: str, folder: str, under: Iterable[str] = ()) -> subprocess.CompletedProcess[str]:
    """Run the suite's command line. `folder` is away from the checkout, where a build could find files."""
    command = [*under, sys.executable, "-m", "woollama_conformance", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def judged(command: str | Path, *options: str, under: Iterable[str] = ()) -> Report:
    """Judge a command or a gateway file as a user would. `under` is a command that runs the suite."""
    target = ["--gateway" if isinstance(command, Path) else "--cmd", str(command)]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        done = _suite("run", *target, "--json", str(report), *options, folder=folder, under=under)
        if not report.exists():
            raise RuntimeError(done.stderr)
        return files.read(report, Report)


def compared(command: str, *options: str) -> subprocess.CompletedProcess[str]:
    """Run `diff` between a command and the unchanged reference, on all that the reference has."""
    with tempfile.TemporaryDirectory() as folder:
        return _suite("diff", command, "--profile", "all", *options, folder=folder)


def replayed(command: str, *arguments: str) -> str:
    """Run `replay` on a command, and return what it prints."""
    with tempfile.TemporaryDirectory() as folder:
        done = _suite("replay", "--cmd", command, *arguments, folder=folder)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout
