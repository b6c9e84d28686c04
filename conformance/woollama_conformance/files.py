"""Reads and writes the JSON files that users keep: baselines, reports, recordings and scenarios."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any, TypeVar, cast, get_args, get_type_hints

import click
import msgspec

T = TypeVar("T")

_ADVICE: dict[type, str] = {
    json.JSONDecodeError: "; the file must be one JSON object, with no comment or trailing comma",
    UnicodeDecodeError: "; save the file as UTF-8",
}


class NoVerdict(click.ClickException):
    exit_code = 2


def read(path: Path, kind: type[T]) -> T:
    try:
        content = json.loads(path.read_bytes())
        match content, get_args(get_type_hints(kind).get("version")):
            case {"version": int(version)}, [*_, int(newest)] if version > newest:
                raise NoVerdict(
                    f"{path} has format version {version}, and this release reads up to {newest}. "
                    "Upgrade woollama-conformance."
                )
            case {"version": int(version)}, [int(newest)] if 1 <= version < newest:
                # A type whose format has changed opens the earlier ones with a class method, `migrate`.
                return cast(T, cast(Any, kind).migrate(content))
        return msgspec.convert(content, kind)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        cause = f"{error}{_ADVICE.get(type(error), '')}"
        raise NoVerdict(f"{path} is not a {kind.__name__.lower()} that can be read: {cause}") from None


def write(path: Path, content: str | msgspec.Struct) -> None:
    """Write a file completely or not at all, so that an interrupted run cannot damage the earlier file."""
    if not isinstance(content, str):
        content = json.dumps(msgspec.to_builtins(content), indent=2, ensure_ascii=False) + "\n"
    data = content.encode(errors="backslashreplace")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_file():
            _replace(path.resolve(), data)
        else:
            path.write_bytes(data)
    except OSError as error:
        raise NoVerdict(f"{path} cannot be written: {error}") from None


def _replace(path: Path, data: bytes) -> None:
    """Replace a file atomically.

    click's atomic files are not used, because they replace the old file even if the write fails.
    """
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(data)
        shutil.copymode(path, draft)
        draft.replace(path)
