"""Applies textual edits to the reference's source, in memory.

An edit is `[old, new]`. The old text must occur exactly once in the whole package, so code may move between
files and the edit still fits. Any run of white space matches any other, and further lines of the new text
are indented like the line on which the old text starts. `[name, old, new]` looks only inside the function or
class of that name, such as `Relay.stream`. `[file, old, new]` replaces the exact text in that one file.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, TypeAlias

from msgspec import Meta

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "reference/woollama_reference"

Edit: TypeAlias = Annotated[list[str], Meta(min_length=2, max_length=3)]
_SUFFIXES = (".py", ".toml", ".json")


@cache
def _sources() -> dict[str, str]:
    paths = sorted(path for path in PACKAGE.rglob("*") if path.suffix in _SUFFIXES)
    return {path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def edited(edits: Iterable[Edit]) -> dict[str, str]:
    """Return the new text of each file that changes. Raise ValueError if an edit does not fit."""
    changed: dict[str, str] = {}
    for *places, old, new in edits:
        place, texts = "".join(places), _sources() | changed
        if place.endswith(_SUFFIXES):
            file = place.removeprefix(f"{PACKAGE.relative_to(ROOT)}/")
            _check_once(old, place, texts.get(file, "").count(old))
            changed[file] = texts[file].replace(old, new)
            continue
        found = list(_matches(texts, place, old))
        _check_once(old, place or "the reference", len(found))
        file, match = found[0]
        before, after = texts[file][: match.start()], texts[file][match.end() :]
        line = before.rpartition("\n")[2]
        indentation = line[: len(line) - len(line.lstrip())]
        changed[file] = before + new.replace("\n", f"\n{indentation}") + after
    return changed


def _check_once(old: str, place: str, occurrences: int) -> None:
    if occurrences != 1:
        raise ValueError(f"{old!r} occurs {occurrences} times in {place}, not once")


def _matches(texts: dict[str, str], name: str, old: str) -> Iterator[tuple[str, re.Match[str]]]:
    pattern, longest_word = re.compile(r"\s+".join(map(re.escape, old.split()))), max(old.split(), key=len)
    for file, text in texts.items():
        for match in pattern.finditer(text) if longest_word in text else ():
            line = text.count("\n", 0, match.start()) + 1
            if not name or (file.endswith(".py") and f".{name}." in _scope(_parsed(text), line)):
                yield file, match


@cache
def _parsed(text: str) -> ast.Module:
    return ast.parse(text)


def _scope(node: ast.AST, line: int) -> str:
    """Name the classes and functions that hold a line, as in `.Relay.stream.`."""
    for child in ast.iter_child_nodes(node):
        is_definition = isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
        if isinstance(child, ast.stmt) and child.lineno <= line <= (child.end_lineno or 0):
            return (f".{vars(child)['name']}" if is_definition else "") + _scope(child, line)
    return "."
